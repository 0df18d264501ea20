package dev.headroom.store.internal;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.Tier;
import dev.headroom.store.Region;
import dev.headroom.store.admit.Monitor;
import dev.headroom.store.admit.RegionMemory;
import dev.headroom.store.table.Block;
import dev.headroom.store.table.Body;
import dev.headroom.telemetry.internal.DeferredLog;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A region as the program holds it: it checks arguments, takes the lock, and hands over. */
final class StoredRegion implements Region {
  private static final System.Logger LOG = DeferredLog.of(StoredRegion.class);

  /** What leases claim. */
  final StoredTensor handle;

  final RegionMemory memory;
  private final TensorStore store;

  @GuardedBy("this")
  private final List<AutoCloseable> libraries = new ArrayList<>();

  @GuardedBy("this")
  private @Nullable RegionFunctions functions;

  private final List<Closer> closers = new CopyOnWriteArrayList<>();

  private record Closer(Thread thread, CompletableFuture<Boolean> end) {}

  StoredRegion(StoredTensor handle, RegionMemory memory) {
    this.handle = handle;
    this.memory = memory;
    store = handle.scope.store;
  }

  @Override
  public String name() {
    return handle.name();
  }

  @Override
  public Device device() {
    return store.pool.device();
  }

  @Override
  public long allocate(long byteSize) {
    if (byteSize < 0) {
      throw new IllegalArgumentException("A size cannot be negative: " + byteSize);
    }
    try (var _ = enter()) {
      return memory.allocate(byteSize);
    }
  }

  @Override
  public long allocateOrOverflow(long byteSize) {
    // The library could do nothing about it, so it is left for the next call that can.
    boolean wasInterrupted = Thread.interrupted();
    try (var _ = store.core.monitor.enter()) {
      // As a size_t, a negative size is a huge one.
      return handle.isClosed()
          ? 0
          : memory.allocateOrOverflow(byteSize < 0 ? Long.MAX_VALUE : byteSize);
    } finally {
      if (wasInterrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  @Override
  public void free(long address) {
    try (var _ = store.core.monitor.enter()) {
      if (address != 0 && !handle.isClosed()) {
        memory.free(address);
      }
    }
  }

  @Override
  public void forgetGraphs() {
    try (var _ = enter()) {
      memory.forgetGraphs();
    }
  }

  @Override
  public DeviceMemory memory(long address) {
    try (var _ = enter()) {
      return memory.viewAt(address);
    }
  }

  @Override
  public MemorySegment allocateFunction() {
    return functions().allocate;
  }

  @Override
  public MemorySegment freeFunction() {
    return functions().free;
  }

  private synchronized RegionFunctions functions() {
    handle.requireOpen();
    functions = functions != null ? functions : new RegionFunctions(this);
    return functions;
  }

  @Override
  public long liveBytes() {
    try (var _ = enter()) {
      return memory.liveBytes();
    }
  }

  @Override
  public long overflowBytes() {
    try (var _ = enter()) {
      return memory.overflowBytes();
    }
  }

  @Override
  public Optional<Tier> tier() {
    try (var _ = enter()) {
      return TensorStore.slowestOffDevice(blocks())
          .or(() -> handle.entry().body().frames().stream().findAny().map(_ -> Tier.DEVICE));
    }
  }

  @Override
  public boolean isDiscarded() {
    try (var _ = enter()) {
      return blocks().anyMatch(Block::isDiscarded);
    }
  }

  private Stream<Block> blocks() {
    Body body = handle.entry().body();
    return body.blocksIn(body.whole()).stream();
  }

  @Override
  public boolean evict() {
    return store.evict(handle);
  }

  @Override
  public CompletableFuture<Boolean> spill() {
    return store.spill(handle);
  }

  @Override
  public void setPriority(int priority) {
    store.setPriority(handle, priority);
  }

  @Override
  public void setDiscardable(boolean discardable) {
    store.setDiscardable(handle, discardable);
  }

  @Override
  public synchronized void attach(AutoCloseable library) {
    Objects.requireNonNull(library, "library");
    handle.requireOpen();
    libraries.add(library);
  }

  /** Holds no lock meanwhile, since a library leases and frees. */
  void closeLibraries() {
    Closer closer = new Closer(Thread.currentThread(), new CompletableFuture<>());
    closers.add(closer);
    try {
      for (AutoCloseable library = nextLibrary(); library != null; library = nextLibrary()) {
        closeOrLog(library);
      }
    } finally {
      closers.remove(closer);
      closer.end.complete(true);
    }
  }

  private void closeOrLog(AutoCloseable library) {
    try {
      library.close();
    } catch (Exception e) {
      LOG.log(
          System.Logger.Level.WARNING, "Could not close %s with %s".formatted(library, this), e);
    }
  }

  /** Waits for the libraries that other threads are closing. */
  void awaitLibraries() {
    for (Closer closer : closers) {
      if (closer.thread != Thread.currentThread()) {
        closer.end.join();
      }
    }
  }

  private synchronized @Nullable AutoCloseable nextLibrary() {
    return libraries.isEmpty() ? null : libraries.removeLast();
  }

  @Override
  public void close() {
    try (var _ = store.core.monitor.enter()) {
      handle.scope.requireNoLease(handle);
    }
    closeLibraries();
    handle.close();
  }

  private Monitor enter() {
    Monitor entered = store.core.monitor.enter();
    if (handle.isClosed()) {
      try (entered) {
        handle.requireOpen();
      }
    }
    return entered;
  }

  @Override
  public String toString() {
    return handle.toString();
  }
}
