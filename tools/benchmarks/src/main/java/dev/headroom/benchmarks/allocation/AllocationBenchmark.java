package dev.headroom.benchmarks.allocation;

import static dev.headroom.benchmarks.allocation.Contender.ARENA;
import static dev.headroom.benchmarks.allocation.Contender.BACKEND;
import static dev.headroom.benchmarks.allocation.Contender.HEADROOM;
import static dev.headroom.benchmarks.allocation.Contender.HEADROOM_UNWRAPPED;
import static dev.headroom.benchmarks.allocation.Contender.NETTY_ADAPTIVE;
import static dev.headroom.benchmarks.allocation.Contender.NETTY_POOLED;
import static dev.headroom.benchmarks.allocation.Contender.NOTHING;

import java.io.PrintStream;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/** Runs {@link FreeAndAllocate} under JMH, and prints each figure beside its peers. */
public final class AllocationBenchmark {
  private static final double SPEED_GOAL = 2;
  private static final double SCALING_GOAL = 3;
  private static final TimeValue ITERATION = TimeValue.milliseconds(200);
  private static final int WARM_UPS = 8;
  private static final int MEASUREMENTS = 5;

  /** Netty is at its fastest with Unsafe, and without leak tracking, which the pool lacks too. */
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

  private AllocationBenchmark() {}

  /**
   * Measures in forked JVMs, for about three minutes a round.
   *
   * @param rounds how often the contenders take turns; each ratio is the median over them
   * @return whether every goal was met
   */
  public static boolean run(PrintStream out, int rounds) {
    boolean met = true;
    out.println(
        "Free and allocate, in ns, on the host backend with 256 blocks live in each thread");
    for (Workload workload : List.of(Workload.FOUR_KIB, Workload.MIXED)) {
      met &= compare(out, workload, 1, rounds);
      met &= compare(out, workload, 2, rounds);
    }
    out.println(
        "Free and allocate, in ns, with a thousand and a million blocks of 64 B to 1 KiB live");
    met &= scale(out, Workload.THOUSAND_HELD, Workload.MILLION_HELD, rounds);
    met &= scale(out, Workload.THOUSAND, Workload.MILLION, rounds);
    met &= scale(out, Workload.THOUSAND_AT_RANDOM, Workload.MILLION_AT_RANDOM, rounds);
    return met;
  }

  private static boolean compare(PrintStream out, Workload workload, int threads, int rounds) {
    double[] pool = new double[rounds];
    double[] pooled = new double[rounds];
    double[] adaptive = new double[rounds];
    for (int round = 0; round < rounds; round++) {
      pooled[round] = nanos(NETTY_POOLED, workload, threads);
      pool[round] = nanos(HEADROOM, workload, threads);
      adaptive[round] = nanos(NETTY_ADAPTIVE, workload, threads);
    }
    double ratio = median(rounds, i -> Math.min(pooled[i], adaptive[i]) / pool[i]);
    out.printf(
        Locale.ROOT,
        "  %s, %d thread(s): Headroom %.0f (%.0f with unwrapping), Netty pooled %.0f, adaptive %.0f,"
            + " Arena %.0f, raw backend %.0f; %.2fx the faster Netty (goal: at least %.0fx)%n",
        workload.label,
        threads,
        median(rounds, i -> pool[i]),
        nanos(HEADROOM_UNWRAPPED, workload, threads),
        median(rounds, i -> pooled[i]),
        median(rounds, i -> adaptive[i]),
        nanos(ARENA, workload, threads),
        nanos(BACKEND, workload, threads),
        ratio,
        SPEED_GOAL);
    return ratio >= SPEED_GOAL;
  }

  private static boolean scale(PrintStream out, Workload few, Workload many, int rounds) {
    double[] withFew = new double[rounds];
    double[] withMany = new double[rounds];
    for (int round = 0; round < rounds; round++) {
      withFew[round] = nanos(HEADROOM, few, 1);
      withMany[round] = nanos(HEADROOM, many, 1);
    }
    double ratio = median(rounds, i -> withMany[i] / withFew[i]);
    out.printf(
        Locale.ROOT,
        "  replacing %s: Headroom %.0f and %.0f, Netty pooled %.0f and %.0f, no allocator %.0f and %.0f;"
            + " %.2fx (goal: at most %.0fx)%n",
        few.label,
        median(rounds, i -> withFew[i]),
        median(rounds, i -> withMany[i]),
        nanos(NETTY_POOLED, few, 1),
        nanos(NETTY_POOLED, many, 1),
        nanos(NOTHING, few, 1),
        nanos(NOTHING, many, 1),
        ratio,
        SCALING_GOAL);
    return ratio <= SCALING_GOAL;
  }

  private static double median(int count, IntToDoubleFunction value) {
    double[] values = IntStream.range(0, count).mapToDouble(value).toArray();
    Arrays.sort(values);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
  }

  static double nanos(String contender, Workload workload, int threads) {
    try {
      return new Runner(
              new OptionsBuilder()
                  .include(FreeAndAllocate.class.getName())
                  .param("contender", contender)
                  .param("workload", workload.name())
                  .threads(threads)
                  .forks(1)
                  .jvmArgs(JVM_FLAGS.toArray(String[]::new))
                  .warmupIterations(WARM_UPS)
                  .warmupTime(ITERATION)
                  .measurementIterations(MEASUREMENTS)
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
