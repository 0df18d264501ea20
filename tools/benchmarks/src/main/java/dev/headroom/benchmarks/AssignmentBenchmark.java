package dev.headroom.benchmarks;

import dev.headroom.api.ByteSize;
import dev.headroom.api.LinkKind;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.topology.AssignmentPlanner;
import dev.headroom.topology.PeerLink;
import dev.headroom.topology.Topology;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.DoubleSupplier;

/**
 * The assignment planner's time, on a made-up machine of two islands with fast links inside.
 *
 * <p>It places 10,000 allocations with 30,000 transfers, and times the first plan.
 */
final class AssignmentBenchmark {
  private static final int ALLOCATIONS = 10_000;
  private static final int DEVICES = 8;
  private static final int TRANSFERS_EACH = 3;

  /** Most transfers go to one of the next few allocations, as between layers. */
  private static final int NEIGHBOURHOOD = 20;

  private static final Topology TOPOLOGY =
      Topology.of(
          DEVICES,
          (from, to) ->
              from / 4 == to / 4
                  ? PeerLink.of(true, LinkKind.SIMULATED).measuredAt(200e9, Duration.ofNanos(3000))
                  : PeerLink.of(true, LinkKind.SIMULATED).measuredAt(20e9, Duration.ofNanos(9000)));

  private AssignmentBenchmark() {}

  static void run(Trial trial) {
    trial.simulated("the topology: two islands of four devices");
    double[] cost = new double[1];
    DoubleSupplier planning = Interleaved.timed(() -> cost[0] = plan());
    double first = planning.getAsDouble();
    trial.add(
        Figure.of("10,000 allocations with 30,000 transfers, the first time", first, Unit.SECONDS)
            .atMost(1)
            .beside("later", trial.interleave(1, 5, List.of(planning)).seconds(0), Unit.SECONDS));
    trial.add(
        Figure.ratio("its copies' time, over that with each on its preferred device", cost[0]));
  }

  /** Returns the plan's cost, as a share of that of following every preference. */
  private static double plan() {
    SplittableRandom random = new SplittableRandom(1);
    long[] sizes =
        random.doubles(ALLOCATIONS, 12, 26).mapToLong(x -> (long) Math.pow(2, x)).toArray();
    int[] preferred = random.ints(ALLOCATIONS, 0, DEVICES).toArray();
    ByteSize budget = new ByteSize(Arrays.stream(sizes).sum() * 11 / 10 / DEVICES);
    AssignmentPlanner<Integer> planner =
        new AssignmentPlanner<>(TOPOLOGY, Collections.nCopies(DEVICES, budget));
    for (int item = 0; item < ALLOCATIONS; item++) {
      planner.allocation(item, sizes[item], preferred[item], random.nextDouble(2));
    }
    double unplannedSeconds = 0;
    for (int transfer = 0; transfer < ALLOCATIONS * TRANSFERS_EACH; transfer++) {
      int from = transfer / TRANSFERS_EACH;
      int reach = random.nextInt(10) == 0 ? ALLOCATIONS : NEIGHBOURHOOD;
      int to = (from + random.nextInt(1, reach)) % ALLOCATIONS;
      long bytes = Math.min(sizes[from], sizes[to]);
      double times = random.nextDouble(10);
      planner.transfer(from, to, bytes, times);
      unplannedSeconds += times * seconds(preferred[from], preferred[to], bytes);
    }
    return planner.plan().transferSeconds() / unplannedSeconds;
  }

  private static double seconds(int from, int to, long bytes) {
    if (from == to) {
      return 0;
    }
    PeerLink link = TOPOLOGY.link(from, to);
    return link.latency().orElseThrow().toNanos() / 1e9
        + bytes / link.bytesPerSecond().orElseThrow();
  }
}
