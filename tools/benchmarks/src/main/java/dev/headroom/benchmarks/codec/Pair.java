package dev.headroom.benchmarks.codec;

import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;

/**
 * The median times of a job and its peer, run by turns so that both meet the same noise. Neither
 * ever waits, so the thread's processor time is used, which leaves out other programs' turns.
 */
record Pair(long ownNanos, long peerNanos) {
  private static final long WARM_UP_NANOS = 500_000_000;
  private static final int ROUNDS = 21;
  private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

  static Pair measure(Trial trial, Runnable own, Runnable peer) {
    for (long start = System.nanoTime();
        System.nanoTime() - start < trial.pick(WARM_UP_NANOS, 0L); ) {
      own.run();
      peer.run();
    }
    long[] owns = new long[trial.count(ROUNDS)];
    long[] peers = new long[trial.count(ROUNDS)];
    for (int round = 0; round < owns.length; round++) {
      owns[round] = time(own);
      peers[round] = time(peer);
    }
    return new Pair(median(owns), median(peers));
  }

  /** Both rates, in plain bytes, and their ratio. */
  Figure figure(String name, String peer, long plainBytes) {
    return Figure.ratio(name, (double) peerNanos / ownNanos)
        .beside("codec", 1e9 * plainBytes / ownNanos, Unit.BYTES_PER_SECOND)
        .beside(peer, 1e9 * plainBytes / peerNanos, Unit.BYTES_PER_SECOND);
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
