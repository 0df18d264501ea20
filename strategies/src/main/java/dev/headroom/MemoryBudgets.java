package dev.headroom;

import dev.headroom.api.Budget;
import dev.headroom.api.DeviceInfo;
import java.util.List;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * The device and host budgets of runtimes that open together, as given or else by default.
 *
 * <p>Devices that share the host's memory draw on one sum with the host tier: what is spare once
 * every process has its whole Java heap, and no more than is available now. A budget that is given
 * comes off it first.
 */
final class MemoryBudgets {
  /** The rest is for drivers, the JVM's own needs and other programs. */
  private static final Budget USABLE = Budget.ofPercent(90);

  /** Heaps may be allowed more than there is: those of four JVMs add up to the machine. */
  private static final Budget LEAST_SPARE = Budget.ofPercent(10);

  /** What a tier gets if the other's given budget takes all that is spare. It fits the margin. */
  private static final Budget LEAST_TIER = Budget.ofPercent(3);

  /** However little is spare, the host tier gets enough to work at all. */
  private static final long LEAST_HOST_BYTES = 16 << 20;

  /** What a device says of its memory. */
  record Offer(DeviceInfo info, OptionalLong freeBytes) {}

  private final MachineMemory machine;
  private final int processes;
  private final List<Offer> sharing;
  private final @Nullable Budget device;
  private final @Nullable Budget host;

  MemoryBudgets(
      MachineMemory found,
      int processes,
      List<Offer> devices,
      @Nullable Budget device,
      @Nullable Budget host) {
    this.processes = processes;
    this.device = device;
    this.host = host;
    sharing = devices.stream().filter(offer -> offer.info.sharesHostMemory()).toList();
    // A CPU with all of the machine's memory also knows what is left in its container.
    machine =
        found.withAtMost(
            sharing.stream()
                .filter(offer -> isCpu(offer) && offer.info.totalBytes() >= found.totalBytes())
                .flatMapToLong(offer -> offer.freeBytes.stream())
                .min()
                .orElse(Long.MAX_VALUE));
  }

  long deviceBytes(Offer offer) {
    long totalBytes = offer.info.totalBytes();
    if (device != null) {
      return device.bytesOutOf(totalBytes);
    }
    long ownBytes = USABLE.bytesOutOf(offer.freeBytes.orElse(totalBytes));
    if (!offer.info.sharesHostMemory()) {
      return ownBytes;
    }
    // The larger part goes to the devices, where leases and buffers must fit.
    long forDevices = host != null ? leftBeside(hostBytes()) : spareBytes() / 3 * 2;
    // An integrated GPU's driver counts the page cache as used, and has one limit for all
    // processes.
    long limit = isCpu(offer) ? ownBytes : USABLE.bytesOutOf(totalBytes) / processes;
    return Math.min(limit, forDevices / sharing.size());
  }

  /** For all of the runtimes together. */
  long hostBytes() {
    if (host != null) {
      return host.bytesOutOf(machine.totalBytes());
    }
    // Pinned memory cannot be paged out, so half stays for the rest of the machine.
    long bytes =
        Math.min(machine.totalBytes() - machine.heapBytes(), machine.availableBytes())
            / 2
            / processes;
    if (!sharing.isEmpty()) {
      // No budget counts for more than the machine, so that the sum cannot overflow.
      long onDevices =
          sharing.stream()
              .mapToLong(offer -> Math.min(deviceBytes(offer), machine.totalBytes()))
              .sum();
      bytes = Math.min(bytes, leftBeside(onDevices));
    }
    return Math.max(LEAST_HOST_BYTES, bytes);
  }

  private long leftBeside(long takenBytes) {
    return Math.max(spareBytes() - takenBytes, shareOfEachProcess(LEAST_TIER));
  }

  /** A heap is seldom near its maximum, so that counts against the machine and not what is left. */
  private long spareBytes() {
    long besideHeaps = USABLE.bytesOutOf(machine.totalBytes()) / processes - machine.heapBytes();
    return Math.clamp(besideHeaps, shareOfEachProcess(LEAST_SPARE), shareOfEachProcess(USABLE));
  }

  private long shareOfEachProcess(Budget share) {
    return share.bytesOutOf(machine.availableBytes()) / processes;
  }

  private static boolean isCpu(Offer offer) {
    return offer.info.kind() == DeviceInfo.Kind.CPU;
  }
}
