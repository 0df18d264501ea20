package dev.headroom.store;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.Tier;
import java.lang.foreign.MemorySegment;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * Device memory from which a library allocates, at addresses that never change. While no lease is
 * open on it, it can be evicted like a tensor, and the next lease brings it back to the same
 * addresses. Only what is allocated moves.
 *
 * {@snippet :
 * Region model = scope.region("encoder");
 * try (Lease lease = store.lease(stream).update(model).acquire()) {
 *   long weights = model.allocate(64 << 20);
 * }
 * }
 *
 * <p>Memory is allocated under a lease, and used only by work on a lease's stream, enqueued while
 * that is open. A library that runs on the calling thread synchronizes the stream first. What is
 * allocated under a {@code read} lease is working memory, which any later lease may change too. All
 * else may change only under {@code update} or {@code write}.
 *
 * <p>Its owner or its scope closes it, and any thread may call it. After that, all but closing and
 * freeing throw {@link IllegalStateException}. Only Headroom implements it.
 */
public interface Region extends AutoCloseable {
  /** What all its addresses are multiples of. */
  int ALIGNMENT = 256;

  /** The name that it was given. */
  String name();

  /** The device that holds it. */
  Device device();

  /**
   * Allocates memory with undefined contents, in which no other scope's data shows, and returns its
   * address. It evicts to make room. On the thread that acquired the lease it also waits for other
   * threads' leases.
   *
   * @throws dev.headroom.api.OutOfBudgetException if the device budget or its scope's limits cannot
   *     hold it
   * @throws IllegalStateException if no lease is open on it
   * @throws IllegalArgumentException if the size is negative
   */
  long allocate(long byteSize);

  /**
   * Allocates for a library that cannot be refused, and never throws. What {@link #allocate} would
   * refuse comes from host memory that the device can address, under the host budget, and stays
   * there until it is freed. Closing the lease then throws the refusal, with a budget that would
   * have held the whole lease. With no lease open, it logs a warning instead.
   *
   * @return 0 if the host has no room either, or the region is closed
   */
  long allocateOrOverflow(long byteSize);

  /**
   * Frees an allocation, which work that is enqueued already may still use. It needs no lease. It
   * does nothing for 0, or once the region is closed.
   *
   * <p>Memory that is freed while the lease's stream {@linkplain
   * dev.headroom.api.DeviceStream#isCapturing captures} a graph stays that graph's, until {@link
   * #forgetGraphs}.
   *
   * @throws IllegalArgumentException if no allocation starts there
   */
  void free(long address);

  /** Frees what was kept for graphs, none of which may be launched again. */
  void forgetGraphs();

  /**
   * An allocation as the backend's interop class and {@link dev.headroom.api.Transfer} take it. It
   * lasts until that is freed, and the caller does not close it.
   *
   * @throws IllegalArgumentException if no allocation on the device starts there
   */
  DeviceMemory memory(long address);

  /**
   * {@link #allocateOrOverflow} as the C function {@code void *(size_t)}. It can be called for as
   * long as this region or the result is reachable. On the module path, {@code dev.headroom} needs
   * native access for it.
   *
   * <p>It may wait, so a virtual thread leaves the call of the library to a platform thread.
   */
  MemorySegment allocateFunction();

  /** {@link #free} as {@code void (void *)}, on the same terms. It logs what that would throw. */
  MemorySegment freeFunction();

  /** The sum of its allocations, each rounded up to {@link #ALIGNMENT} or the device's own. */
  long liveBytes();

  /** The part of those that has overflowed to the host. */
  long overflowBytes();

  /** The slowest tier that leasing it now would read; empty if no tier holds any of it. */
  Optional<Tier> tier();

  /** As {@link Store#evict}. */
  boolean evict();

  /** As {@link Store#spill}. */
  CompletableFuture<Boolean> spill();

  /** As {@link Store#setPriority}. Regions and tensors compete by the same priorities. */
  void setPriority(int priority);

  /**
   * As {@link Store#setDiscardable}. Its allocations outlive their contents, which a {@code write}
   * lease can restore.
   */
  void setDiscardable(boolean discardable);

  /** Whether any of its contents were dropped, and no {@code write} lease has come since. */
  boolean isDiscarded();

  /**
   * Has a library closed just before this region is, by whoever closes that. The library can still
   * take a lease then.
   */
  void attach(AutoCloseable library);

  /**
   * Closes what is attached, and frees its memory on every tier without waiting for kernels.
   * Closing twice does nothing.
   *
   * @throws IllegalStateException if a lease on it is open; it then stays whole
   */
  @Override
  void close();
}
