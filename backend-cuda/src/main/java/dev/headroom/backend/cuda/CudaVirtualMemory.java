package dev.headroom.backend.cuda;

import dev.headroom.api.VirtualMemory;
import dev.headroom.api.support.Cleanup;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentSkipListMap;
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
  private final boolean canAddressPinnedMemory;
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
    canAddressPinnedMemory = context.gpu().hasUnifiedAddressing();
    accessors.add(index);
  }

  @Override
  public long granuleBytes() {
    return granuleBytes;
  }

  @Override
  public boolean canAddressPinnedMemory() {
    return canAddressPinnedMemory;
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
  public long largestGranuleBytes() {
    return Long.MAX_VALUE & -granuleBytes;
  }

  @Override
  public Granule allocateGranule() {
    return allocateGranule(granuleBytes);
  }

  @Override
  public Granule allocateGranule(long byteSize) {
    if (byteSize <= 0 || byteSize % granuleBytes != 0) {
      throw new IllegalArgumentException(
          "A granule has a positive multiple of %d bytes, not %d"
              .formatted(granuleBytes, byteSize));
    }
    return device.managedRoom().take(byteSize, () -> device.own(() -> newGranule(byteSize)));
  }

  synchronized void shareWith(Gpu peer) {
    if (!accessors.contains(peer.index())) {
      for (Range range : ranges) {
        range.mapped.forEach(
            (address, backing) -> grant(address, backing.size, Set.of(peer.index())));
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

  private Backing newGranule(long byteSize) {
    long[] handle = new long[1];
    Status.check(
        "cuMemCreate",
        context.slowStatus(
            () -> DirectCalls.cuMemCreate(handle, byteSize, context.gpu().index()),
            () -> DirectCalls.cuMemRelease(handle[0])));
    return new Backing(handle[0], byteSize);
  }

  /** One call for all, since the driver may wait for the device in each. */
  private void grant(long address, long byteSize, Set<Integer> gpus) {
    call("cuMemSetAccess", () -> DirectCalls.cuMemSetAccess(address, byteSize, gpus));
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
    private final long size;
    private boolean isMapped;
    private boolean closed;

    Backing(long handle, long size) {
      this.size = size;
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
          device.managedRoom().giveBack(size);
        } finally {
          device.forget(this);
        }
      }
    }
  }

  final class Range extends CudaMemory implements AddressRange, Resource {
    private final long base;

    /** By address. Transfers read it without the monitor. */
    private final NavigableMap<Long, Backing> mapped = new ConcurrentSkipListMap<>();

    private Range(long base, long byteSize) {
      super(CudaVirtualMemory.this.device, base, byteSize);
      this.base = base;
    }

    @Override
    public void map(long offset, Granule granule) {
      mapRun(offset, List.of(granule));
    }

    @Override
    public int mapRun(long offset, List<? extends Granule> granules) {
      List<Backing> run = granules.stream().map(one -> Handles.cast(Backing.class, one)).toList();
      run.forEach(backing -> device().checkOwns(backing.owner(), "granule"));
      synchronized (CudaVirtualMemory.this) {
        long start = granuleAt(offset);
        checkVacant(offset, run);
        long end = start;
        try {
          for (Backing backing : run) {
            mapWithoutAccess(end, backing);
            end += backing.size;
          }
          grant(start, end - start, accessors);
        } catch (RuntimeException e) {
          long done = end - start;
          if (done > 0) {
            release("cuMemUnmap", () -> DirectCalls.cuMemUnmap(start, done));
          }
          throw e;
        }
        long address = start;
        for (Backing backing : run) {
          backing.isMapped = true;
          mapped.put(address, backing);
          address += backing.size;
        }
      }
      return run.size();
    }

    private void checkVacant(long offset, List<Backing> run) {
      Set<Backing> seen = new HashSet<>();
      long size = 0;
      for (Backing backing : run) {
        if (backing.closed || backing.isMapped || !seen.add(backing)) {
          throw new IllegalStateException(
              backing.closed ? "The granule is closed" : "The granule is already mapped");
        }
        size += backing.size;
      }
      Objects.checkFromIndexSize(offset, size, byteSize());
      Map.Entry<Long, Backing> last = mapped.lowerEntry(base + offset + size);
      if (last != null && last.getKey() + last.getValue().size > base + offset) {
        throw new IllegalStateException(
            "Offset %d is already mapped".formatted(Math.max(offset, last.getKey() - base)));
      }
    }

    private void mapWithoutAccess(long address, Backing backing) {
      Status.check(
          "cuMemMap",
          context.slowStatus(
              () -> DirectCalls.cuMemMap(address, backing.size, backing.handle),
              () -> DirectCalls.cuMemUnmap(address, backing.size)));
    }

    @Override
    public void unmap(long offset) {
      unmapRun(offset, 1);
    }

    @Override
    public int unmapRun(long offset, int count) {
      synchronized (CudaVirtualMemory.this) {
        long start = granuleAt(offset);
        long end = start;
        for (int i = 0; i < count; i++) {
          Backing backing = mapped.get(end);
          if (backing == null) {
            throw new IllegalStateException("No granule starts at offset " + (end - base));
          }
          end += backing.size;
        }
        long size = end - start;
        Map<Long, Backing> run = mapped.subMap(start, end);
        // The books follow this call's status alone, whatever else fails around it.
        release(
            "cuMemUnmap",
            () -> {
              int status = DirectCalls.cuMemUnmap(start, size);
              if (Status.isReleased(status)) {
                run.values().forEach(backing -> backing.isMapped = false);
                run.clear();
              }
              return status;
            });
      }
      return count;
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
                  () -> release("cuMemUnmap", () -> DirectCalls.cuMemUnmap(address, backing.size)));
            });
        mapped.clear();
        ranges.remove(this);
        steps.add(
            () ->
                release("cuMemAddressFree", () -> DirectCalls.cuMemAddressFree(base, byteSize())));
        steps.add(() -> device().forget(this));
        Cleanup.runAll(steps);
      }
    }

    @Override
    public Turn turn() {
      return Turn.ADDRESSES;
    }

    // Checked here because a fault on the device would cost the whole context.
    @Override
    void checkBacked(long start, long size) {
      for (long at = start; at < start + size; ) {
        Map.Entry<Long, Backing> under = mapped.floorEntry(at);
        if (under == null || under.getKey() + under.getValue().size <= at) {
          throw new IllegalStateException(
              "Nothing is mapped at offset " + ((at & -granuleBytes) - base));
        }
        at = under.getKey() + under.getValue().size;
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
