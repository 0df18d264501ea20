package dev.headroom.checkpoint;

import dev.headroom.api.ByteSize;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/**
 * The costs and sizes of a network's stages, which are numbered from 1. Immutable. A number that is
 * no stage throws {@link IndexOutOfBoundsException}.
 *
 * <p>Costs are in any one unit, such as seconds or floating-point operations.
 *
 * {@snippet :
 * Chain chain =
 *     Chain.builder()
 *         .stage("embed", 0, 24 << 20, 6 << 20)
 *         .stage("attention", 64e9, 24 << 20, 126 << 20)
 *         .build();
 * }
 */
public final class Chain {
  /** The most stages in a chain. The least memory is found in time that grows with their cube. */
  public static final int MOST_STAGES = 2048;

  /** The largest size, 256 TiB, at which the sums over a chain are still far from overflow. */
  public static final long MOST_BYTES = 1L << 48;

  private static final double MOST_COST = 1e30;

  private record Row(
      String name,
      double cost,
      double backwardCost,
      long output,
      long saved,
      long forwardScratch,
      long recordScratch,
      long backwardScratch) {}

  private final List<Row> rows;
  private final double offloadRate;
  private final double fetchRate;
  private final long offloadRoomBytes;

  private Chain(List<Row> rows, double offloadRate, double fetchRate, long offloadRoomBytes) {
    this.offloadRoomBytes = offloadRoomBytes;
    this.rows = List.copyOf(rows);
    this.offloadRate = offloadRate;
    this.fetchRate = fetchRate;
  }

  /** Starts a chain with no stages. */
  public static Builder builder() {
    return new Builder();
  }

  /** How many stages it has. */
  public int length() {
    return rows.size();
  }

  /** A stage's name. */
  public String name(int stage) {
    return row(stage).name();
  }

  /** What running a stage forward costs. */
  public double cost(int stage) {
    return row(stage).cost();
  }

  /** What running every stage forward once costs. */
  public double totalCost() {
    double sum = 0;
    for (Row row : rows) {
      sum += row.cost();
    }
    return sum;
  }

  /** What a stage's backward pass costs, which matters only for hiding transfers behind it. */
  public double backwardCost(int stage) {
    return row(stage).backwardCost();
  }

  /** The size of a stage's output, and of its gradient. It is 0 for stage 0, the chain's input. */
  public long outputBytes(int stage) {
    return stage == 0 ? 0 : row(stage).output();
  }

  /** The size of a stage's record: what it keeps for its backward pass, besides its input. */
  public long savedBytes(int stage) {
    return row(stage).saved();
  }

  /** What a stage holds only while a step runs it. It is 0 for steps that run nothing. */
  public long scratchBytes(Step.Op op, int stage) {
    Row row = row(stage);
    return switch (op) {
      case FORWARD -> row.forwardScratch();
      case RECORD -> row.recordScratch();
      case BACKWARD -> row.backwardScratch();
      default -> 0;
    };
  }

  /** The bytes that can leave the device in a unit of cost; 0 if that is unknown. */
  public double offloadRate() {
    return offloadRate;
  }

  /** The bytes that can come back in a unit of cost; 0 if that is unknown. */
  public double fetchRate() {
    return fetchRate;
  }

  /**
   * The same stages, with an {@link #offloadRate()} and a {@link #fetchRate()}.
   *
   * @throws IllegalArgumentException if a rate is negative or not finite
   */
  public Chain withLinkRates(double offloadRate, double fetchRate) {
    return new Chain(
        rows,
        checkedCost("A link rate", offloadRate),
        checkedCost("A link rate", fetchRate),
        offloadRoomBytes);
  }

  /** The most that may be offloaded in a pass; unlimited unless it was set. */
  public long offloadRoomBytes() {
    return offloadRoomBytes;
  }

  /** The same stages, with an {@link #offloadRoomBytes()}. */
  public Chain withOffloadRoom(ByteSize room) {
    return new Chain(rows, offloadRate, fetchRate, room.bytes());
  }

  private Row row(int stage) {
    if (stage < 1 || stage > rows.size()) {
      throw new IndexOutOfBoundsException(
          "The chain has stages 1 to %d, and no stage %d".formatted(rows.size(), stage));
    }
    return rows.get(stage - 1);
  }

  private static double checkedCost(String what, double value) {
    if (!(value >= 0 && value <= MOST_COST)) {
      throw new IllegalArgumentException(
          "%s must be from 0 to %s, not %s".formatted(what, MOST_COST, value));
    }
    return value;
  }

  private static long checkedSize(long bytes) {
    if (bytes < 0 || bytes > MOST_BYTES) {
      throw new IllegalArgumentException(
          "A size must be from 0 to %s, not %d bytes".formatted(new ByteSize(MOST_BYTES), bytes));
    }
    return bytes;
  }

  /**
   * Collects stages, on one thread. A negative or excessive figure throws {@link
   * IllegalArgumentException}.
   */
  public static final class Builder {
    private final List<Row> rows = new ArrayList<>();

    private Builder() {}

    /** Adds a stage with no scratch memory, whose backward pass costs twice its forward pass. */
    public Builder stage(String name, double cost, long outputBytes, long savedBytes) {
      Objects.requireNonNull(name, "name");
      if (rows.size() == MOST_STAGES) {
        throw new IllegalArgumentException(
            "A chain has at most %d stages; merge neighbouring ones".formatted(MOST_STAGES));
      }
      checkedCost("A cost", cost);
      rows.add(
          new Row(
              name, cost, 2 * cost, checkedSize(outputBytes), checkedSize(savedBytes), 0, 0, 0));
      return this;
    }

    /** Sets the last stage's {@link Chain#scratchBytes} for each step that runs it. */
    public Builder scratchBytes(long forward, long record, long backward) {
      return replaceLast(
          last().backwardCost(), checkedSize(forward), checkedSize(record), checkedSize(backward));
    }

    /** Sets the last stage's {@link Chain#backwardCost}. */
    public Builder backwardCost(double cost) {
      Row row = last();
      return replaceLast(
          checkedCost("A cost", cost),
          row.forwardScratch(),
          row.recordScratch(),
          row.backwardScratch());
    }

    /** Returns the chain, which needs at least one stage. */
    public Chain build() {
      last();
      return new Chain(rows, 0, 0, Long.MAX_VALUE);
    }

    private Row last() {
      if (rows.isEmpty()) {
        throw new IllegalArgumentException("The chain has no stages; add one first");
      }
      return rows.getLast();
    }

    private Builder replaceLast(double backwardCost, long forward, long record, long backward) {
      Row row = rows.removeLast();
      rows.add(
          new Row(
              row.name(),
              row.cost(),
              backwardCost,
              row.output(),
              row.saved(),
              forward,
              record,
              backward));
      return this;
    }
  }
}
