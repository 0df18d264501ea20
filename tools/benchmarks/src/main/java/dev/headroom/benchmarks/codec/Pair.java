package dev.headroom.benchmarks.codec;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.Locale;

/**
 * The median times of a job and its peer, run by turns so that both meet the same noise. Neither
 * ever waits, so the thread's processor time is used, which leaves out other programs' turns.
 */
record Pair(long ownNanos, long peerNanos) {
  private static final long WARM_UP_NANOS = 500_000_000;
  private static final int ROUNDS = 21;
  private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

  static Pair measure(Runnable own, Runnable peer) {
    for (long start = System.nanoTime(); System.nanoTime() - start < WARM_UP_NANOS; ) {
      own.run();
      peer.run();
    }
    long[] owns = new long[ROUNDS];
    long[] peers = new long[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
      owns[round] = time(own);
      peers[round] = time(peer);
    }
    return new Pair(median(owns), median(peers));
  }

  /** Both rates, in plain bytes, and their ratio. */
  String describe(String own, String peer, long plainBytes) {
    return String.format(
        Locale.ROOT,
        "  %-18s %6.2f GB/s   %-13s %6.2f GB/s   %5.2fx",
        own,
        (double) plainBytes / ownNanos,
        peer,
        (double) plainBytes / peerNanos,
        (double) peerNanos / ownNanos);
  }

  private static long time(Runnable job) {
    long start = THREADS.getCurrentThreadCpuTime();
    job.run();
    return THREADS.getCurrentThreadCpuTime() - start;
  }

  private static long median(long[] times) {
    Arrays.sort(times);
    return times[times.length / 2];
  }
}
