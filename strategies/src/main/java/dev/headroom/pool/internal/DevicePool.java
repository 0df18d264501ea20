package dev.headroom.pool.internal;

import dev.headroom.api.Allocator;
import dev.headroom.api.Budget;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.Tier;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.order.Timelines;
import dev.headroom.pool.Placement;
import dev.headroom.pool.Pool;
import dev.headroom.pool.PoolStatistics;
import dev.headroom.pool.PressureListener;
import dev.headroom.space.Ledger;
import dev.headroom.telemetry.internal.Disposal;
import dev.headroom.telemetry.internal.Recorder;
import dev.headroom.telemetry.internal.Subject;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * All of one device's memory, under a hard budget.
 *
 * <p>Memory comes in {@link Segment}s, which are chains of {@link Span}s. Each stream's buffers
 * have a {@link Lane} with its own lock and free index, and {@link Account} allocates and frees
 * there with nothing shared. What is {@linkplain Lending lent} to the store lies in one more lane,
 * the commons. Anything else takes every lock ({@link Lanes}) on the {@link SlowPath}, which asks
 * the {@link Placer}.
 *
 * <p>The lock order is the store's, the pool's, the lanes', and then a {@link Timeline}'s.
 */
public final class DevicePool implements Pool {

  public final Shortages shortages;

  public final Lending lending;
  final Device device;
  final Tap tap;
  final Supply supply;
  final long setAsideBytes;
  final Sizes sizes;
  final Lanes lanes;

  /** Whether new memory is virtual. It follows the budget, under every lock. */
  boolean virtual;

  final SlowPath slowPath;
  final Watcher watcher;
  final UnifiedAllocations unified;

  private final MemorySource source;
  private final Timelines timelines;
  private final Placement placement;

  private final Segments segments;
  final Granules granules;
  final IdleMemory idle;
  private final Set<BufferOwner> owners = new LinkedHashSet<>();
  private final Object emptyLock = new Object();
  private @Nullable DeviceMemory empty;
  private volatile Reclaimer reclaimer = Reclaimer.NONE;
  private long scopesOpened;

  /** Whether a second scope has been opened, so that free memory may hold another's data. */
  volatile boolean hasStrangers;

  public DevicePool(Device device, Timelines timelines, long budgetBytes, long setAsideBytes) {
    this(device, timelines, budgetBytes, setAsideBytes, new PoolSettings());
  }

  public DevicePool(
      Device device,
      Timelines timelines,
      long budgetBytes,
      long setAsideBytes,
      PoolSettings settings) {
    this.device = device;
    this.timelines = timelines;
    this.setAsideBytes = setAsideBytes;
    source = MemorySource.choose(device, settings);
    Allocator allocator = source.allocator();
    Recorder recorder = timelines.recorder();
    sizes = new Sizes(allocator, recorder.debugsMemory());
    // All empty blocks share one allocation, which a backend may round up.
    if (sizes.charge(0) > budgetBytes - setAsideBytes) {
      throw Shortages.allSetAside(budgetBytes, setAsideBytes + sizes.charge(0));
    }
    recorder.budgetSet(Tier.DEVICE, budgetBytes);
    tap =
        new Tap(recorder, recorder.debugsMemory() ? new Inspector(device, timelines, sizes) : null);
    placement = sizes.canSplit ? settings.placement : new WholeAllocations();
    lanes = new Lanes(placement);
    supply = new Supply(budgetBytes - setAsideBytes, tap);
    supply.ledger.tryCharge(sizes.charge(0));
    segments = new Segments(allocator, sizes, supply, lanes);
    granules = new Granules(source.virtualMemory(), supply, lanes);
    virtual = granules.followBudget();
    unified = new UnifiedAllocations(supply);
    idle = new IdleMemory(lanes, sizes, supply, segments, granules, unified);
    Placer placer = new Placer(lanes, sizes, supply, segments, granules, idle);
    slowPath = new SlowPath(this, segments, idle, placer);
    lending = new Lending(this);
    shortages = new Shortages(this, idle, owners);
    watcher = new Watcher(this, lanes, idle, settings);
    lanes.activity.setWatcher(watcher.thread);
  }

  /** The device's allocator, bound to a NUMA node if the placement asks. For pinned memory too. */
  public Allocator allocator() {
    return source.allocator();
  }

  public Device device() {
    return device;
  }

  public void setReclaimer(Reclaimer reclaimer) {
    this.reclaimer = reclaimer;
  }

  Reclaimer reclaimer() {
    return reclaimer;
  }

  Timeline timelineOf(DeviceStream stream) {
    return timelines.of(stream);
  }

  /** What stands for any memory of no bytes. */
  public DeviceMemory emptyMemory() {
    synchronized (emptyLock) {
      if (empty == null) {
        requireOpen();
        empty = device.allocator().allocate(0);
      }
      return empty;
    }
  }

  long bufferSize(long byteSize) {
    Sizes.check(byteSize);
    return sizes.canSplit && byteSize > 0
        ? Sizes.roundUp(
            Math.max(byteSize, placement.roundedSize(byteSize)) + 2 * sizes.guard, sizes.unit)
        : byteSize;
  }

  boolean couldEverHold(long size) {
    return size <= sizes.largest && sizes.charge(size) <= supply.ledger.limit();
  }

  /** A budget in which these blocks fit together when nothing else is live. */
  public long sufficientBudget(long[] byteSizes) {
    return Sizes.saturatedSum(setAsideBytes + sizes.charge(0), sizes.charge(sizes.pack(byteSizes)));
  }

  /** The debug mode, if it is on. */
  public @Nullable Inspector inspector() {
    return tap.inspector;
  }

  /** Has the debug mode check everything, and throws what it finds. */
  public void checkMemory() {
    lanes.runWithAll(
        () -> {
          requireOpen();
          tap.checkAll();
        });
  }

  /** The budget, less what is set aside. */
  public long usableBudgetBytes() {
    return supply.ledger.limit();
  }

  /** What buffers occupy, which no eviction can free. */
  public long liveBufferBytes() {
    return lanes.withAll(() -> lanes.buffers().liveBytes);
  }

  /** Creates the owner of a scope's buffers, which charges them to the scope's limit. */
  public BufferOwner newOwner(String scopeName, @Nullable Ledger scopeLimit) {
    return newOwner(tap.recorder.scopeOpened(scopeName), scopeLimit);
  }

  /** The same, for a scope that the recorder knows already. */
  public BufferOwner newOwner(Subject scope, @Nullable Ledger scopeLimit) {
    return lanes.withAll(
        () -> {
          requireOpen();
          BufferOwner owner = new BufferOwner(this, ++scopesOpened, scope, scopeLimit);
          owners.add(owner);
          hasStrangers = scopesOpened > 1;
          return owner;
        });
  }

  void forget(BufferOwner owner) {
    if (owners.remove(owner)) {
      tap.recorder.scopeClosed(owner.subject);
    }
  }

  /** As in {@link #statistics()}, but this and the next two walk no blocks and stop no stream. */
  public long budgetBytes() {
    return supply.ledger.limit() + setAsideBytes;
  }

  public long reservedBytes() {
    return lanes.read(supply.ledger::held);
  }

  public long peakReservedBytes() {
    return lanes.read(() -> supply.peakReservedBytes);
  }

  @Override
  public void setBudget(Budget budget) {
    new Resizer(this, granules, idle).setBudget(budget.bytesOutOf(device.info().totalBytes()));
  }

  static boolean waitFor(Fence fence) {
    fence.stall();
    return true;
  }

  @Override
  public PoolStatistics statistics() {
    return lanes.withAll(() -> new PoolFigures(lanes, supply, lending, budgetBytes()));
  }

  /** Needs every lock. */
  long availableBytes() {
    return supply.ledger.limit() - lanes.liveBytes();
  }

  @Override
  public double pressure() {
    return lanes.withAll(() -> (double) lanes.liveBytes() / Math.max(1, supply.ledger.limit()));
  }

  @Override
  public void addPressureListener(PressureListener listener) {
    watcher.listeners.add(Objects.requireNonNull(listener));
  }

  @Override
  public void removePressureListener(PressureListener listener) {
    watcher.listeners.remove(Objects.requireNonNull(listener));
  }

  @Override
  public long trim(ByteSize reserved) {
    if (reservedBytes() > reserved.bytes()) {
      reclaimer.returnIdle();
    }
    return idle.trim(reserved.bytes());
  }

  @Override
  public long collectIdle(Duration age) {
    long nanos = PoolSettings.nanos(age);
    lending.recallIfIdleFor(nanos);
    return idle.collect(nanos);
  }

  @Override
  public Optional<String> whyNotNumaBound() {
    return Optional.ofNullable(source.numaProblem());
  }

  @Override
  public Optional<String> whyNoVirtualMemory() {
    return granules.isInUse() ? Optional.empty() : Optional.of(source.virtualMemoryProblem());
  }

  void requireOpen() {
    if (supply.closed) {
      throw new IllegalStateException("The runtime is closed");
    }
  }

  /** Frees everything. No stream may still use the memory. Closing twice does nothing. */
  public void close() {
    lanes.runWithAll(
        () -> {
          if (supply.closed) {
            return;
          }
          List.copyOf(owners).forEach(BufferOwner::close);
          supply.closed = true;
          watcher.stop();
          tap.close();
          unified.close();
          segments.close();
          granules.close();
          synchronized (emptyLock) {
            Disposal.close(empty);
          }
          supply.ledger.credit(sizes.charge(0));
        });
    watcher.awaitEnd();
  }
}
