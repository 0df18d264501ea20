package dev.headroom.checkpoint.policy;

import static dev.headroom.checkpoint.Step.Op.BACKWARD;
import static dev.headroom.checkpoint.Step.Op.FORWARD;
import static dev.headroom.checkpoint.Step.Op.RECORD;

import dev.headroom.checkpoint.Chain;

/**
 * The memory that the two ways of starting a segment need, as arrays. A segment is the stages from
 * {@code first} to {@code last}, with their input held by someone else, and the gradient of their
 * output held by them.
 */
final class Needs {
  final int length;
  final long[] output;

  /** What recording a stage leaves held. */
  final long[] recorded;

  private final double[] costUpTo;
  private final long[] forwarding;
  private final long[] recording;
  private final long[] backward;

  Needs(Chain chain) {
    length = chain.length();
    output = new long[length + 1];
    recorded = new long[length + 1];
    costUpTo = new double[length + 1];
    forwarding = new long[length + 1];
    recording = new long[length + 1];
    backward = new long[length + 1];
    for (int i = 1; i <= length; i++) {
      output[i] = chain.outputBytes(i);
      recorded[i] = output[i] + chain.savedBytes(i);
      costUpTo[i] = costUpTo[i - 1] + chain.cost(i);
      forwarding[i] = output[i] + chain.scratchBytes(FORWARD, i);
      recording[i] = recorded[i] + chain.scratchBytes(RECORD, i);
      backward[i] = recorded[i] + output[i - 1] + chain.scratchBytes(BACKWARD, i);
    }
  }

  double cost(int first, int last) {
    return costUpTo[last] - costUpTo[first - 1];
  }

  /** To record a segment's first stage, and later run it backward. */
  long toRecord(int first, int last) {
    return Math.max(gradient(last) + recording[first], backward[first]);
  }

  /** To run one of a segment's stages without a record, on the way to a checkpoint. */
  long toForward(int first, int stage, int last) {
    return gradient(last) + forwarding[stage] + (stage == first ? 0 : output[stage - 1]);
  }

  /** The last stage's gradient appears only when its backward pass runs. */
  private long gradient(int last) {
    return last == length ? 0 : output[last];
  }
}
