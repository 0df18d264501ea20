package dev.headroom.it.simulation;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.headroom.api.Capabilities;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.UnifiedMemory;
import dev.headroom.api.VirtualMemory;
import dev.headroom.it.simulation.Faults.Site;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;

/** An allocation or a slice of one. Its bytes are in pages, of which a plain allocation has one. */
class SimulatedMemory implements DeviceMemory {
  /** What fresh memory holds, so that zeros do not come by luck. */
  static final byte JUNK = (byte) 0xDB;

  /** Not null, and aligned to anything that is asked for. */
  private static final long FIRST_ADDRESS = 1L << 32;

  final SimulatedDevice device;
  final Machine machine;
  final Machine.Uses uses;

  /** Null where nothing is mapped. */
  final byte[][] pages;

  final long pageBytes;
  private final SimulatedMemory root;
  private final long start;
  private final long byteSize;
  private boolean closed;

  SimulatedMemory(SimulatedDevice device, long byteSize, long pageBytes) {
    this.device = device;
    this.byteSize = byteSize;
    this.pageBytes = Math.max(1, pageBytes);
    machine = device.machine;
    uses = machine.new Uses("device memory", byteSize);
    pages = new byte[(int) Math.max(1, byteSize / this.pageBytes)][];
    root = this;
    start = 0;
  }

  private SimulatedMemory(SimulatedMemory whole, long offset, long byteSize) {
    this.byteSize = byteSize;
    device = whole.device;
    machine = whole.machine;
    uses = whole.uses;
    pages = whole.pages;
    pageBytes = whole.pageBytes;
    root = whole.root;
    start = whole.start + offset;
  }

  static byte[] junk(long byteSize) {
    byte[] bytes = new byte[(int) byteSize];
    Arrays.fill(bytes, JUNK);
    return bytes;
  }

  /** Notes that a stream's next work uses a range. */
  void use(SimulatedStream stream, long offset, long length, boolean writes, String user) {
    use(stream, Rows.of(offset, length), writes, user);
  }

  void use(SimulatedStream stream, Rows rows, boolean writes, String user) {
    Objects.checkFromToIndex(rows.start(), rows.end(), byteSize);
    Rows ofRoot = rows.shifted(start);
    boolean usable = !closed && !root.closed;
    for (long at = ofRoot.start();
        at < ofRoot.end();
        at = ofRoot.firstFrom(at + pageBytes - at % pageBytes)) {
      usable &= pages[(int) (at / pageBytes)] != null;
    }
    if (!usable) {
      machine.verdict.fail(user + " uses memory that is freed or not mapped", null);
      throw new IllegalStateException("The memory is closed");
    }
    uses.use(stream.queue, ofRoot, writes, user);
  }

  boolean overlaps(long offset, SimulatedMemory other, long otherOffset, long length) {
    return root.equals(other.root) && Math.abs(start + offset - other.start - otherOffset) < length;
  }

  /** Takes the part of a range that lies in one page, and how far into the range that starts. */
  private interface Run {
    void accept(byte[] page, int from, int count, int done);
  }

  private void forEachRun(long offset, long length, Run action) {
    for (int done = 0, count; done < length; done += count) {
      long at = start + offset + done;
      int from = (int) (at % pageBytes);
      count = (int) Math.min(length - done, pageBytes - from);
      byte[] page = pages[(int) (at / pageBytes)];
      // Unmapping under running work has been reported already.
      action.accept(page != null ? page : junk(pageBytes), from, count, done);
    }
  }

  void read(long offset, MemorySegment target, long targetOffset, long length) {
    forEachRun(
        offset,
        length,
        (page, from, count, done) ->
            MemorySegment.copy(page, from, target, JAVA_BYTE, targetOffset + done, count));
  }

  void write(long offset, MemorySegment source, long sourceOffset, long length) {
    forEachRun(
        offset,
        length,
        (page, from, count, done) ->
            MemorySegment.copy(source, JAVA_BYTE, sourceOffset + done, page, from, count));
  }

  void write(long offset, byte[] source, int sourceOffset, int length) {
    forEachRun(
        offset,
        length,
        (page, from, count, done) ->
            System.arraycopy(source, sourceOffset + done, page, from, count));
  }

  void copyTo(long offset, SimulatedMemory target, long targetOffset, long length) {
    forEachRun(
        offset,
        length,
        (page, from, count, done) -> target.write(targetOffset + done, page, from, count));
  }

  void fill(long offset, long length, byte value) {
    forEachRun(
        offset, length, (page, from, count, _) -> Arrays.fill(page, from, from + count, value));
  }

  void require(long offset, long length, byte[] expected, Object what) {
    machine.verdict.requireEqual(length, expected.length, "The length that a kernel compares");
    forEachRun(
        offset,
        length,
        (page, from, count, done) -> {
          int at = Arrays.mismatch(page, from, from + count, expected, done, done + count);
          if (at >= 0) {
            machine.verdict.failAtByte(done + at, expected, what);
          }
        });
  }

  @Override
  public Device device() {
    return device;
  }

  @Override
  public long byteSize() {
    return byteSize;
  }

  @Override
  public OptionalLong deviceAddress() {
    return OptionalLong.of(FIRST_ADDRESS + start);
  }

  @Override
  public DeviceMemory slice(long offset, long length) {
    synchronized (machine) {
      Objects.checkFromIndexSize(offset, length, byteSize);
      Capabilities can = device.capabilities();
      machine.verdict.require(
          can.subAllocation() && offset % can.alignment() == 0 && !closed && !root.closed,
          "A slice that the device cannot make");
      machine.enter(Site.SLICE);
      return device.opened(new SimulatedMemory(this, offset, length));
    }
  }

  /** Gives back what an allocation holds. */
  void release() {
    device.credit(device.roundedSize(byteSize));
  }

  @Override
  public void close() {
    synchronized (machine) {
      if (!closed) {
        closed = true;
        device.open.remove(this);
        if (equals(root)) {
          uses.use(null, Rows.of(0, byteSize), true, "Freeing");
          release();
        }
        machine.faults.failAfterwards(equals(root) ? Site.FREE : Site.CLOSE_VIEW);
      }
    }
  }

  /** Memory that the host can address too. */
  static final class Unified extends SimulatedMemory implements UnifiedMemory {
    Unified(SimulatedDevice device, long byteSize) {
      super(device, byteSize, byteSize);
      pages[0] = junk(byteSize);
    }

    @Override
    public MemorySegment hostSegment() {
      synchronized (machine) {
        uses.use(null, Rows.of(0, byteSize()), true, "The host");
        return MemorySegment.ofArray(pages[0]);
      }
    }
  }

  /** Memory without an address. */
  static final class Page implements VirtualMemory.Granule {
    private final SimulatedDevice device;
    private final byte[] bytes;
    private boolean mapped;

    Page(SimulatedDevice device) {
      this.device = device;
      bytes = junk(device.granuleBytes());
    }

    @Override
    public void close() {
      synchronized (device.machine) {
        device.machine.verdict.require(!mapped, "A granule is freed while it is mapped");
        if (device.open.remove(this)) {
          device.credit(bytes.length);
          device.machine.faults.failAfterwards(Site.FREE_GRANULE);
        }
      }
    }
  }

  /** Addresses without memory. */
  static final class Range extends SimulatedMemory implements VirtualMemory.AddressRange {
    private final Map<Long, Page> mapped = new HashMap<>();

    Range(SimulatedDevice device, long byteSize) {
      super(device, byteSize, device.granuleBytes());
    }

    @Override
    public void map(long offset, VirtualMemory.Granule granule) {
      Page page = (Page) granule;
      synchronized (machine) {
        device.enterAllocation(Site.MAP, Site.MAP_REFUSED);
        machine.verdict.require(
            offset % pageBytes == 0
                && !page.mapped
                && device.open.contains(page)
                && !mapped.containsKey(offset),
            "A granule cannot be mapped there");
        mapped.put(offset, page);
        page.mapped = true;
        pages[(int) (offset / pageBytes)] = page.bytes;
      }
    }

    @Override
    public void unmap(long offset) {
      synchronized (machine) {
        machine.enter(Site.UNMAP);
        uses.use(null, Rows.of(offset, pageBytes), true, "Unmapping");
        mapped.remove(offset).mapped = false;
        pages[(int) (offset / pageBytes)] = null;
      }
    }

    @Override
    void release() {
      mapped.values().forEach(page -> page.mapped = false);
    }
  }
}
