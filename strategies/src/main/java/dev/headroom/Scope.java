package dev.headroom;

import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.paging.BlockPool;
import dev.headroom.pool.AllocationMode;
import dev.headroom.pool.AllocationStatistics;
import dev.headroom.pool.DeclaredBuffers;
import dev.headroom.pool.Layout;
import dev.headroom.pool.StaticPlan;
import dev.headroom.pool.UnifiedBuffer;
import dev.headroom.store.Region;
import dev.headroom.store.Source;
import dev.headroom.store.Store;
import dev.headroom.store.TensorOptions;
import dev.headroom.store.WritableSource;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Owns buffers and tensors, is the tensors' namespace, and frees what is left when it closes. Any
 * thread may use it. Its creator or the runtime closes it.
 *
 * <p>Creating anything in a closed scope throws {@link IllegalStateException}. A negative size, a
 * stream or buffer of another runtime, or a name that is taken throws {@link
 * IllegalArgumentException}. Passing the scope's limit throws {@link
 * dev.headroom.api.OutOfBudgetException}.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface Scope extends AutoCloseable {
  /** The name that it was given. */
  String name();

  /** The store that moves its tensors. It changes with {@link Headroom#moveTo}. */
  Store store();

  /**
   * Allocates device memory, evicting tensors if need be. Its contents are undefined, but never
   * another scope's: memory that may hold those is zeroed on the stream first.
   *
   * @throws dev.headroom.api.OutOfBudgetException if the device budget cannot hold it
   */
  Buffer buffer(long byteSize, DeviceStream stream);

  /**
   * Allocates a buffer whose address is a multiple of a power of two. Where the backend hides
   * addresses, as OpenCL does, its offset within the backend's allocation is.
   *
   * @throws UnsupportedOperationException if the backend neither aligns so far nor sub-allocates
   * @throws IllegalArgumentException if the alignment is no power of two
   */
  Buffer buffer(long byteSize, long alignment, DeviceStream stream);

  /** Allocates as {@link #buffer(long, DeviceStream)} does, and enqueues filling it with zeros. */
  Buffer zeroedBuffer(long byteSize, DeviceStream stream);

  /**
   * Allocates as {@link #buffer(long, long, DeviceStream)} does, and enqueues filling it with
   * zeros.
   */
  Buffer zeroedBuffer(long byteSize, long alignment, DeviceStream stream);

  /**
   * Allocates unified memory, evicting tensors if need be. Its contents are as a plain buffer's.
   *
   * @throws UnsupportedOperationException if the device has none
   * @throws dev.headroom.api.OutOfBudgetException if the device budget, or the device, cannot hold
   *     all of it
   */
  UnifiedBuffer unifiedBuffer(long byteSize, DeviceStream stream);

  /**
   * Returns another handle on a buffer of this runtime, which this scope owns. The memory is freed
   * when the last handle closes, and until then counts against the scope that allocated it.
   */
  Buffer share(Buffer buffer);

  /** A snapshot of the counters of its buffers. */
  AllocationStatistics statistics();

  /**
   * Takes the memory of a layout from the pool, all or none, and hands out buffers from it.
   *
   * @param stream the one that will use the plan most
   * @throws dev.headroom.api.OutOfBudgetException if the device budget cannot hold it
   * @throws IllegalArgumentException if the layout was solved for another kind of device
   */
  StaticPlan plan(Layout layout, DeviceStream stream);

  /**
   * Creates a plan that serves its first step from the pool and records it. The first {@link
   * StaticPlan#nextStep()} solves the layout, within the time limit, and takes its memory.
   *
   * @param stream the one that will use the plan most
   * @throws IllegalArgumentException if the time limit is negative
   */
  StaticPlan recordPlan(Duration timeLimit, DeviceStream stream);

  /**
   * Declares zeroed buffers of a stream, such as gradients, by their ids and sizes.
   *
   * @throws dev.headroom.api.OutOfBudgetException if the mode is eager and they do not all fit;
   *     none is then held
   */
  <K> DeclaredBuffers<K> declare(Map<K, Long> byteSizes, AllocationMode mode, DeviceStream stream);

  /**
   * Creates a tensor of zeros, which takes no memory until it is used.
   *
   * @throws IllegalArgumentException if the shape, or {@linkplain ElementType#requireWholeRows a
   *     row} of it, splits a block of the type
   */
  Tensor tensor(String name, ElementType type, Shape shape);

  /**
   * Creates a tensor backed by a source, which takes no memory until it is used. The source is read
   * whenever the contents are needed again, so it must stay readable and unchanged; it is never
   * written. For a one-time copy, use {@link Store#copyIn}.
   *
   * @throws IllegalArgumentException if the source has another size, is confined to one thread or
   *     takes an open tensor's changes, or the shape splits a block
   */
  Tensor tensor(String name, ElementType type, Shape shape, Source contents);

  /**
   * Creates a tensor backed by a source that also takes its changes, in place of the spill file.
   * They may be written whenever the host is short of room, and are all there after {@link
   * Store#flush} or closing. It has no codec.
   *
   * @throws IllegalArgumentException if the source has another size, is confined to one thread or
   *     backs an open tensor, the shape splits a block, or this scope creates read-only tensors
   */
  Tensor writableTensor(String name, ElementType type, Shape shape, WritableSource contents);

  /**
   * Turns the first bytes of a buffer into a tensor, with no copy. The buffer is closed, and the
   * rest of it freed. The tensor's leases are ordered after the work enqueued on the buffer so far.
   *
   * @throws IllegalArgumentException if the buffer is too small, has been shared, or did not come
   *     from a {@code buffer} or {@code zeroedBuffer} call of this scope; it then stays open
   * @throws IllegalStateException if the buffer is closed
   */
  Tensor adopt(String name, ElementType type, Shape shape, Buffer contents);

  /**
   * Creates a tensor with no rows, to which leases {@linkplain
   * dev.headroom.store.LeaseRequest#append append} more. It is contiguous for a kernel, and only
   * the rows that exist count against any budget or limit. {@link Store#truncate} drops rows from
   * its end.
   *
   * @param rowShape its shape without the outermost dimension
   * @param mostRows how far it may grow
   * @throws IllegalArgumentException if a row has no bytes or splits a block of the type, or this
   *     scope creates read-only tensors
   */
  Tensor growable(String name, ElementType type, Shape rowShape, long mostRows);

  /**
   * Creates a tensor with the contents that one of any scope of this runtime has now. The two share
   * their bytes on the host and on disk, each part until one of them changes it. It can grow if the
   * original can. It waits like a {@code read} lease, and not for kernels.
   *
   * @throws IllegalArgumentException if the original is a view
   * @throws dev.headroom.api.OutOfBudgetException if the host and the disk cannot hold what the
   *     original has only on the device
   */
  Tensor fork(String name, Tensor original);

  /**
   * Creates a pool of slots for equal blocks, as paged attention needs. The slots are on the device
   * until it closes. Blocks that leave them count against this scope's limit, and have its codec.
   *
   * @throws dev.headroom.api.OutOfBudgetException if the device budget cannot hold the slots, and
   *     beside them one block and eight bytes for each slot
   * @throws IllegalArgumentException if there are no slots, a block has no bytes or splits a block
   *     of the type, or this scope creates read-only tensors
   */
  BlockPool blockPool(String name, ElementType type, Shape blockShape, int slotCount);

  /**
   * Creates an empty region, for a library that keeps raw pointers. What it allocates counts
   * against this scope's limits, and has its codec if that is lossless.
   *
   * @throws UnsupportedOperationException if the runtime has no virtual memory; the message says
   *     why
   * @throws IllegalArgumentException if this scope creates read-only tensors
   */
  Region region(String name);

  /**
   * Gives a tensor of this scope a second name, as for tied weights. The bytes are held and counted
   * once, until every name is closed.
   *
   * @throws IllegalArgumentException if the tensor is a view, or of another scope
   */
  Tensor alias(String name, Tensor tensor);

  /**
   * Returns this same scope, but creating tensors with other options. Closing either closes both.
   *
   * @throws IllegalArgumentException if the codec is unknown, or lossy for tensors that may change
   */
  Scope with(TensorOptions options);

  /**
   * Limits the device memory of this scope's tensors, which from now on evict one another to stay
   * within it. Those beyond it are evicted at once. Buffers do not count; {@link
   * Headroom#newScopeWithTotalLimit} limits all that a scope holds.
   *
   * @throws dev.headroom.api.OutOfBudgetException if leases hold more; the old limit then stays
   */
  void setDeviceLimit(ByteSize limit);

  /** The open tensor with this name. */
  Optional<Tensor> find(String name);

  /** Its open tensors, oldest first. */
  List<Tensor> tensors();

  /**
   * Closes a resource, such as the file behind its tensors, once this scope is done with it.
   *
   * @throws IllegalStateException if the scope is closed; the resource then stays the caller's
   */
  void attach(AutoCloseable resource);

  /**
   * Closes it on behalf of an owner that has gone, such as a plugin that was stopped. New leases
   * are refused at once; those that are still open after the grace period are closed, and logged.
   * Enqueued work finishes safely, but no pointer from such a lease may be used afterwards.
   * Libraries {@linkplain Region#attach attached} to its regions are closed before all that,
   * however long they take.
   *
   * @throws IllegalArgumentException if the grace period is negative
   */
  void abort(Duration grace);

  /**
   * Frees its buffers and tensors. It waits for copies that are under way, but not for kernels.
   * Closing twice does nothing.
   *
   * @throws IllegalStateException if a lease on one of its tensors or block pools is open; nothing
   *     is freed then
   * @throws dev.headroom.api.DataException if a tensor's changes cannot be written to its file, and
   *     nothing is freed then; or once all is freed, if a copy out of a tensor has failed unseen
   */
  @Override
  void close();
}
