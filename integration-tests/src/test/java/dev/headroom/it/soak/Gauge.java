package dev.headroom.it.soak;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.stream.Stream;
import javax.management.JMException;
import javax.management.ObjectName;

/** What must stay flat, and by how much it may rise all the same. Linux only. */
enum Gauge {
  HEAP(1L << 20, 24L << 20),
  NATIVE(8L << 20, 24L << 20),
  MAPPINGS(32, 64),
  /** At first, the store may open two streams for each thread, and each stream has a thread. */
  THREADS(2, 2 * Workload.THREADS),
  DESCRIPTORS(1, 1);

  private static final Path SELF = Path.of("/proc/self");

  private final long allowance;
  private final long coldAllowance;

  Gauge(long allowance, long coldAllowance) {
    this.allowance = allowance;
    this.coldAllowance = coldAllowance;
  }

  /** The JVM must have touched all its heap at the start, and that must have a fixed size. */
  static Map<Gauge, Long> readAll() {
    try {
      System.gc();
      var heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage();
      trimNativeHeap();
      List<String> status = Files.readAllLines(SELF.resolve("status"));
      Map<Gauge, Long> sample = new EnumMap<>(Gauge.class);
      sample.put(HEAP, heap.getUsed());
      sample.put(NATIVE, field(status, "VmRSS:") * 1024 - heap.getCommitted());
      sample.put(MAPPINGS, (long) Files.readAllLines(SELF.resolve("maps")).size());
      sample.put(THREADS, field(status, "Threads:") - lingeringThreads());
      try (Stream<Path> descriptors = Files.list(SELF.resolve("fd"))) {
        sample.put(DESCRIPTORS, descriptors.count());
      }
      return sample;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /**
   * Pools' threads that have no job, and will end unless one comes soon. Their number follows the
   * last few seconds' burst, so {@link #THREADS} leaves them out.
   */
  static long lingeringThreads() {
    return Stream.of(ManagementFactory.getThreadMXBean().dumpAllThreads(false, false))
        .filter(thread -> thread.getThreadState() == Thread.State.TIMED_WAITING)
        .filter(thread -> Stream.of(thread.getStackTrace()).anyMatch(Gauge::awaitsAJob))
        .count();
  }

  private static boolean awaitsAJob(StackTraceElement call) {
    return call.getClassName().equals(ThreadPoolExecutor.class.getName())
        && call.getMethodName().equals("getTask");
  }

  /** The median of the last third of the samples, less that of the first. */
  long rise(List<Map<Gauge, Long>> samples) {
    return median(samples, 2) - median(samples, 0);
  }

  /** A run that is not warmed up finds only gross leaks. */
  long allowance(boolean warm) {
    return warm ? allowance : coldAllowance;
  }

  long median(List<Map<Gauge, Long>> samples, int third) {
    int size = samples.size() / 3;
    return samples.subList(third * size, (third + 1) * size).stream()
        .map(sample -> sample.get(this))
        .sorted()
        .toList()
        .get(size / 2);
  }

  String format(long value) {
    return this == HEAP || this == NATIVE
        ? String.format(Locale.ROOT, "%.2f MiB", value / (double) (1 << 20))
        : Long.toString(value);
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }

  /** What the C library keeps after a free would hide a leak, until it was used up. */
  private static void trimNativeHeap() {
    try {
      ManagementFactory.getPlatformMBeanServer()
          .invoke(
              new ObjectName("com.sun.management:type=DiagnosticCommand"),
              "systemTrimNativeHeap",
              null,
              null);
    } catch (JMException e) {
      throw new IllegalStateException(e);
    }
  }

  private static long field(List<String> status, String name) {
    String line = status.stream().filter(each -> each.startsWith(name)).findFirst().orElseThrow();
    return Long.parseLong(line.replaceAll("\\D", ""));
  }
}
