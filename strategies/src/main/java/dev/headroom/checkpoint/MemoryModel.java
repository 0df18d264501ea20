package dev.headroom.checkpoint;

import java.util.Arrays;

/** What a chain holds as steps are applied to it, and which steps are possible. */
final class MemoryModel {
  private enum Place {
    NOWHERE,
    DEVICE,
    AWAY
  }

  private final Chain chain;
  private final Place[] outputs;
  private final Place[] records;
  private int nextBackward;
  private long heldBytes;
  private long offloadedBytes;

  MemoryModel(Chain chain) {
    this.chain = chain;
    nextBackward = chain.length();
    outputs = new Place[nextBackward + 1];
    records = new Place[nextBackward + 1];
    Arrays.fill(outputs, Place.NOWHERE);
    Arrays.fill(records, Place.NOWHERE);
    outputs[0] = Place.DEVICE;
  }

  /** The stage whose backward pass is due; 0 when all are done. */
  int nextBackward() {
    return nextBackward;
  }

  long offloadedBytes() {
    return offloadedBytes;
  }

  /** Returns the most bytes that are held during a step. One that is refused changes nothing. */
  long apply(Step.Op op, int i) {
    require(i >= 1 && i <= chain.length(), op, i, "the chain has no such stage");
    long output = chain.outputBytes(i);
    long saved = chain.savedBytes(i);
    return switch (op) {
      case FORWARD, RECORD -> forward(op, i);
      case BACKWARD -> backward(i);
      case DROP -> drop(i);
      case OFFLOAD_OUTPUT, SPILL_OUTPUT -> offload(op, outputs, i, output);
      case OFFLOAD_RECORD -> offload(op, records, i, saved);
      case FETCH_OUTPUT -> fetch(op, outputs, i, output);
      case FETCH_RECORD -> fetch(op, records, i, saved);
    };
  }

  private long forward(Step.Op op, int i) {
    require(i <= nextBackward, op, i, "its backward pass has changed the stage");
    require(outputs[i - 1] == Place.DEVICE, op, i, "its input is not on the device");
    require(outputs[i] == Place.NOWHERE, op, i, "its output is held already");
    if (op == Step.Op.RECORD) {
      require(records[i] == Place.NOWHERE, op, i, "its record is held already");
      records[i] = Place.DEVICE;
      heldBytes += chain.savedBytes(i);
    }
    outputs[i] = Place.DEVICE;
    heldBytes += chain.outputBytes(i);
    return heldBytes + chain.scratchBytes(op, i);
  }

  private long backward(int i) {
    Step.Op op = Step.Op.BACKWARD;
    require(i == nextBackward, op, i, "backward passes run once each, last stage first");
    require(outputs[i - 1] == Place.DEVICE, op, i, "its input is not on the device");
    require(records[i] == Place.DEVICE, op, i, "its record is not on the device");
    heldBytes += chain.outputBytes(i - 1) + (i == chain.length() ? chain.outputBytes(i) : 0);
    long during = heldBytes + chain.scratchBytes(op, i);
    heldBytes -= chain.outputBytes(i) + chain.savedBytes(i);
    records[i] = Place.NOWHERE;
    nextBackward--;
    return during;
  }

  private long drop(int i) {
    require(outputs[i] != Place.NOWHERE, Step.Op.DROP, i, "its output is not held");
    long during = heldBytes;
    heldBytes -= outputs[i] == Place.DEVICE ? chain.outputBytes(i) : 0;
    outputs[i] = Place.NOWHERE;
    return during;
  }

  private long offload(Step.Op op, Place[] places, int i, long bytes) {
    require(places[i] == Place.DEVICE, op, i, "it is not on the device");
    places[i] = Place.AWAY;
    offloadedBytes += bytes;
    heldBytes -= bytes;
    return heldBytes + bytes;
  }

  private long fetch(Step.Op op, Place[] places, int i, long bytes) {
    require(places[i] == Place.AWAY, op, i, "it was not offloaded");
    places[i] = Place.DEVICE;
    heldBytes += bytes;
    return heldBytes;
  }

  private static void require(boolean condition, Step.Op op, int stage, String otherwise) {
    if (!condition) {
      throw new IllegalArgumentException(
          "The step '%s %d' is impossible here: %s".formatted(op, stage, otherwise));
    }
  }
}
