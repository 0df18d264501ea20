package dev.headroom.pool.internal;

import dev.headroom.api.Buffer;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.UnifiedAllocator;
import dev.headroom.api.UnifiedMemory;
import dev.headroom.order.Timeline;
import dev.headroom.pool.AllocationStatistics;
import dev.headroom.pool.UnifiedBuffer;
import dev.headroom.space.Ledger;
import dev.headroom.telemetry.Holding;
import dev.headroom.telemetry.internal.Efforts;
import dev.headroom.telemetry.internal.Leaks;
import dev.headroom.telemetry.internal.Subject;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One scope's buffers. Any thread may use it; the scope or the pool closes it. */
public final class BufferOwner implements AutoCloseable {
  final DevicePool pool;

  /** No other scope of the pool ever has it. */
  final long number;

  final String name;
  final Subject subject;
  final Zeroing zeroing;
  private final @Nullable Ledger limit;

  /** Changed under every lock, like the rest, and read with none. */
  private final Accounts accounts = new Accounts();

  private final Set<ExtraHandle> extras = new HashSet<>();
  private final Set<UnifiedHandle> unifiedBuffers = new HashSet<>();
  private final Tallies tallies = new Tallies();
  private final Tally unified = tallies.newPart();
  private boolean closed;

  BufferOwner(DevicePool pool, long number, Subject subject, @Nullable Ledger limit) {
    this.number = number;
    this.pool = pool;
    this.subject = subject;
    name = subject.scope();
    this.limit = limit;
    zeroing = new Zeroing(pool, name);
  }

  /** Allocates a buffer, evicting tensors if need be. The caller holds no lock of the store's. */
  public Buffer allocate(long byteSize, DeviceStream stream, boolean zeroed) {
    return allocatePadded(byteSize, 0, stream, zeroed);
  }

  /** The same, at an address that is a multiple of a power of two. */
  public Buffer allocate(long byteSize, long alignment, DeviceStream stream, boolean zeroed) {
    return allocatePadded(byteSize, pool.sizes.paddingFor(alignment), stream, zeroed);
  }

  private Buffer allocatePadded(long byteSize, long padding, DeviceStream stream, boolean zeroed) {
    long size = pool.bufferSize(byteSize);
    if (size == 0) {
      pool.timelineOf(stream);
      return pool.lanes.withAll(() -> newHandle(null));
    }
    charge(size);
    PooledBuffer buffer = null;
    try {
      Account account = knownAccount(stream);
      if (account != null && padding == 0) {
        buffer = account.tryAllocate(byteSize, size);
      }
      if (buffer == null) {
        buffer = allocateSlowly(byteSize, size, padding, stream);
      }
    } finally {
      if (buffer == null) {
        credit(size);
      }
    }
    // The debug mode has poisoned it already.
    if (pool.hasStrangers && !Territory.covers(buffer.span, number) && pool.inspector() == null) {
      zeroing.annex(buffer, stream);
    } else if (zeroed) {
      zeroing.fill(buffer, stream);
    }
    return buffer;
  }

  private @Nullable Account knownAccount(DeviceStream stream) {
    return stream.isClosed() ? null : accounts.of(stream);
  }

  private PooledBuffer allocateSlowly(long byteSize, long size, long padding, DeviceStream stream) {
    Timeline user = pool.timelineOf(stream);
    long needed = Math.min(size + padding - 2 * pool.sizes.guard, Sizes.LARGEST_REQUEST);
    return orRefuse("a buffer", needed, () -> tryEverything(byteSize, size, padding, user));
  }

  private @Nullable PooledBuffer tryEverything(
      long byteSize, long size, long padding, Timeline user) {
    if (!pool.couldEverHold(size + padding)) {
      return null;
    }
    pool.lending.beforeBuffer(size + padding);
    PooledBuffer buffer =
        pool.reclaimer().hasWaiters() ? null : attempt(byteSize, size, padding, user, true);
    if (buffer != null) {
      return buffer;
    }
    // Only the first attempt in line is choosy, or it would evict more and more.
    AtomicBoolean isFirst = new AtomicBoolean(pool.lending.keepsApart(size + padding));
    return pool.reclaimer()
        .retry(
            size + padding, () -> attempt(byteSize, size, padding, user, isFirst.getAndSet(false)));
  }

  private <T> T orRefuse(String kind, long needed, Supplier<@Nullable T> tries) {
    Efforts.Tally before = efforts().soFar();
    try {
      for (boolean hasLookedAgain = false; ; hasLookedAgain = true) {
        T buffer = tries.get();
        if (buffer != null) {
          return buffer;
        }
        OutOfBudgetException refusal =
            pool.shortages.onDevice("%s in scope '%s'".formatted(kind, name), new long[] {needed});
        if (hasLookedAgain || !Shortages.isOutdated(refusal)) {
          throw refusal;
        }
      }
    } catch (OutOfBudgetException e) {
      throw efforts().refusal(e, before);
    }
  }

  private Efforts efforts() {
    return pool.tap.recorder.efforts;
  }

  private @Nullable PooledBuffer attempt(
      long byteSize, long size, long padding, Timeline user, boolean isFirst) {
    return pool.slowPath.attempt(
        () -> {
          Request request = pool.slowPath.request(accountOf(user).lane, user, size + padding);
          request.keepsToItsZone = isFirst && pool.lending.keepsApart(request.size);
          return request;
        },
        true,
        (padded, request) -> {
          Account account = accountOf(user);
          long guard = pool.sizes.guard;
          long offset =
              padding == 0
                  ? padded.offset
                  : padded.segment.align(padded.offset + guard, padding + pool.sizes.unit) - guard;
          PooledBuffer buffer = account.issue(account.lane.narrow(padded, offset, size), byteSize);
          Leaks leaks = pool.tap.recorder.leaks;
          if (Maker.originOf(buffer.span) == null) {
            // A second chance for those that set a new peak or need new memory.
            Maker.note(buffer, leaks, leaks.sample());
          }
          if (request.missed) {
            account.tally.missed();
          }
          tallies.settle();
          return buffer;
        });
  }

  /** Allocates unified memory, evicting tensors if need be. */
  public UnifiedBuffer allocateUnified(long byteSize, DeviceStream stream) {
    UnifiedBuffer buffer = fetchUnified(byteSize, stream);
    // The driver may hand out what this pool has given back.
    return pool.hasStrangers ? zeroing.fill(buffer, stream) : buffer;
  }

  private UnifiedBuffer fetchUnified(long byteSize, DeviceStream stream) {
    Sizes.check(byteSize);
    Timeline user = pool.timelineOf(stream);
    UnifiedAllocator from =
        pool.allocator()
            .unifiedAllocator()
            .orElseThrow(
                () ->
                    new UnsupportedOperationException(
                        "%s has no unified memory; use a plain buffer, and copy"
                            .formatted(pool.device.info().name())));
    long size = from.roundedSize(byteSize);
    Supplier<@Nullable UnifiedHandle> attempt =
        () -> pool.lanes.<@Nullable UnifiedHandle>withAll(() -> tryUnified(from, byteSize, user));
    charge(size);
    UnifiedHandle buffer = null;
    try {
      buffer = orRefuse("a unified buffer", size, () -> tryEverything(size, attempt));
      return buffer;
    } finally {
      if (buffer == null) {
        credit(size);
      }
    }
  }

  private @Nullable UnifiedHandle tryEverything(
      long size, Supplier<@Nullable UnifiedHandle> attempt) {
    if (!pool.couldEverHold(size)) {
      return null;
    }
    UnifiedHandle buffer = attempt.get();
    return buffer != null ? buffer : pool.reclaimer().retry(size, attempt);
  }

  private @Nullable UnifiedHandle tryUnified(UnifiedAllocator from, long byteSize, Timeline user) {
    requireOpen();
    long size = from.roundedSize(byteSize);
    UnifiedMemory memory = pool.slowPath.tryFetchUnified(from, byteSize, size);
    if (memory == null) {
      return null;
    }
    if (size > 0) {
      for (Tally tally : List.of(unified, pool.lanes.unified)) {
        tally.allocated(size);
        tally.missed();
      }
      pool.lanes.activity.note();
      pool.lanes.settlePeak();
      tallies.settle();
    }
    UnifiedHandle buffer = new UnifiedHandle(this, memory, size, user);
    unifiedBuffers.add(buffer);
    return buffer;
  }

  /** Needs every lock. */
  void forget(UnifiedHandle buffer, long size) {
    unifiedBuffers.remove(buffer);
    if (size > 0) {
      unified.freed(size);
      pool.lanes.unified.freed(size);
      pool.lanes.activity.note();
      credit(size);
    }
  }

  private Account accountOf(Timeline user) {
    requireOpen();
    Lane lane = pool.lanes.of(user);
    Account account = accounts.of(user.stream());
    if (account == null) {
      account = new Account(this, pool, lane, user, tallies.newPart());
      accounts.add(account);
      lane.accounts.add(account);
    }
    return account;
  }

  /** Needs every lock. */
  void forget(Account spent) {
    spent.close();
    accounts.remove(spent);
    tallies.retire(spent.tally);
  }

  private void charge(long size) {
    if (limit != null && !limit.tryCharge(size)) {
      throw efforts()
          .refusal(pool.shortages.inScope(subject.scopeId(), name, limit, "a buffer", size), null);
    }
  }

  void credit(long size) {
    if (limit != null) {
      limit.credit(size);
    }
  }

  /** Returns another handle on a buffer, whose memory stays until every handle is closed. */
  public Buffer share(Buffer buffer) {
    return pool.lanes.withAll(
        () -> {
          PooledBuffer original;
          if (buffer instanceof PooledBuffer first && first.account.owner.pool == pool) {
            first.requireOpen();
            original = first;
          } else if (buffer instanceof ExtraHandle extra && extra.owner.pool == pool) {
            extra.requireOpen();
            original = extra.original;
          } else {
            throw new IllegalArgumentException(
                "The buffer did not come straight from this runtime's pool, so it cannot be shared");
          }
          Buffer handle = newHandle(original);
          if (original != null) {
            BufferUse.of(original.span).references++;
          }
          return handle;
        });
  }

  /** Closes a buffer amid bookkeeping, and leaves the debug mode's findings to a later call. */
  public static void closeDeferringFindings(Buffer buffer) {
    InspectedBuffer.closeDeferringFindings(buffer);
  }

  /** Checks that so many bytes of a buffer can become a tensor of this scope. */
  public Handover handOver(Buffer buffer, long byteSize) {
    if (buffer.byteSize() < byteSize) {
      throw new IllegalArgumentException(
          "A buffer of %d bytes cannot hold a tensor of %d".formatted(buffer.byteSize(), byteSize));
    }
    if (buffer instanceof PooledBuffer pooled && pooled.account.owner == this) {
      pool.lanes.runWithAll(pooled::requireUnshared);
      return new Handover(pool, buffer, pooled);
    }
    if (buffer instanceof ExtraHandle empty && empty.owner == this && empty.original == null) {
      pool.lanes.runWithAll(empty::requireOpen);
      return new Handover(pool, buffer, null);
    }
    throw new IllegalArgumentException(
        "Only a buffer that scope '%s' has allocated itself, and not in a plan or as unified memory, can become its tensor"
            .formatted(name));
  }

  /** A snapshot of the counters of the buffers that it allocated. */
  public AllocationStatistics statistics() {
    return pool.lanes.withAll(
        () -> {
          long room = limit == null ? Long.MAX_VALUE : limit.room();
          Stream<Span> live = accounts.all().stream().flatMap(Account::liveSpans);
          return new Figures(
              total(),
              Figures.sizeClassesOf(live),
              tallies.peakLiveBytes(),
              Math.min(room, pool.availableBytes()));
        });
  }

  private ExtraHandle newHandle(@Nullable PooledBuffer original) {
    requireOpen();
    ExtraHandle handle = new ExtraHandle(this, original);
    extras.add(handle);
    return handle;
  }

  /** Whether every buffer that it has handed out is closed. */
  public boolean isEmpty() {
    return pool.lanes.withAll(
        () -> extras.isEmpty() && unifiedBuffers.isEmpty() && total().activeBlocks() == 0);
  }

  /** Its open handles that hold memory. */
  public List<Holding> holdings() {
    List<Holding> held = new ArrayList<>();
    pool.lanes.runWithAll(
        () -> {
          accounts.all().stream()
              .flatMap(Account::liveSpans)
              .filter(span -> span.isOpen)
              .forEach(span -> held.add(Maker.holding(this, span)));
          extras.stream()
              .filter(extra -> extra.original != null)
              .forEach(extra -> held.add(extra.holding()));
          unifiedBuffers.forEach(buffer -> held.add(buffer.holding()));
        });
    return held;
  }

  void forget(ExtraHandle handle) {
    extras.remove(handle);
  }

  private void requireOpen() {
    if (closed) {
      throw new IllegalStateException("Scope '%s' is closed".formatted(name));
    }
  }

  /** Needs every lock. */
  Tally total() {
    return tallies.total();
  }

  /** Frees the buffers that are left. Later allocations throw, and closing twice does nothing. */
  @Override
  public void close() {
    pool.lanes.runWithAll(
        () -> {
          closed = true;
          List.copyOf(extras).forEach(ExtraHandle::closeOnly);
          List.copyOf(unifiedBuffers).forEach(UnifiedHandle::close);
          accounts.all().forEach(Account::close);
          pool.forget(this);
        });
  }
}
