package dev.headroom.checkpoint;

import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import java.util.AbstractList;
import java.util.Arrays;
import java.util.List;

/**
 * The steps of one forward and backward pass through a {@link Chain}. Every schedule is possible
 * and complete, since its builder takes no other. Immutable.
 */
public final class Schedule {
  private static final List<Step.Op> OPS = List.of(Step.Op.values());

  private final Chain chain;

  /** Packed, since the leanest schedule of a long chain has millions. */
  private final int[] steps;

  private final long peakBytes;
  private final double forwardCost;
  private final long forwardRuns;
  private final long offloadedBytes;

  private Schedule(Builder builder) {
    chain = builder.chain;
    steps = Arrays.copyOf(builder.steps, builder.count);
    peakBytes = builder.peakBytes;
    forwardCost = builder.forwardCost;
    forwardRuns = builder.forwardRuns;
    offloadedBytes = builder.model.offloadedBytes();
  }

  /** Starts a schedule with no steps. */
  public static Builder builder(Chain chain) {
    return new Builder(chain);
  }

  /**
   * Checks a list of steps.
   *
   * @throws IllegalArgumentException if a step is impossible, or a backward pass is missing
   */
  public static Schedule of(Chain chain, List<Step> steps) {
    Builder builder = builder(chain);
    steps.forEach(step -> builder.add(step.op(), step.stage()));
    return builder.build();
  }

  /**
   * Has a policy plan within a budget.
   *
   * @throws OutOfBudgetException if none of the policy's schedules fits; it gives the least budget
   *     that would do
   */
  public static Schedule plan(CheckpointPolicy policy, Chain chain, ByteSize budget) {
    Schedule schedule = policy.schedule(chain, budget.bytes());
    long needed = schedule.peakBytes();
    if (needed > budget.bytes()) {
      throw OutOfBudgetException.builder(OutOfBudgetException.Limit.DEVICE, needed, budget.bytes())
          .sufficientBytes(needed)
          .build(
              "No schedule of the policy '%s' fits in %s; the least that would do is %s (%d bytes)"
                  .formatted(policy.name(), budget, new ByteSize(needed).roundedUp(), needed));
    }
    return schedule;
  }

  /** The chain that it is for. */
  public Chain chain() {
    return chain;
  }

  /** Its steps, in order. */
  public List<Step> steps() {
    return new AbstractList<>() {
      @Override
      public Step get(int index) {
        return new Step(OPS.get(steps[index] % OPS.size()), steps[index] / OPS.size());
      }

      @Override
      public int size() {
        return steps.length;
      }
    };
  }

  /** For each step, the most bytes that the device holds while it runs. */
  public long[] bytesByStep() {
    MemoryModel model = new MemoryModel(chain);
    return steps().stream().mapToLong(step -> model.apply(step.op(), step.stage())).toArray();
  }

  /** The most bytes that the device holds during any step. */
  public long peakBytes() {
    return peakBytes;
  }

  /** The cost of all its forward and record steps. */
  public double forwardCost() {
    return forwardCost;
  }

  /** The forward work that it repeats, as a share of {@link Chain#totalCost()}; 0 if that is. */
  public double extraWork() {
    double once = chain.totalCost();
    return once == 0 ? 0 : Math.max(0, (forwardCost - once) / once);
  }

  /** How many of its steps run a stage forward that has run before. */
  public long recomputedStages() {
    return forwardRuns - chain.length();
  }

  /** The bytes that its steps move off the device. */
  public long offloadedBytes() {
    return offloadedBytes;
  }

  @Override
  public String toString() {
    return "Schedule[%d steps, peak %s, %d stages recomputed, %s offloaded]"
        .formatted(
            steps.length,
            new ByteSize(peakBytes),
            recomputedStages(),
            new ByteSize(offloadedBytes));
  }

  /** Collects steps, on one thread. */
  public static final class Builder {
    private final Chain chain;
    private final MemoryModel model;
    private int[] steps;
    private int count;
    private long peakBytes;
    private double forwardCost;
    private long forwardRuns;

    private Builder(Chain chain) {
      this.chain = chain;
      model = new MemoryModel(chain);
      steps = new int[4 * chain.length()];
    }

    /**
     * Adds a step.
     *
     * @throws IllegalArgumentException if it lacks what it needs, or would make what is held
     */
    public Builder add(Step.Op op, int stage) {
      peakBytes = Math.max(peakBytes, model.apply(op, stage));
      if (op == Step.Op.FORWARD || op == Step.Op.RECORD) {
        forwardCost += chain.cost(stage);
        forwardRuns++;
      }
      if (count == steps.length) {
        steps = Arrays.copyOf(steps, 2 * count);
      }
      steps[count++] = stage * OPS.size() + OPS.indexOf(op);
      return this;
    }

    /**
     * Returns the schedule.
     *
     * @throws IllegalArgumentException if a backward pass is missing
     */
    public Schedule build() {
      if (model.nextBackward() > 0) {
        throw new IllegalArgumentException(
            "The schedule ends before the step 'backward %d'".formatted(model.nextBackward()));
      }
      return new Schedule(this);
    }
  }
}
