package dev.headroom.it.simulation;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.Allocator;
import dev.headroom.api.Capabilities;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceInfo;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.PinnedMemory;
import dev.headroom.api.StridedCopy;
import dev.headroom.api.Transfer;
import dev.headroom.api.UnifiedAllocator;
import dev.headroom.api.UnifiedMemory;
import dev.headroom.api.VirtualMemory;
import dev.headroom.it.simulation.Faults.Site;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;

/** A device of the {@link Machine}, which holds the runtime to its budgets and the SPI's rules. */
final class SimulatedDevice implements Device, Allocator, Transfer, VirtualMemory {
  /** How far devices can deal with each other. */
  enum Peers {
    STRANGERS,
    EVENTS,
    DIRECT
  }

  /**
   * What a device can do.
   *
   * @param granuleBytes 0 without virtual memory
   * @param capacityBytes beyond which it refuses, whatever the budget
   * @param pinnedSkew how far pinned memory lies from the start of a page
   */
  record Traits(
      boolean splits,
      long alignment,
      long rounding,
      long largestBytes,
      long granuleBytes,
      long capacityBytes,
      long pinnedSkew,
      Peers peers) {}

  /** What it holds at one moment. Equal only if nothing was allocated or freed in between. */
  record Held(long deviceBytes, long pinnedBytes, long changes) {}

  final Machine machine;
  final Traits traits;

  /** Whatever has been made and not closed. */
  final Set<AutoCloseable> open = new HashSet<>();

  volatile long deviceBudget = Long.MAX_VALUE;
  volatile long hostBudget = Long.MAX_VALUE;

  /** Beyond this it refuses to pin, as a driver does at the system's limit. */
  volatile long pinnableBytes = Long.MAX_VALUE;

  /** Lets a test hold a caller between getting memory and using it. */
  volatile Runnable beforeFill = () -> {};

  private final int index;
  private final Capabilities capabilities;
  private volatile Held held = new Held(0, 0, 0);

  SimulatedDevice(Machine machine, int index, Traits traits) {
    this.machine = machine;
    this.index = index;
    this.traits = traits;
    capabilities =
        Capabilities.builder()
            .subAllocation(traits.splits)
            .alignment(traits.alignment)
            .largestBufferBytes(traits.largestBytes)
            .build();
  }

  Held held() {
    return held;
  }

  <T extends AutoCloseable> T opened(T made) {
    open.add(made);
    return made;
  }

  SimulatedStream own(DeviceStream stream) {
    machine.verdict.require(equals(stream.device()), "A stream of another device");
    SimulatedStream own = (SimulatedStream) stream;
    own.requireOpen();
    return own;
  }

  void enterAllocation(Site failure, Site refusal) {
    machine.enter(failure);
    if (machine.faults.strikes(refusal)) {
      throw new AllocationRefusedException(Faults.message(refusal));
    }
  }

  private void charge(long bytes) {
    machine.verdict.requireAtMost(held.deviceBytes + bytes, deviceBudget, "Device memory");
    if (held.deviceBytes + bytes > traits.capacityBytes
        || bytes > roundedSize(traits.largestBytes)) {
      throw new AllocationRefusedException("the simulated device is full");
    }
    credit(-bytes);
  }

  void credit(long bytes) {
    held = new Held(held.deviceBytes - bytes, held.pinnedBytes, held.changes + 1);
  }

  private void countPinned(long bytes) {
    held = new Held(held.deviceBytes, held.pinnedBytes + bytes, held.changes + 1);
    machine.verdict.requireAtMost(held.pinnedBytes, hostBudget, "Pinned memory");
  }

  @Override
  public DeviceMemory allocate(long byteSize) {
    synchronized (machine) {
      // Allocating nothing asks nothing of a driver.
      if (byteSize > 0) {
        enterAllocation(Site.ALLOCATE, Site.ALLOCATE_REFUSED);
      }
      machine.verdict.requireAtMost(byteSize, traits.largestBytes, "An allocation");
      charge(roundedSize(byteSize));
      SimulatedMemory memory = new SimulatedMemory(this, byteSize, byteSize);
      memory.pages[0] = SimulatedMemory.junk(byteSize);
      return opened(memory);
    }
  }

  @Override
  public PinnedMemory allocatePinned(long byteSize) {
    synchronized (machine) {
      enterAllocation(Site.PIN, Site.PIN_REFUSED);
      machine.verdict.requireAtMost(byteSize, traits.largestBytes, "A pinned allocation");
      if (held.pinnedBytes + byteSize > pinnableBytes) {
        throw new AllocationRefusedException("the simulated driver pins no more");
      }
      return opened(new Pinned(byteSize));
    }
  }

  private final class Pinned implements PinnedMemory {
    private final Arena arena = Arena.ofShared();
    private final MemorySegment segment;

    Pinned(long byteSize) {
      segment =
          arena
              .allocate(byteSize + traits.pinnedSkew, 4096)
              .asSlice(traits.pinnedSkew)
              .fill(SimulatedMemory.JUNK);
      machine.addPinned(segment);
      countPinned(byteSize);
    }

    @Override
    public MemorySegment segment() {
      return segment;
    }

    @Override
    public void close() {
      synchronized (machine) {
        if (open.remove(this)) {
          machine.removePinned(segment);
          countPinned(-segment.byteSize());
          arena.close();
          machine.faults.failAfterwards(Site.FREE_PINNED);
        }
      }
    }
  }

  @Override
  public Optional<UnifiedAllocator> unifiedAllocator() {
    return Optional.of(
        new UnifiedAllocator() {
          @Override
          public UnifiedMemory allocate(long byteSize) {
            synchronized (machine) {
              enterAllocation(Site.UNIFIED, Site.UNIFIED_REFUSED);
              charge(roundedSize(byteSize));
              return opened(new SimulatedMemory.Unified(SimulatedDevice.this, byteSize));
            }
          }

          @Override
          public long roundedSize(long byteSize) {
            return SimulatedDevice.this.roundedSize(byteSize);
          }
        });
  }

  @Override
  public Optional<VirtualMemory> virtualMemory() {
    return traits.granuleBytes == 0 ? Optional.empty() : Optional.of(this);
  }

  @Override
  public boolean canAddressPinnedMemory() {
    return true;
  }

  @Override
  public long granuleBytes() {
    return traits.granuleBytes;
  }

  @Override
  public AddressRange reserve(long byteSize) {
    synchronized (machine) {
      enterAllocation(Site.RESERVE, Site.RESERVE_REFUSED);
      return opened(new SimulatedMemory.Range(this, byteSize));
    }
  }

  @Override
  public Granule allocateGranule() {
    synchronized (machine) {
      enterAllocation(Site.GRANULE, Site.GRANULE_REFUSED);
      charge(traits.granuleBytes);
      return opened(new SimulatedMemory.Page(this));
    }
  }

  @Override
  public void upload(DeviceStream stream, MemorySegment source, DeviceMemory target, long offset) {
    SimulatedMemory memory = (SimulatedMemory) target;
    synchronized (machine) {
      machine.enter(Site.UPLOAD);
      SimulatedStream on = own(stream);
      memory.use(on, offset, source.byteSize(), true, "An upload");
      machine.useHost(on.queue, source, false, "An upload");
      machine.enqueue(on.queue, () -> memory.write(offset, source, 0, source.byteSize()));
    }
  }

  @Override
  public void download(
      DeviceStream stream, DeviceMemory source, long offset, MemorySegment target) {
    SimulatedMemory memory = (SimulatedMemory) source;
    synchronized (machine) {
      machine.enter(Site.DOWNLOAD);
      SimulatedStream on = own(stream);
      memory.use(on, offset, target.byteSize(), false, "A download");
      machine.useHost(on.queue, target, true, "A download");
      machine.enqueue(on.queue, () -> memory.read(offset, target, 0, target.byteSize()));
    }
  }

  @Override
  public void copy(
      DeviceStream stream,
      DeviceMemory source,
      long sourceOffset,
      DeviceMemory target,
      long targetOffset,
      long byteSize) {
    SimulatedMemory from = (SimulatedMemory) source;
    SimulatedMemory to = (SimulatedMemory) target;
    synchronized (machine) {
      machine.enter(Site.COPY);
      SimulatedStream on = own(stream);
      machine.verdict.require(
          traits.peers == Peers.DIRECT || (equals(from.device) && equals(to.device)),
          "A copy between devices without peer access");
      machine.verdict.require(
          !from.overlaps(sourceOffset, to, targetOffset, byteSize), "A copy's ranges overlap");
      from.use(on, sourceOffset, byteSize, false, "A copy");
      to.use(on, targetOffset, byteSize, true, "A copy");
      machine.enqueue(on.queue, () -> from.copyTo(sourceOffset, to, targetOffset, byteSize));
    }
  }

  @Override
  public void uploadStrided(
      DeviceStream stream, MemorySegment source, DeviceMemory target, StridedCopy rows) {
    SimulatedMemory memory = (SimulatedMemory) target;
    synchronized (machine) {
      machine.enter(Site.UPLOAD);
      SimulatedStream on = own(stream);
      long length = rows.rowBytes();
      memory.use(on, Rows.of(rows, rows.target()), true, "A strided upload");
      machine.useHost(on.queue, source, Rows.of(rows, rows.source()), false, "A strided upload");
      machine.enqueue(
          on.queue, () -> rows.forEachRow((from, to) -> memory.write(to, source, from, length)));
    }
  }

  @Override
  public void downloadStrided(
      DeviceStream stream, DeviceMemory source, MemorySegment target, StridedCopy rows) {
    SimulatedMemory memory = (SimulatedMemory) source;
    synchronized (machine) {
      machine.enter(Site.DOWNLOAD);
      SimulatedStream on = own(stream);
      long length = rows.rowBytes();
      memory.use(on, Rows.of(rows, rows.source()), false, "A strided download");
      machine.useHost(on.queue, target, Rows.of(rows, rows.target()), true, "A strided download");
      machine.enqueue(
          on.queue, () -> rows.forEachRow((from, to) -> memory.read(from, target, to, length)));
    }
  }

  @Override
  public void copyStrided(
      DeviceStream stream, DeviceMemory source, DeviceMemory target, StridedCopy rows) {
    SimulatedMemory read = (SimulatedMemory) source;
    SimulatedMemory written = (SimulatedMemory) target;
    synchronized (machine) {
      machine.enter(Site.COPY);
      SimulatedStream on = own(stream);
      long length = rows.rowBytes();
      read.use(on, Rows.of(rows, rows.source()), false, "A strided copy");
      written.use(on, Rows.of(rows, rows.target()), true, "A strided copy");
      machine.enqueue(
          on.queue, () -> rows.forEachRow((from, to) -> read.copyTo(from, written, to, length)));
    }
  }

  @Override
  public void fill(
      DeviceStream stream, DeviceMemory target, long offset, long byteSize, byte value) {
    SimulatedMemory memory = (SimulatedMemory) target;
    beforeFill.run();
    synchronized (machine) {
      machine.enter(Site.FILL);
      SimulatedStream on = own(stream);
      memory.use(on, offset, byteSize, true, "A fill");
      machine.enqueue(on.queue, () -> memory.fill(offset, byteSize, value));
    }
  }

  @Override
  public boolean canReach(Device peer) {
    return traits.peers == Peers.DIRECT;
  }

  @Override
  public boolean canWaitFor(Device peer) {
    return traits.peers != Peers.STRANGERS;
  }

  @Override
  public SimulatedStream newStream() {
    synchronized (machine) {
      machine.enter(Site.NEW_STREAM);
      return opened(new SimulatedStream(this));
    }
  }

  @Override
  public DeviceEvent newEvent() {
    synchronized (machine) {
      machine.enter(Site.NEW_EVENT);
      return opened(new SimulatedStream.Event(this));
    }
  }

  @Override
  public long roundedSize(long byteSize) {
    return Math.ceilDiv(byteSize, traits.rounding) * traits.rounding;
  }

  @Override
  public Capabilities capabilities() {
    return capabilities;
  }

  @Override
  public DeviceInfo info() {
    return new DeviceInfo("simulated", index, "simulated", DeviceInfo.Kind.OTHER, 1L << 30);
  }

  @Override
  public Allocator allocator() {
    return this;
  }

  @Override
  public Transfer transfer() {
    return this;
  }

  /** The runtime only borrows it, and so must have closed all that it made. */
  @Override
  public void close() {
    synchronized (machine) {
      if (!open.isEmpty()) {
        machine.verdict.fail("Left open on the device: " + open, null);
      }
    }
  }
}
