package dev.headroom.backend.host;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceInfo;
import java.util.OptionalLong;

/** What every opening of one device shares: its capacity and its link. */
final class Card {
  private final DeviceInfo info;
  private final Pages pages;
  private final SystemMemory system;
  private final long machineBytes;
  private final boolean sized;
  private final Link inbound;
  private final Link outbound;

  @GuardedBy("this")
  private long heldBytes;

  Card(int index, Options options, Pages pages, SystemMemory system, long machineBytes) {
    this.pages = pages;
    this.system = system;
    OptionalLong rate = options.linkBytesPerSecond();
    String name = "Host memory";
    if (rate.isPresent()) {
      name += " (simulated link, %s/s)".formatted(new ByteSize(rate.getAsLong()));
    }
    sized = options.memoryBytes().isPresent();
    this.machineBytes = machineBytes;
    long totalBytes = options.memoryBytes().orElse(machineBytes);
    info = new DeviceInfo(HostBackend.NAME, index, name, DeviceInfo.Kind.CPU, totalBytes);
    inbound = rate.isPresent() ? new Link(rate.getAsLong()) : Link.UNPACED;
    outbound = rate.isPresent() ? new Link(rate.getAsLong()) : Link.UNPACED;
  }

  DeviceInfo info() {
    return info;
  }

  Pages pages() {
    return pages;
  }

  /** All the memory of the machine or container. */
  long machineBytes() {
    return machineBytes;
  }

  Link inbound() {
    return inbound;
  }

  Link outbound() {
    return outbound;
  }

  /** Counts bytes as held, or refuses them. */
  synchronized void take(long bytes) {
    if (bytes > untakenBytes()) {
      throw new AllocationRefusedException(
          "Host device %d has no room for %s: it holds %s of its %s"
              .formatted(
                  info.index(),
                  new ByteSize(bytes),
                  new ByteSize(heldBytes),
                  new ByteSize(info.totalBytes())));
    }
    heldBytes += bytes;
  }

  synchronized void giveBack(long bytes) {
    heldBytes -= bytes;
  }

  OptionalLong freeBytes() {
    OptionalLong available = system.availableBytes();
    if (available.isEmpty() && !sized) {
      return available;
    }
    return OptionalLong.of(Math.min(untakenBytes(), available.orElse(Long.MAX_VALUE)));
  }

  private synchronized long untakenBytes() {
    return info.totalBytes() - heldBytes;
  }
}
