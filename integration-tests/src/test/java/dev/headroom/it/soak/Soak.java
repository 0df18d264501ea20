package dev.headroom.it.soak;

import dev.headroom.api.ByteSize;
import dev.headroom.store.StoreStatistics;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;

/**
 * Runs the {@link Workload}, and fails unless every {@link Gauge} stays flat. It needs a JVM of its
 * own, with the flags that {@code scripts/soak} gives.
 */
final class Soak {
  /** How long a thread's round may take before that counts as a hang. */
  static final Duration PATIENCE = Duration.ofMinutes(2);

  /**
   * Until then, the compiler is busy and the eviction policy's history is filling. It is a count,
   * not a time, so that a busy machine gives the same verdict.
   */
  private static final int WARM_UP_OPERATIONS = 150_000;

  /** A shorter run has too few samples for a fine verdict, and so only waits for a full device. */
  private static final Duration LEAST_WARM_RUN = Duration.ofMinutes(5);

  private static final int FILLING_OPERATIONS = 500;

  /** The store leaves room for the largest buffer that keeps being taken beside its leases. */
  private static final double LEAST_OCCUPANCY =
      0.95 * (1 - (double) Workload.LARGEST_BUFFER_BYTES / (double) Workload.DEVICE_BUDGET.bytes());

  private static final Duration OCCUPANCY_INTERVAL = Duration.ofMillis(20);
  private static final Duration SAMPLE_INTERVAL = Duration.ofSeconds(10);

  private final Duration length;
  private final boolean warm;
  private final List<Map<Gauge, Long>> samples = new ArrayList<>();
  private final DoubleSummaryStatistics occupancy = new DoubleSummaryStatistics();
  private final List<String> complaints = new ArrayList<>();

  private Soak(Duration length) {
    this.length = length;
    warm = length.compareTo(LEAST_WARM_RUN) >= 0;
  }

  /** The arguments are an empty folder, the minutes, and the gauges in which to plant a leak. */
  public static void main(String[] arguments) throws IOException, InterruptedException {
    Duration length;
    List<Gauge> planted;
    try {
      length = Duration.ofMillis((long) (Double.parseDouble(arguments[1]) * 60_000));
      planted =
          Arrays.stream(arguments)
              .skip(2)
              .map(name -> Gauge.valueOf(name.toUpperCase(Locale.ROOT)))
              .toList();
    } catch (IllegalArgumentException _) {
      length = Duration.ZERO;
      planted = List.of();
    }
    if (!length.isPositive()) {
      System.err.println(
          "Usage: scripts/soak [MINUTES [LEAK...]], with leaks from " + List.of(Gauge.values()));
      System.exit(2);
    }
    Soak soak = new Soak(length);
    soak.run(Path.of(arguments[0]), planted);
    soak.complaints.forEach(complaint -> System.out.println("FAILED: " + complaint));
    System.exit(soak.complaints.isEmpty() ? 0 : 1);
  }

  private void run(Path folder, List<Gauge> planted) throws IOException, InterruptedException {
    Path anyFile = Files.writeString(folder.resolve("leaked"), "leaked");
    List<PlantedLeak> leaks =
        planted.stream()
            .map(gauge -> new PlantedLeak(gauge, gauge.allowance(warm), anyFile))
            .toList();
    Workload workload = new Workload(folder);
    warmUp(workload);
    int count = 3 * (int) Math.max(1, length.dividedBy(SAMPLE_INTERVAL) / 3);
    long start = System.nanoTime();
    for (int i = 1; i <= count; i++) {
      long end = start + length.toNanos() / count * i;
      do {
        pause(workload);
        occupancy.accept(workload.headroom.pool().pressure());
      } while (System.nanoTime() < end);
      for (PlantedLeak leak : leaks) {
        leak.advanceTo((double) i / count);
      }
      samples.add(sample(workload, Duration.ofNanos(System.nanoTime() - start).toSeconds() + " s"));
    }
    StoreStatistics store = workload.headroom.store().statistics();
    if (warm && !workload.whilePaused(Soak::lingeringThreadsEnd)) {
      complaints.add("threads without work did not end");
    }
    workload.finish();
    judgeLoad(workload, store);
    judgeGauges();
  }

  private void warmUp(Workload workload) throws InterruptedException {
    long sampled = System.nanoTime();
    while (workload.operations.sum() < (warm ? WARM_UP_OPERATIONS : FILLING_OPERATIONS)) {
      pause(workload);
      if (System.nanoTime() - sampled > SAMPLE_INTERVAL.toNanos()) {
        sample(workload, "warm-up");
        sampled = System.nanoTime();
      }
    }
    // Sampling loads classes of its own.
    sample(workload, "warm-up");
  }

  private static boolean lingeringThreadsEnd() {
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    while (Gauge.lingeringThreads() > 0 && System.nanoTime() < deadline) {
      LockSupport.parkNanos(OCCUPANCY_INTERVAL.toNanos());
    }
    return Gauge.lingeringThreads() == 0;
  }

  private static void pause(Workload workload) throws InterruptedException {
    Thread.sleep(OCCUPANCY_INTERVAL);
    workload.requireNoFailure();
  }

  private static Map<Gauge, Long> sample(Workload workload, String when)
      throws InterruptedException {
    Map<Gauge, Long> sample = workload.whilePaused(Gauge::readAll);
    StringBuilder line = new StringBuilder();
    sample.forEach((gauge, value) -> line.append("  " + gauge + " " + gauge.format(value)));
    print("%7s %,11d operations%s", when, workload.operations.sum(), line);
    return sample;
  }

  private void judgeLoad(Workload workload, StoreStatistics store) {
    print(
        "%n%,d operations on %d threads, %s verified, %d s of CPU time",
        workload.operations.sum(),
        Workload.THREADS,
        new ByteSize(workload.verifiedBytes.sum()),
        ProcessHandle.current().info().totalCpuDuration().orElseThrow().toSeconds());
    print(
        "after the warm-up, live bytes were %.1f%% of the device budget on average, and %.1f%% at least",
        100 * occupancy.getAverage(), 100 * occupancy.getMin());
    print("%s", store);
    if (occupancy.getAverage() < LEAST_OCCUPANCY) {
      complaints.add("the device was not full enough");
    }
    if (store.bytesFromDisk() == 0) {
      complaints.add("nothing was spilled and read back");
    }
  }

  private void judgeGauges() {
    String row = "%-12s %16s %16s %12s %12s";
    print(row, "median of", "first third", "last third", "rise", "allowed");
    for (Gauge gauge : Gauge.values()) {
      long rise = gauge.rise(samples);
      print(
          row,
          gauge,
          gauge.format(gauge.median(samples, 0)),
          gauge.format(gauge.median(samples, 2)),
          gauge.format(rise),
          gauge.format(gauge.allowance(warm)));
      if (rise > gauge.allowance(warm)) {
        complaints.add(gauge + " grew");
      }
    }
    if (!warm) {
      print(
          "A run of under %d minutes skips the warm-up, and finds only gross leaks.",
          LEAST_WARM_RUN.toMinutes());
    }
  }

  @SuppressWarnings("AnnotateFormatMethod") // The scripts compile this without Error Prone's jars.
  private static void print(String format, Object... arguments) {
    System.out.println(String.format(Locale.ROOT, format, arguments));
  }
}
