package dev.headroom;

import dev.headroom.api.ByteSize;
import dev.headroom.api.Device;
import dev.headroom.order.Timelines;
import dev.headroom.paging.internal.PagedPool;
import dev.headroom.pool.internal.DevicePool;
import dev.headroom.pool.internal.Inspector;
import dev.headroom.space.Ledger;
import dev.headroom.store.TensorOptions;
import dev.headroom.store.internal.StoreSettings;
import dev.headroom.store.internal.TensorStore;
import dev.headroom.telemetry.Diagnostics;
import dev.headroom.telemetry.Holding;
import dev.headroom.telemetry.LeakReport;
import dev.headroom.telemetry.internal.DeferredLog;
import dev.headroom.telemetry.internal.Leaks;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/** A pool and a store on one device, and the order in which they close. */
final class OpenRuntime implements Headroom {
  /** Held while it closes, and by both runtimes of a move. Taken before its own monitor. */
  final ReentrantLock lifecycle = new ReentrantLock();

  private final Device device;
  private final boolean ownsDevice;
  private final Timelines timelines;
  private final DevicePool pool;
  private final TensorStore store;
  private final Set<OwnedMemory> scopes = ConcurrentHashMap.newKeySet();
  private final RuntimeDiagnostics diagnostics;
  private @Nullable AutoCloseable bean;
  private boolean closed;

  OpenRuntime(
      Device device,
      boolean ownsDevice,
      Timelines timelines,
      DevicePool pool,
      StoreSettings settings) {
    this.device = device;
    this.ownsDevice = ownsDevice;
    this.timelines = timelines;
    this.pool = pool;
    store = new TensorStore(device, pool, timelines, settings);
    diagnostics = new RuntimeDiagnostics(this, timelines.recorder());
  }

  synchronized void registerBean() {
    bean = RuntimeBean.register(this);
  }

  @Override
  public Diagnostics diagnostics() {
    return diagnostics;
  }

  /** Throws what the debug mode has found, if it is on. */
  void throwFindings() {
    Inspector inspector = pool.inspector();
    if (inspector != null) {
      inspector.throwFindings();
    }
  }

  @Override
  public Device device() {
    return device;
  }

  @Override
  public DevicePool pool() {
    return pool;
  }

  @Override
  public TensorStore store() {
    return store;
  }

  Timelines timelines() {
    return timelines;
  }

  @Override
  public Scope newScope(String name) {
    return addScope(name, null);
  }

  @Override
  public Scope newScopeWithTotalLimit(String name, ByteSize limit) {
    return addScope(name, new Ledger(limit.bytes()));
  }

  private synchronized Scope addScope(String name, @Nullable Ledger limit) {
    Objects.requireNonNull(name, "name");
    OwnedMemory owned = new OwnedMemory(this, name, limit);
    add(owned);
    return new ScopeView(owned, TensorOptions.defaults());
  }

  void add(OwnedMemory owned) {
    scopes.add(owned);
  }

  void forget(OwnedMemory owned) {
    scopes.remove(owned);
  }

  synchronized List<OwnedMemory> openScopes() {
    return List.copyOf(scopes);
  }

  synchronized boolean isClosed() {
    return closed;
  }

  @Override
  public MoveResult moveTo(Headroom target, Duration drainLimit) {
    Objects.requireNonNull(target, "target");
    return RuntimeMove.run(this, target, drainLimit);
  }

  @Override
  public void retire(String reason) {
    store.retire(Objects.requireNonNull(reason));
  }

  @Override
  public void close() {
    store.closeLibraries();
    List<Runnable> listeners = new ArrayList<>();
    lifecycle.lock();
    try {
      OwnedMemory.closeAll(beginClosing(listeners));
    } finally {
      lifecycle.unlock();
      listeners.forEach(Runnable::run);
      DeferredLog.flush();
    }
  }

  /**
   * Returns the other steps. They call attached resources, so need the monitor free.
   *
   * @param listeners gets the calls that need every lock free
   */
  private synchronized List<AutoCloseable> beginClosing(List<Runnable> listeners) {
    if (closed) {
      return List.of();
    }
    Leaks leaks = timelines.recorder().leaks;
    List<Holding> left = leaks.isHeard() ? diagnostics.holdings() : List.of();
    PagedPool.stopAround(
        scopes.stream().flatMap(scope -> scope.blockPools.stream()).toList(),
        "close the runtime",
        store::stop);
    closed = true;
    List<AutoCloseable> steps = new ArrayList<>();
    if (bean != null) {
      steps.add(bean);
    }
    scopes.forEach(scope -> steps.add(scope::free));
    steps.addAll(List.of(timelines::drain, store::close, pool::close, this::throwFindings));
    steps.add(() -> listeners.add(leaks.log(LeakReport.Occasion.RUNTIME_CLOSED, left)));
    steps.add(diagnostics::close);
    if (ownsDevice) {
      steps.add(device);
    }
    return List.copyOf(steps);
  }
}
