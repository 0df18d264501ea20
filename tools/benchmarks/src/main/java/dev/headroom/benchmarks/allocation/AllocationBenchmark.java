package dev.headroom.benchmarks.allocation;

import static dev.headroom.benchmarks.allocation.Contender.ARENA;
import static dev.headroom.benchmarks.allocation.Contender.BACKEND;
import static dev.headroom.benchmarks.allocation.Contender.HEADROOM;
import static dev.headroom.benchmarks.allocation.Contender.HEADROOM_UNWRAPPED;
import static dev.headroom.benchmarks.allocation.Contender.NETTY_ADAPTIVE;
import static dev.headroom.benchmarks.allocation.Contender.NETTY_POOLED;
import static dev.headroom.benchmarks.allocation.Contender.NOTHING;

import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Interleaved;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/**
 * Runs {@link FreeAndAllocate} under JMH, and prints each figure beside its peers.
 *
 * <p>The event log is off, and leak sampling is at its default. Ratios are medians over three JVMs,
 * which can differ twofold with two threads.
 */
public final class AllocationBenchmark {
  private static final double SPEED_GOAL = 2;
  private static final double SCALING_GOAL = 3;
  private static final TimeValue ITERATION = TimeValue.milliseconds(200);
  private static final int WARM_UPS = 8;
  private static final int MEASUREMENTS = 5;

  /** Netty is at its fastest with Unsafe, and without leak tracking. */
  private static final List<String> JVM_FLAGS =
      List.of(
          "-Xms1g",
          "-Xmx1g",
          "-XX:+AlwaysPreTouch",
          "-XX:MaxDirectMemorySize=4g",
          "--enable-native-access=ALL-UNNAMED",
          "--sun-misc-unsafe-memory-access=allow",
          "-Dio.netty.noUnsafe=false",
          "-Dio.netty.leakDetection.level=disabled",
          // Netty keeps its thread caches for threads of its own kind.
          "-Djmh.executor=CUSTOM",
          "-Djmh.executor.class=" + NettyThreads.class.getName());

  private final Trial trial;
  private final int rounds;

  private AllocationBenchmark(Trial trial) {
    this.trial = trial;
    rounds = trial.count(trial.options().rounds());
  }

  /** Measures in forked JVMs. The contenders take turns, and a ratio is the median over rounds. */
  public static void run(Trial trial) {
    AllocationBenchmark benchmark = new AllocationBenchmark(trial);
    trial.note("the time of a free and an allocation, with 256 blocks live in each thread");
    benchmark.compare(Workload.FOUR_KIB, 1);
    if (trial.options().isSmoke()) {
      benchmark.scale(Workload.THOUSAND, Workload.MILLION);
      return;
    }
    benchmark.compare(Workload.FOUR_KIB, 2);
    benchmark.compare(Workload.MIXED, 1);
    benchmark.compare(Workload.MIXED, 2);
    trial.note("with a million blocks of 64 B to 1 KiB live, and with a thousand");
    benchmark.scale(Workload.THOUSAND_HELD, Workload.MILLION_HELD);
    benchmark.scale(Workload.THOUSAND, Workload.MILLION);
    benchmark.scale(Workload.THOUSAND_AT_RANDOM, Workload.MILLION_AT_RANDOM);
  }

  private void compare(Workload workload, int threads) {
    double[] pool = new double[rounds];
    double[] pooled = new double[rounds];
    double[] adaptive = new double[rounds];
    for (int round = 0; round < rounds; round++) {
      pooled[round] = seconds(NETTY_POOLED, workload, threads);
      pool[round] = seconds(HEADROOM, workload, threads);
      adaptive[round] = seconds(NETTY_ADAPTIVE, workload, threads);
    }
    String name =
        "%s, %s: speed over the faster Netty"
            .formatted(workload.label, threads == 1 ? "one thread" : "two threads");
    trial.add(
        Figure.ratio(name, median(i -> Math.min(pooled[i], adaptive[i]) / pool[i]))
            .atLeast(SPEED_GOAL)
            .beside("Headroom", Interleaved.median(pool), Unit.SECONDS)
            .beside("its fastest JVM", Arrays.stream(pool).min().orElseThrow(), Unit.SECONDS)
            .beside("its slowest", Arrays.stream(pool).max().orElseThrow(), Unit.SECONDS)
            .beside("with memory()", seconds(HEADROOM_UNWRAPPED, workload, threads), Unit.SECONDS)
            .beside("Netty pooled", Interleaved.median(pooled), Unit.SECONDS)
            .beside("Netty adaptive", Interleaved.median(adaptive), Unit.SECONDS)
            .beside("Arena", seconds(ARENA, workload, threads), Unit.SECONDS)
            .beside("raw backend", seconds(BACKEND, workload, threads), Unit.SECONDS));
  }

  private void scale(Workload few, Workload many) {
    double[] withFew = new double[rounds];
    double[] withMany = new double[rounds];
    for (int round = 0; round < rounds; round++) {
      withFew[round] = seconds(HEADROOM, few, 1);
      withMany[round] = seconds(HEADROOM, many, 1);
    }
    trial.add(
        Figure.ratio(
                "replacing %s: million over thousand".formatted(few.label),
                median(i -> withMany[i] / withFew[i]))
            .atMost(SCALING_GOAL)
            .beside("Headroom, thousand", Interleaved.median(withFew), Unit.SECONDS)
            .beside("Headroom, million", Interleaved.median(withMany), Unit.SECONDS)
            .beside("Netty pooled, thousand", seconds(NETTY_POOLED, few, 1), Unit.SECONDS)
            .beside("Netty pooled, million", seconds(NETTY_POOLED, many, 1), Unit.SECONDS)
            .beside("no allocator, thousand", seconds(NOTHING, few, 1), Unit.SECONDS)
            .beside("no allocator, million", seconds(NOTHING, many, 1), Unit.SECONDS));
  }

  private double median(IntToDoubleFunction ofRound) {
    return Interleaved.median(IntStream.range(0, rounds).mapToDouble(ofRound).toArray());
  }

  private double seconds(String contender, Workload workload, int threads) {
    return nanos(contender, workload, threads) / 1e9;
  }

  private double nanos(String contender, Workload workload, int threads) {
    try {
      return new Runner(
              new OptionsBuilder()
                  .include(FreeAndAllocate.class.getName())
                  .param("contender", contender)
                  .param("workload", workload.name())
                  .threads(threads)
                  .forks(1)
                  .jvmArgs(JVM_FLAGS.toArray(String[]::new))
                  .warmupIterations(trial.pick(WARM_UPS, 0))
                  .warmupTime(ITERATION)
                  .measurementIterations(trial.count(MEASUREMENTS))
                  .measurementTime(ITERATION)
                  .shouldFailOnError(true)
                  .verbosity(VerboseMode.SILENT)
                  .build())
          .runSingle()
          .getPrimaryResult()
          .getStatistics()
          .getPercentile(50);
    } catch (RunnerException e) {
      throw new IllegalStateException("JMH could not measure " + contender, e);
    }
  }
}
