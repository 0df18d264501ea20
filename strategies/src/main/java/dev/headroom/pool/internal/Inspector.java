package dev.headroom.pool.internal;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceMemory;
import dev.headroom.order.Timeline;
import dev.headroom.order.Timelines;
import dev.headroom.telemetry.internal.DeferredLog;
import dev.headroom.telemetry.internal.Origin;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The debug mode. Each block lies between two guards, for which {@link Sizes} makes room, and freed
 * memory holds poison until it is reused. Every step first waits for all streams, so that a fault
 * is found at the first chance, and no kernel races with a check.
 *
 * <p>Its monitor comes after the pool's locks, and before a {@link Timeline}'s.
 */
public final class Inspector {
  private static final System.Logger LOG = DeferredLog.of(Inspector.class);

  /** NaN in every floating-point type, so that reading it shows too. */
  private static final byte POISON = (byte) 0xFF;

  private static final byte GUARD = (byte) 0xA5;

  /** A warp of 32 threads that each write 16 bytes too far stays within it. */
  private static final long LEAST_GUARD_BYTES = 512;

  private record Area(Segment segment, long offset, long size) {
    long end() {
      return offset + size;
    }

    Area within(long from, long to) {
      long start = Math.max(offset, from);
      return new Area(segment, start, Math.max(0, Math.min(end(), to) - start));
    }
  }

  private record Live(Area area, Tenant tenant) {}

  /** Poison, over all or part of what a block once had. */
  private record Grave(Area area, Live was, Origin freed) {}

  private final Timelines timelines;
  private final Sizes sizes;
  private final Probe probe;
  private final Findings findings;
  private final Map<Long, Live> live = new HashMap<>();
  private final NavigableMap<Long, Grave> graves = new TreeMap<>();
  private boolean closed;

  Inspector(Device device, Timelines timelines, Sizes sizes) {
    this.timelines = timelines;
    this.sizes = sizes;
    probe = new Probe(device);
    findings = new Findings(timelines.recorder());
  }

  synchronized void allocated(Span span, Tenant tenant) {
    Live block = new Live(new Area(span.segment, span.offset, span.size), tenant);
    reusing(span.offset, span.size);
    inspect(
        block.area,
        memory -> {
          probe.fill(memory, 0, span.size, POISON);
          writeGuards(memory, block);
          live.put(span.offset, block);
        });
  }

  synchronized void freed(Span span) {
    Live block = live.remove(span.offset);
    if (block != null) {
      checkGuards(block, null);
      bury(block.area, block);
    }
  }

  synchronized void moved(long from, Span to) {
    Live block = live.remove(from);
    if (block != null) {
      Area now = new Area(to.segment, to.offset, to.size);
      live.put(to.offset, new Live(now, block.tenant));
      bury(block.area.within(0, now.offset), block);
      bury(block.area.within(now.end(), Long.MAX_VALUE), block);
    }
  }

  synchronized void reusing(long offset, long size) {
    long end = offset + size;
    Map.Entry<Long, Grave> before = graves.lowerEntry(offset);
    long from = before != null && before.getValue().area.end() > offset ? before.getKey() : offset;
    for (Grave grave : List.copyOf(graves.subMap(from, end).values())) {
      checkPoison(grave, grave.area.within(offset, end));
      graves.remove(grave.area.offset);
      keep(new Grave(grave.area.within(0, offset), grave.was, grave.freed));
      keep(new Grave(grave.area.within(end, Long.MAX_VALUE), grave.was, grave.freed));
    }
  }

  /** Notes the contents of a tensor that is leased for reading. Null if the device has failed. */
  public synchronized @Nullable Seal seal(DeviceMemory memory) {
    try {
      timelines.awaitQuietly();
      return new Seal(probe, memory);
    } catch (DeviceException e) {
      LOG.log(System.Logger.Level.DEBUG, "Memory could not be read", e);
      return null;
    }
  }

  /** Checks that a tensor which is leased for reading still has its contents. */
  public synchronized void checkSeal(Seal seal, DeviceMemory memory, Tenant tenant, Origin lease) {
    Seal now = seal(memory);
    if (now != null && !seal.matches(now)) {
      findings.readLease(tenant, seal.firstChange(now), lease);
    }
  }

  /** Fills a tensor that is leased to be overwritten with a pattern that no kernel writes. */
  public synchronized void blank(DeviceMemory memory, long leaseId) {
    try {
      timelines.awaitQuietly();
      probe.blank(memory, leaseId);
    } catch (DeviceException e) {
      LOG.log(System.Logger.Level.DEBUG, "Memory could not be filled", e);
    }
  }

  /** Checks that nothing is left of the pattern of {@link #blank}. */
  public synchronized void checkWritten(
      DeviceMemory memory, long leaseId, Tenant tenant, Origin lease) {
    try {
      timelines.awaitQuietly();
      long at = probe.firstBlank(memory, leaseId);
      // Without slices, a tensor that has shrunk lies in a longer allocation.
      if (at != Probe.NOWHERE && at < tenant.byteSize()) {
        findings.partialWrite(tenant, at, lease);
      }
    } catch (DeviceException e) {
      LOG.log(System.Logger.Level.DEBUG, "Memory could not be read", e);
    }
  }

  /** The size of each of a block's two guards, on a device with this alignment. */
  public static long guardBytes(long alignment) {
    return Math.max(alignment, LEAST_GUARD_BYTES);
  }

  /** Checks the guards of a block that a lease holds. */
  public synchronized void checkGuards(long offset, Origin lease) {
    Live block = live.get(offset);
    if (block != null) {
      checkGuards(block, lease);
    }
  }

  /** Checks everything. Needs every lock. */
  synchronized void checkAll() {
    live.values().forEach(block -> checkGuards(block, null));
    graves.values().forEach(grave -> checkPoison(grave, grave.area));
  }

  /** Throws what has been found since the last call, if anything. */
  public synchronized void throwFindings() {
    findings.throwAny();
  }

  /** Makes the last check, while the memory is still there. Needs every lock. */
  synchronized void close() {
    checkAll();
    closed = true;
    live.clear();
    graves.clear();
    probe.close();
  }

  private void checkGuards(Live block, @Nullable Origin lease) {
    long tail = sizes.guard + block.tenant.byteSize();
    inspect(
        block.area,
        memory -> {
          long at = probe.firstOther(memory, tail, block.area.size - tail, GUARD);
          at = at != Probe.NOWHERE ? at : probe.firstOther(memory, 0, sizes.guard, GUARD);
          if (at != Probe.NOWHERE) {
            findings.outOfBounds(block.tenant, at - sizes.guard, lease);
            writeGuards(memory, block);
          }
        });
  }

  private void writeGuards(DeviceMemory memory, Live block) {
    long tail = sizes.guard + block.tenant.byteSize();
    probe.fill(memory, 0, sizes.guard, GUARD);
    probe.fill(memory, tail, block.area.size - tail, GUARD);
  }

  private void bury(Area area, Live was) {
    inspect(
        area,
        memory -> {
          probe.fill(memory, 0, area.size, POISON);
          keep(new Grave(area, was, new Origin()));
        });
  }

  private void keep(Grave grave) {
    if (grave.area.size > 0) {
      graves.put(grave.area.offset, grave);
    }
  }

  private void checkPoison(Grave grave, Area part) {
    inspect(
        part,
        memory -> {
          long at = probe.firstOther(memory, 0, part.size, POISON);
          if (at != Probe.NOWHERE) {
            long start = grave.was.area.offset + sizes.guard;
            findings.afterFree(grave.was.tenant, part.offset + at - start, grave.freed);
            probe.fill(memory, 0, part.size, POISON);
          }
        });
  }

  /** A device's failure must not interrupt the pool's bookkeeping; the program will meet it too. */
  private void inspect(Area area, Consumer<DeviceMemory> step) {
    if (closed || area.size == 0) {
      return;
    }
    try {
      timelines.awaitQuietly();
      DeviceMemory memory =
          sizes.canSplit ? area.segment.slice(area.offset, area.size) : area.segment.memory;
      try {
        step.accept(memory);
      } finally {
        sizes.closeView(memory);
      }
    } catch (DeviceException e) {
      LOG.log(System.Logger.Level.DEBUG, "Memory could not be checked", e);
    }
  }
}
