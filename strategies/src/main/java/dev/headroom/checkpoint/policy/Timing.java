package dev.headroom.checkpoint.policy;

import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.Schedule;
import dev.headroom.checkpoint.Step;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;

/**
 * Predicts how long a schedule takes when kernels, downloads and uploads each have a queue, and
 * offloaded memory is free only once its download has ended.
 */
final class Timing {
  /** The share of a transfer's time that it takes from kernels, with which it shares memory. */
  private static final double INTERFERENCE = 0.1;

  private record Download(double end, long bytes) {}

  private final Chain chain;
  private final long budget;
  private final Deque<Download> downloads = new ArrayDeque<>();

  /** When each output and record has arrived where it was last sent. */
  private final double[] outputs;

  private final double[] records;
  private long leavingBytes;
  private double now;
  private double downloadsEnd;
  private double uploadsEnd;

  private Timing(Chain chain, long budget) {
    this.chain = chain;
    this.budget = budget;
    outputs = new double[chain.length() + 1];
    records = new double[chain.length() + 1];
  }

  /** In the chain's unit of cost. The schedule fits the budget. */
  static double of(Schedule schedule, long budgetBytes) {
    Timing timing = new Timing(schedule.chain(), budgetBytes);
    List<Step> steps = schedule.steps();
    long[] bytes = schedule.bytesByStep();
    for (int i = 0; i < bytes.length; i++) {
      timing.run(steps.get(i), bytes[i]);
    }
    return timing.now;
  }

  private void run(Step step, long heldBytes) {
    int i = step.stage();
    long size = EarlyFetches.sizeOf(chain, step);
    switch (step.op()) {
      case FORWARD, RECORD -> now = Math.max(roomFor(heldBytes), outputs[i - 1]) + chain.cost(i);
      case BACKWARD ->
          now =
              Math.max(roomFor(heldBytes), Math.max(outputs[i - 1], records[i]))
                  + chain.backwardCost(i);
      case DROP -> outputs[i] = 0;
      case OFFLOAD_OUTPUT, SPILL_OUTPUT -> outputs[i] = download(size);
      case OFFLOAD_RECORD -> records[i] = download(size);
      case FETCH_OUTPUT -> outputs[i] = upload(size, Math.max(outputs[i], roomFor(heldBytes)));
      case FETCH_RECORD -> records[i] = upload(size, Math.max(records[i], roomFor(heldBytes)));
    }
  }

  private double download(long size) {
    double duration = size / chain.offloadRate();
    downloadsEnd = Math.max(downloadsEnd, now) + duration;
    downloads.add(new Download(downloadsEnd, size));
    leavingBytes += size;
    now += INTERFERENCE * duration;
    return downloadsEnd;
  }

  private double upload(long size, double earliest) {
    double duration = size / chain.fetchRate();
    uploadsEnd = Math.max(uploadsEnd, earliest) + duration;
    now += INTERFERENCE * duration;
    return uploadsEnd;
  }

  /** When enough downloads have ended for so many bytes to be held. */
  private double roomFor(long heldBytes) {
    while (!downloads.isEmpty() && downloads.getFirst().end() <= now) {
      leavingBytes -= downloads.removeFirst().bytes();
    }
    double time = now;
    long leaving = leavingBytes;
    for (Iterator<Download> next = downloads.iterator(); heldBytes + leaving > budget; ) {
      Download download = next.next();
      leaving -= download.bytes();
      time = download.end();
    }
    return time;
  }
}
