package dev.headroom;

import dev.headroom.api.Buffer;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.topology.CopyOptions;
import dev.headroom.topology.PeerLink;
import dev.headroom.topology.Synchronization;
import dev.headroom.topology.Topology;
import dev.headroom.topology.internal.Recoding;
import java.time.Duration;
import java.util.Arrays;
import java.util.function.LongConsumer;

/** Times copies between a group's devices, as a program that waits for each one sees them. */
final class LinkProbe {
  private static final long SMALLEST_BYTES = 1 << 20;
  private static final long LARGEST_BYTES = 64 << 20;

  /** A copy this long hides its latency, so a slow link need not carry the largest one. */
  private static final long LONG_ENOUGH_NANOS = 20_000_000;

  private static final int LATENCY_ROUNDS = 21;
  private static final int BANDWIDTH_ROUNDS = 3;

  private final DeviceGroup group;
  private final CopyOptions options;
  private final Copier copier;

  LinkProbe(DeviceGroup group, CopyOptions options) {
    this.group = group;
    this.options = options;
    copier = group.with(options.withSynchronization(Synchronization.AUTOMATIC));
  }

  Topology measure() {
    Topology known = group.topology();
    return Topology.of(
        group.size(),
        (from, to) -> measure(known.link(from, to), group.runtime(from), group.runtime(to)));
  }

  private PeerLink measure(PeerLink link, Headroom from, Headroom to) {
    long unit = Recoding.unitOf(options.bufferType());
    for (long units = Math.max(1, Math.min(roomIn(from), roomIn(to)) / unit); ; units /= 2) {
      try {
        return measure(link, from, to, units * unit);
      } catch (OutOfBudgetException e) {
        // Tensors that are leased or kept resident cannot make room.
        if (units == 1 || e.limit() != OutOfBudgetException.Limit.DEVICE) {
          throw e;
        }
      }
    }
  }

  private PeerLink measure(PeerLink link, Headroom from, Headroom to, long most) {
    long unit = Recoding.unitOf(options.bufferType());
    try (DeviceStream out = from.device().newStream();
        DeviceStream in = to.device().newStream();
        Scope here = from.newScope("link probe");
        Scope there = to.newScope("link probe")) {
      Buffer source = here.zeroedBuffer(most, out);
      Buffer target = there.zeroedBuffer(most, in);
      LongConsumer copy = bytes -> copier.copy(source, 0, out, target, 0, in, bytes);
      long latency = medianNanos(copy, options.bufferType().blockBytes(), LATENCY_ROUNDS);
      long size = Math.min(most, Math.ceilDiv(SMALLEST_BYTES, unit) * unit);
      while (size < most && medianNanos(copy, size, 1) < LONG_ENOUGH_NANOS) {
        size = Math.min(most, 4 * size);
      }
      long nanos = medianNanos(copy, size, BANDWIDTH_ROUNDS);
      return link.measuredAt(size * 1e9 / nanos, Duration.ofNanos(latency));
    }
  }

  private static long roomIn(Headroom runtime) {
    long largest = runtime.device().allocator().capabilities().largestBufferBytes();
    var pool = OpenGroup.opened(runtime).pool();
    long notInBuffers = pool.usableBudgetBytes() - pool.liveBufferBytes();
    return Math.min(LARGEST_BYTES, Math.min(largest, notInBuffers / 2));
  }

  /** After one more copy, which pins the staging. */
  private static long medianNanos(LongConsumer copy, long byteSize, int rounds) {
    copy.accept(byteSize);
    long[] nanos = new long[rounds];
    for (int round = 0; round < rounds; round++) {
      long start = System.nanoTime();
      copy.accept(byteSize);
      nanos[round] = Math.max(1, System.nanoTime() - start);
    }
    Arrays.sort(nanos);
    return nanos[rounds / 2];
  }
}
