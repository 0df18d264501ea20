package dev.headroom.backend.cuda;

import dev.headroom.api.VirtualMemory;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntSupplier;

/**
 * Reserved addresses with one driver handle for each granule, since a mapping cannot be undone in
 * part. The driver treats adjacent mappings as one run, so work may span them in a single call.
 *
 * <p>This object's monitor guards every change to its ranges and granules.
 */
final class CudaVirtualMemory implements VirtualMemory {
  private final CudaDevice device;
  private final Context context;
  private final long granuleBytes;
  private final Set<Range> ranges = new HashSet<>();

  /** The indexes of the GPUs that may read and write the mappings. */
  private final Set<Integer> accessors = new TreeSet<>();

  CudaVirtualMemory(CudaDevice device, Context context) {
    this.device = device;
    this.context = context;
    int index = context.gpu().index();
    long[] bytes = new long[1];
    call(
        "cuMemGetAllocationGranularity",
        () -> DirectCalls.cuMemGetAllocationGranularity(bytes, index));
    granuleBytes = bytes[0];
    accessors.add(index);
  }

  @Override
  public long granuleBytes() {
    return granuleBytes;
  }

  @Override
  public AddressRange reserve(long byteSize) {
    if (byteSize <= 0 || byteSize % granuleBytes != 0) {
      throw new IllegalArgumentException(
          "Addresses are reserved in positive multiples of %d bytes, not %d"
              .formatted(granuleBytes, byteSize));
    }
    return device.own(() -> newRange(byteSize));
  }

  @Override
  public Granule allocateGranule() {
    return device.managedRoom().take(granuleBytes, () -> device.own(this::newGranule));
  }

  synchronized void shareWith(Gpu peer) {
    if (!accessors.contains(peer.index())) {
      for (Range range : ranges) {
        range.mapped.keySet().forEach(address -> grant(address, Set.of(peer.index())));
      }
      accessors.add(peer.index());
    }
  }

  private synchronized Range newRange(long byteSize) {
    long[] address = new long[1];
    int status =
        context.slowStatus(
            () -> DirectCalls.cuMemAddressReserve(address, byteSize, granuleBytes),
            () -> DirectCalls.cuMemAddressFree(address[0], byteSize));
    Status.checkSized("cuMemAddressReserve", byteSize, status);
    Range range = new Range(address[0], byteSize);
    ranges.add(range);
    return range;
  }

  private Backing newGranule() {
    long[] handle = new long[1];
    Status.check(
        "cuMemCreate",
        context.slowStatus(
            () -> DirectCalls.cuMemCreate(handle, granuleBytes, context.gpu().index()),
            () -> DirectCalls.cuMemRelease(handle[0])));
    return new Backing(handle[0]);
  }

  /** One call for all, since the driver may wait for the device in each. */
  private void grant(long address, Set<Integer> gpus) {
    call("cuMemSetAccess", () -> DirectCalls.cuMemSetAccess(address, granuleBytes, gpus));
  }

  private void call(String function, IntSupplier call) {
    Status.check(function, context.slowStatus(call));
  }

  /** These do not go with a lost context, and need none, so the call is made even without it. */
  private void release(String function, IntSupplier call) {
    boolean[] made = new boolean[1];
    int status =
        context.slowStatus(
            () -> {
              made[0] = true;
              return call.getAsInt();
            });
    Status.checkRelease(function, made[0] ? status : call.getAsInt());
  }

  private final class Backing implements Granule, Resource {
    private final long handle;
    private boolean isMapped;
    private boolean closed;

    Backing(long handle) {
      this.handle = handle;
    }

    CudaDevice owner() {
      return device;
    }

    @Override
    public void close() {
      synchronized (CudaVirtualMemory.this) {
        if (isMapped) {
          throw new IllegalStateException("The granule is mapped; unmap it before closing it");
        }
        if (closed) {
          return;
        }
        closed = true;
        try {
          release("cuMemRelease", () -> DirectCalls.cuMemRelease(handle));
          device.managedRoom().giveBack(granuleBytes);
        } finally {
          device.forget(this);
        }
      }
    }
  }

  final class Range extends CudaMemory implements AddressRange, Resource {
    private final long base;

    /** By address. Transfers read it without the monitor. */
    private final Map<Long, Backing> mapped = new ConcurrentHashMap<>();

    private Range(long base, long byteSize) {
      super(CudaVirtualMemory.this.device, base, byteSize);
      this.base = base;
    }

    @Override
    public void map(long offset, Granule granule) {
      Backing backing = Handles.cast(Backing.class, granule);
      device().checkOwns(backing.owner(), "granule");
      synchronized (CudaVirtualMemory.this) {
        long address = granuleAt(offset);
        if (backing.closed || backing.isMapped) {
          throw new IllegalStateException(
              backing.closed ? "The granule is closed" : "The granule is already mapped");
        }
        if (mapped.containsKey(address)) {
          throw new IllegalStateException("Offset %d is already mapped".formatted(offset));
        }
        IntSupplier undo = () -> DirectCalls.cuMemUnmap(address, granuleBytes);
        Status.check(
            "cuMemMap",
            context.slowStatus(
                () -> DirectCalls.cuMemMap(address, granuleBytes, backing.handle), undo));
        try {
          grant(address, accessors);
        } catch (RuntimeException e) {
          release("cuMemUnmap", undo);
          throw e;
        }
        backing.isMapped = true;
        mapped.put(address, backing);
      }
    }

    @Override
    public void unmap(long offset) {
      synchronized (CudaVirtualMemory.this) {
        long address = granuleAt(offset);
        Backing backing = mapped.get(address);
        if (backing == null) {
          throw new IllegalStateException("Nothing is mapped at offset " + offset);
        }
        // The books follow this call's status alone, whatever else fails around it.
        release(
            "cuMemUnmap",
            () -> {
              int status = DirectCalls.cuMemUnmap(address, granuleBytes);
              if (Status.isReleased(status)) {
                mapped.remove(address);
                backing.isMapped = false;
              }
              return status;
            });
      }
    }

    @Override
    public void close() {
      synchronized (CudaVirtualMemory.this) {
        if (!markClosed()) {
          return;
        }
        List<Runnable> steps = new ArrayList<>();
        mapped.forEach(
            (address, backing) -> {
              backing.isMapped = false;
              steps.add(
                  () -> release("cuMemUnmap", () -> DirectCalls.cuMemUnmap(address, granuleBytes)));
            });
        mapped.clear();
        ranges.remove(this);
        steps.add(
            () ->
                release("cuMemAddressFree", () -> DirectCalls.cuMemAddressFree(base, byteSize())));
        steps.add(() -> device().forget(this));
        Resource.runAll(steps);
      }
    }

    @Override
    public Turn turn() {
      return Turn.ADDRESSES;
    }

    // Checked here because a fault on the device would cost the whole context.
    @Override
    void checkBacked(long start, long size) {
      for (long at = start & -granuleBytes; size > 0 && at < start + size; at += granuleBytes) {
        if (!mapped.containsKey(at)) {
          throw new IllegalStateException("Nothing is mapped at offset " + (at - base));
        }
      }
    }

    private long granuleAt(long offset) {
      long start = address();
      Objects.checkIndex(offset, byteSize());
      if (offset % granuleBytes != 0) {
        throw new IllegalArgumentException(
            "A granule starts at a multiple of %d, not at %d".formatted(granuleBytes, offset));
      }
      return start + offset;
    }
  }
}
