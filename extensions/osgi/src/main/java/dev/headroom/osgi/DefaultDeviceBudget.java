package dev.headroom.osgi;

import dev.headroom.Headroom;
import dev.headroom.api.Budget;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceInfo;
import java.util.List;

/**
 * Makes up for a default budget that was worked out while the old runtime still held its memory.
 */
final class DefaultDeviceBudget {
  private static final Budget SHARE_OF_FREE = Budget.ofPercent(90);

  /** The device and the host budget's setting that {@link #lastBytes} went with. */
  private List<?> lastCircumstances = List.of();

  private long lastBytes;

  /** Raises the budget of a runtime that has just taken over, and was given none. */
  void restore(Headroom runtime, Settings settings) {
    var device = runtime.store().statistics().device();
    DeviceInfo info = runtime.device().info();
    List<?> circumstances = List.of(info, settings.get(Settings.Key.HOST_BUDGET));
    long bytes;
    if (info.sharesHostMemory()) {
      // What is free there is also the heap's and the host tier's.
      bytes = circumstances.equals(lastCircumstances) ? lastBytes : 0;
    } else {
      long free = runtime.device().allocator().freeBytes().orElse(0);
      bytes = SHARE_OF_FREE.bytesOutOf(free + device.reservedBytes());
    }
    if (bytes > device.budgetBytes()) {
      runtime.pool().setBudget(new ByteSize(bytes));
    }
    lastCircumstances = circumstances;
    lastBytes = Math.max(bytes, device.budgetBytes());
  }
}
