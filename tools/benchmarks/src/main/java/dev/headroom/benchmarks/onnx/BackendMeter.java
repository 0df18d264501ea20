package dev.headroom.benchmarks.onnx;

import dev.headroom.api.ByteSize;
import dev.headroom.api.Device;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Unit;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/** Asks the backend each millisecond how much it has handed out, apart from the runtime's books. */
final class BackendMeter implements AutoCloseable {
  private final Device device;
  private final AtomicLong peakBytes = new AtomicLong();
  private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();

  BackendMeter(Device device) {
    this.device = device;
    var _ = timer.scheduleWithFixedDelay(this::heldBytes, 0, 1, TimeUnit.MILLISECONDS);
  }

  long heldBytes() {
    long held = device.info().totalBytes() - device.allocator().freeBytes().orElseThrow();
    peakBytes.accumulateAndGet(held, Math::max);
    return held;
  }

  Figure peak(ByteSize budget) {
    return Figure.ratio(
            "the backend's peak over the budget",
            (double) peakBytes.get() / (double) budget.bytes())
        .atMost(1)
        .beside("peak", (double) peakBytes.get(), Unit.BYTES);
  }

  @Override
  public void close() {
    timer.close();
  }
}
