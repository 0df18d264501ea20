package dev.headroom.checkpoint.policy;

import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.checkpoint.Schedule;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The policy {@code optimal}: the least recomputation that fits, with no offloading. */
public final class Optimal implements CheckpointPolicy {
  public Optimal() {}

  @Override
  public String name() {
    return "optimal";
  }

  @Override
  public Schedule schedule(Chain chain, long budgetBytes) {
    Schedule keepingAll = new Choices(chain).schedule();
    if (keepingAll.peakBytes() <= budgetBytes) {
      return keepingAll;
    }
    // On a long chain the planner approximates, and a simple schedule could be a little cheaper.
    Stream<Schedule> simple =
        Stream.concat(
            IntStream.range(1, chain.length())
                .mapToObj(interval -> Choices.every(chain, interval, Choices.Fate.KEEP).schedule()),
            Stream.of(new Dynamic(), new Dynamic().withArgument("1"))
                .map(policy -> policy.schedule(chain, budgetBytes)));
    return simple
        .filter(schedule -> schedule.peakBytes() <= budgetBytes)
        .reduce(
            NestedPlanner.plan(chain, budgetBytes),
            (best, other) -> other.forwardCost() < best.forwardCost() ? other : best);
  }
}
