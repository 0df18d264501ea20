package dev.headroom.it.simulation;

import dev.headroom.api.DeviceException;
import java.io.IOException;
import java.util.EnumMap;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * Decides which calls fail. Whether the n-th call of a site does depends on the seed alone, so
 * calls of other sites, on other threads, do not change it.
 */
final class Faults {
  /** In the message of every injected failure, which is how it is told from a real one. */
  static final String MARK = "injected fault";

  /** In that of a failed kernel, which excuses only those who read what it wrote. */
  static final String KERNEL_MARK = "a kernel has failed";

  /** A call, and a way in which it fails. */
  enum Site {
    ALLOCATE_REFUSED,
    PIN_REFUSED,
    UNIFIED_REFUSED,
    RESERVE_REFUSED,
    GRANULE_REFUSED,
    MAP_REFUSED,
    ALLOCATE,
    PIN,
    UNIFIED,
    RESERVE,
    GRANULE,
    MAP,
    UNMAP,
    SLICE,
    UPLOAD,
    DOWNLOAD,
    COPY,
    FILL,
    NEW_STREAM,
    NEW_EVENT,
    RECORD,
    WAIT,
    ENCODE,
    DECODE,
    SOURCE,
    SINK,
    POLICY_THROWS,
    POLICY_LIES,
    FILE_STAT,
    FILE_OPEN,
    FILE_CLOSE,
    FILE_READ,
    FILE_WRITE,
    SHORT_READ,
    SHORT_WRITE,
    CORRUPT_READ,
    DISK_FULL,
    FREE,
    FREE_PINNED,
    FREE_GRANULE,
    CLOSE_VIEW,
    CLOSE_EVENT,
    CLOSE_STREAM,
    POLL,
    AWAIT,
    SYNCHRONIZE,
    PLACEMENT,
    INTERRUPT,
    PLUGIN_INTERRUPTS
  }

  private static final int SITES = Site.values().length;

  private static final long SLOW_DEVICE_NANOS = 300_000;

  private final long seed;
  private final boolean isDeviceSlow;
  private final Map<Site, Integer> periods = new EnumMap<>(Site.class);
  private final Map<Site, AtomicLong> calls = new EnumMap<>(Site.class);
  private final Map<Site, AtomicLong> hits = new EnumMap<>(Site.class);
  private final AtomicLong total = new AtomicLong();
  private final AtomicLong dawdles = new AtomicLong();
  private volatile boolean armed;
  private volatile Site planned;
  private int workingLeft;
  private int failingLeft;

  /** A fifth of the programs have no fault. Each other has its own few, at its own rates. */
  Faults(long seed) {
    this.seed = seed;
    SplittableRandom random = new SplittableRandom(~seed);
    int expected = new int[] {0, 3, 8, 16, SITES}[random.nextInt(5)];
    for (Site site : Site.values()) {
      calls.put(site, new AtomicLong());
      hits.put(site, new AtomicLong());
      if (random.nextInt(SITES) < expected) {
        periods.put(site, 12 << random.nextInt(5));
      }
    }
    isDeviceSlow = random.nextBoolean();
  }

  /** No call fails while the runtimes open, or while the last contents are compared. */
  void arm(boolean on) {
    armed = on;
  }

  /**
   * Makes some calls of a site fail, after so many more have worked, whether or not it is armed.
   */
  synchronized void plan(Site site, int working, int failing) {
    planned = site;
    workingLeft = working;
    failingLeft = failing;
  }

  private synchronized boolean strikesAsPlanned() {
    return workingLeft-- <= 0 && failingLeft-- > 0;
  }

  boolean strikes(Site site) {
    if (site == planned && strikesAsPlanned()) {
      total.incrementAndGet();
      return true;
    }
    Integer period = periods.get(site);
    if (!armed || period == null) {
      return false;
    }
    if (mix(seed + 1000L * calls.get(site).incrementAndGet() + site.name().hashCode()) % period
        != 0) {
      return false;
    }
    hits.get(site).incrementAndGet();
    total.incrementAndGet();
    return true;
  }

  /** Now and then holds a thread back, so that others overtake it. */
  void dawdle() {
    if (armed && mix(seed - dawdles.incrementAndGet()) % 24 == 0) {
      LockSupport.parkNanos(50_000);
    }
  }

  /** In some programs, often keeps a worker waiting for the device while several steps pass. */
  void awaitDevice() {
    if (armed && isDeviceSlow && isWorker() && mix(seed - dawdles.incrementAndGet()) % 2 == 0) {
      LockSupport.parkNanos(SLOW_DEVICE_NANOS);
    } else {
      dawdle();
    }
  }

  private static boolean isWorker() {
    return !Thread.currentThread().getName().startsWith(Program.THREAD_NAME);
  }

  void failPlugin(Site site) {
    if (strikes(site)) {
      throw new UnsupportedOperationException(message(site));
    }
  }

  /** Fails a device's call that has had its effect, as a driver does to report an earlier error. */
  void failAfterwards(Site site) {
    if (strikes(site)) {
      throw new DeviceException(message(site));
    }
  }

  /** Has a plugin interrupt its thread, unless that is one of the program's. */
  void interruptWorker() {
    if (isWorker() && strikes(Site.PLUGIN_INTERRUPTS)) {
      Thread.currentThread().interrupt();
    }
  }

  void failIo(Site site) throws IOException {
    if (strikes(site)) {
      throw new IOException(message(site));
    }
  }

  static String message(Site site) {
    return MARK + " at " + site;
  }

  long hits(Site site) {
    return hits.get(site).get();
  }

  long total() {
    return total.get();
  }

  private static long mix(long value) {
    return new SplittableRandom(value).nextLong() >>> 1;
  }

  @Override
  public String toString() {
    return (isDeviceSlow ? "a slow device; " : "") + "one call in so many fails: " + periods;
  }
}
