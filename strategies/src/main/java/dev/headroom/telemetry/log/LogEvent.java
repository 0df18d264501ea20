package dev.headroom.telemetry.log;

import dev.headroom.api.Tier;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * One entry of an event log. Immutable. The kinds and their fields are those of {@link
 * EventLogReader#VERSION}.
 *
 * <p>Scopes, streams, tensors, leases and transfers have ids, which are positive and never reused;
 * {@link #NONE} stands for none. An <em>offset</em> is a place in the pool, whose allocations and
 * address ranges each start at a multiple of 1 GiB. After a {@link Dropped} event, an id or an
 * offset may turn up that no earlier event has introduced.
 */
public sealed interface LogEvent {
  /** The id of nothing. */
  long NONE = 0;

  /**
   * The nanoseconds since the log began. The log is in the order in which things happened, but the
   * times of different threads' events may be slightly out of order.
   */
  long time();

  /** Bytes of a tensor. */
  record Range(long tensor, long start, long byteSize) {}

  /** What a lease does with a tensor. */
  enum Access {
    READ,
    UPDATE,
    WRITE
  }

  /**
   * One tensor's part in a lease.
   *
   * @param hit whether it was on the device or on its way; false if the lease is on the host or
   *     only declared
   */
  record Use(Range range, Access access, boolean hit) {}

  /**
   * The first event.
   *
   * @param epochMillis the wall clock at time 0
   * @param alignment what the sizes of the pool's blocks are multiples of
   * @param timingNanos how often streams are polled for {@link Ran}; 0 if they time themselves
   */
  record Opened(
      long time,
      long epochMillis,
      String backend,
      String device,
      long deviceBytes,
      long setAsideBytes,
      long alignment,
      String eviction,
      String placement,
      long timingNanos)
      implements LogEvent {}

  /** A tier's budget from now on. The device's includes what is set aside. */
  record BudgetSet(long time, Tier tier, long bytes) implements LogEvent {}

  /** What counts against a tier's budget from now on. */
  record Reserved(long time, Tier tier, long bytes) implements LogEvent {}

  /** What a tier holds from now on: the pool's live blocks, or the tensors' bytes as stored. */
  record Used(long time, Tier tier, long bytes) implements LogEvent {}

  /** Whose work a stream runs. */
  enum Role {
    USER,
    UPLOADS,
    DOWNLOADS
  }

  /** The runtime has met a stream. */
  record StreamSeen(long time, long stream, Role role) implements LogEvent {}

  /** A scope was created. */
  record ScopeOpened(long time, long scope, String name) implements LogEvent {}

  /** A scope's tensors must stay within so much of the device from now on. */
  record ScopeLimited(long time, long scope, long deviceBytes) implements LogEvent {}

  /** A scope was closed, after all that it owned. */
  record ScopeClosed(long time, long scope) implements LogEvent {}

  /** Offsets of the pool now have the backend's memory behind them. */
  record Fetched(long time, long offset, long byteSize) implements LogEvent {}

  /** Offsets of the pool have lost their memory, which was freed or will be mapped elsewhere. */
  record Returned(long time, long offset, long byteSize) implements LogEvent {}

  /**
   * The pool has handed out a block, which its offset identifies until it is freed or moved.
   *
   * @param blockBytes its size as the pool rounds it
   * @param range what it holds; for a buffer the tensor is {@link #NONE}, and the size is the one
   *     requested
   */
  record Allocated(long time, long offset, long blockBytes, long stream, long scope, Range range)
      implements LogEvent {}

  /** A block went back to the pool. */
  record Freed(long time, long offset, long blockBytes) implements LogEvent {}

  /** Compaction has moved a block. */
  record Moved(long time, long from, long to, long blockBytes) implements LogEvent {}

  /**
   * A tensor was created. Its aliases and views have the same id.
   *
   * @param type its element type and shape, such as {@code float32 [384, 1536]}
   * @param sourced whether a source backs it, and not zeros
   * @param codec what encodes it off the device, or {@code none}
   */
  record TensorCreated(
      long time,
      long tensor,
      long scope,
      String name,
      String type,
      long byteSize,
      boolean sourced,
      String codec)
      implements LogEvent {}

  /** A tensor's marks from now on. */
  record TensorMarked(
      long time, long tensor, boolean keepResident, int priority, boolean discardable)
      implements LogEvent {}

  /**
   * A tensor now shares the bytes of an equal one, under whose id they move. With {@link #NONE}, it
   * has bytes of its own again, which are not on the device.
   */
  record TensorShared(long time, long tensor, long twin) implements LogEvent {}

  /** A tensor's last name was closed. */
  record TensorClosed(long time, long tensor) implements LogEvent {}

  /** A call of the store's that names tensors. */
  enum Call {
    PREFETCH,
    WRITE_BACK,
    EVICT,
    EVICT_ALL,
    GROUP,
    COPY_IN,
    COPY_OUT,
    SPILL
  }

  /** The program has made a call. What that causes follows. */
  record Requested(long time, Call call, List<Range> ranges) implements LogEvent {
    /** Copies the list. */
    public Requested {
      ranges = List.copyOf(ranges);
    }
  }

  /** The lease at a position, from 0, among so many that a stream is declared to repeat. */
  record Declared(long time, long stream, int position, int count, List<Use> uses)
      implements LogEvent {
    /** Copies the list. */
    public Declared {
      uses = List.copyOf(uses);
    }
  }

  /**
   * A lease was granted: after the evictions that made room for it, and before the prefetches that
   * it sets off.
   *
   * @param stream {@link #NONE} for a lease on the host
   */
  record Leased(long time, long lease, long stream, List<Use> uses) implements LogEvent {
    /** Copies the list. */
    public Leased {
      uses = List.copyOf(uses);
    }
  }

  /** A lease was closed. */
  record Released(long time, long lease) implements LogEvent {}

  /** Bytes were taken off the device or the host to make room, or because the program asked. */
  record Evicted(long time, Tier tier, Range range) implements LogEvent {}

  /** What has become of a prefetch. */
  enum Outcome {
    STARTED,
    USED,
    WASTED
  }

  /** A prefetch got device memory, was found by a lease, or left the device unused. */
  record Prefetched(long time, Range range, Outcome outcome) implements LogEvent {}

  /** Where contents lay that were not on the device. */
  enum Place {
    HOST,
    DISK,
    SOURCE
  }

  /** So many pieces of a tensor were looked for off the device, and found in a place. */
  record Found(long time, long tensor, Place place, int pieces) implements LogEvent {}

  /** The way that bytes go. */
  enum Route {
    UPLOAD,
    DOWNLOAD,
    DISK_WRITE,
    DISK_READ,
    SOURCE_READ
  }

  /**
   * An upload or download was enqueued, or a read or write has ended. The spill file's bytes count
   * as stored, which with a codec is fewer than the tensor's.
   */
  record Transferred(long time, long transfer, Route route, Range range) implements LogEvent {}

  /**
   * When a device lease's work or a transfer really ran, as {@code ready <= start <= end}. It comes
   * after that {@link Leased} or {@link Transferred}, perhaps long after, and not at all if the
   * stream fails.
   *
   * @param work the id of the lease or the transfer
   * @param stream {@link #NONE} for reads and writes
   * @param ready when the lease had been asked for and the stream had finished all earlier work, so
   *     that it was stalled from then until the start; for a transfer, the start
   */
  record Ran(long time, long work, long stream, long ready, long start, long end)
      implements LogEvent {}

  /** What a thread waited for. The first three are the stall times of device, host and disk. */
  enum Cause {
    /** Other threads' leases, which conflicted or held the memory. */
    LEASES,
    /** Room on the host, which spilling or a transfer's end would make. */
    HOST_ROOM,
    /** Reading files and sources, and decoding. */
    LOADING,
    /** Enqueued work on memory that the pool had to give back or remap. */
    DEVICE
  }

  /** A thread was blocked for so long, until this event's time. */
  record Waited(long time, long nanos, Cause cause, long thread) implements LogEvent {}

  /** The program has marked a moment, such as the start of a training step. */
  record Marked(long time, String label) implements LogEvent {}

  /** What went wrong. */
  enum Trouble {
    OUT_OF_BUDGET,
    LEAK,
    CORRUPTION
  }

  /** Something went wrong, as the text tells. */
  record Noticed(long time, Trouble trouble, String text) implements LogEvent {}

  /** So many events are missing here, because the disk did not keep up. */
  record Dropped(long time, long count) implements LogEvent {}

  /** The last event: the runtime's own counters, under the names that {@link Totals} uses. */
  record Closed(long time, Map<String, Long> counters) implements LogEvent {
    /** Copies the map, in its order. */
    public Closed {
      counters = Collections.unmodifiableMap(new LinkedHashMap<>(counters));
    }
  }
}
