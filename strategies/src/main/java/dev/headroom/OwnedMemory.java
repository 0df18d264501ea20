package dev.headroom;

import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.ElementType;
import dev.headroom.api.HeadroomException;
import dev.headroom.api.Shape;
import dev.headroom.paging.internal.PagedPool;
import dev.headroom.paging.internal.Provisions;
import dev.headroom.pool.AllocationStatistics;
import dev.headroom.pool.internal.BufferGroups;
import dev.headroom.pool.internal.BufferOwner;
import dev.headroom.space.Ledger;
import dev.headroom.store.TensorOptions;
import dev.headroom.store.internal.TensorScope;
import dev.headroom.telemetry.Holding;
import dev.headroom.telemetry.LeakReport;
import dev.headroom.telemetry.internal.Leaks;
import dev.headroom.telemetry.internal.Subject;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArraySet;
import org.jspecify.annotations.Nullable;

/** All that one scope owns, whichever options it is seen through. */
final class OwnedMemory implements AutoCloseable {
  final TensorScope tensors;
  final Set<PagedPool> blockPools = new CopyOnWriteArraySet<>();
  private final @Nullable Ledger limit;
  private volatile Home home;
  private final List<AutoCloseable> attached = new ArrayList<>();
  private boolean closed;

  /** The part that belongs to one runtime, and is replaced when the scope moves to another. */
  private record Home(OpenRuntime runtime, BufferOwner buffers, BufferGroups groups) {
    static Home in(OpenRuntime runtime, Subject scope, @Nullable Ledger limit) {
      BufferOwner buffers = runtime.pool().newOwner(scope, limit);
      return new Home(runtime, buffers, new BufferGroups(buffers));
    }
  }

  OwnedMemory(OpenRuntime runtime, String name, @Nullable Ledger limit) {
    tensors = runtime.store().newScope(name, limit);
    this.limit = limit;
    home = Home.in(runtime, tensors.subject(), limit);
  }

  Headroom runtime() {
    return home.runtime();
  }

  /** Where new buffers come from. Refused while the scope is about to move. */
  BufferOwner buffers() {
    return stayingHome().buffers();
  }

  /** Like {@link #buffers()}, for plans and declarations. */
  BufferGroups groups() {
    return stayingHome().groups();
  }

  PagedPool newBlockPool(
      String name, ElementType type, Shape blockShape, int slotCount, TensorOptions options) {
    Home now = stayingHome();
    OpenRuntime runtime = now.runtime();
    Provisions from =
        new Provisions(runtime.device(), runtime.timelines(), now.buffers(), tensors, options);
    PagedPool pool = new PagedPool(from, name, type, blockShape, slotCount, blockPools::remove);
    synchronized (this) {
      if (!closed) {
        blockPools.add(pool);
        return pool;
      }
    }
    pool.close();
    throw new IllegalStateException("Scope '" + tensors.name() + "' is closed");
  }

  /** Takes back what was allocated just as a move began, which that move may not have seen. */
  <T extends AutoCloseable> T confirmed(T allocated) {
    try {
      home.runtime().store().requireDevice();
      return allocated;
    } catch (BackendUnavailableException refusal) {
      try {
        allocated.close();
      } catch (Exception e) {
        refusal.addSuppressed(e);
      }
      throw refusal;
    }
  }

  AllocationStatistics statistics() {
    return home.buffers().statistics();
  }

  List<Holding> holdings() {
    List<Holding> held = new ArrayList<>(tensors.holdings());
    held.addAll(home.buffers().holdings());
    return held;
  }

  boolean hasBuffers() {
    Home now = home;
    return !now.buffers().isEmpty() || !now.groups().isEmpty() || tensors.hasRegions();
  }

  private Home stayingHome() {
    Home now = home;
    now.runtime().store().requireDevice();
    return now;
  }

  /** Follows its tensors, which have moved. It has no buffers. */
  synchronized void moveInto(OpenRuntime runtime) {
    if (!closed) {
      Home old = home;
      home = Home.in(runtime, tensors.subject(), limit);
      runtime.add(this);
      old.runtime().forget(this);
      closeAll(List.of(old.groups(), old.buffers()));
    }
  }

  void abort(long graceNanos) {
    tensors.abortLibraries();
    closeAndReport(
        () -> {
          long start = System.nanoTime();
          blockPools.forEach(PagedPool::stop);
          tensors.abort(graceNanos);
          blockPools.forEach(pool -> pool.endLeases(start, graceNanos));
        });
  }

  synchronized void attach(AutoCloseable resource) {
    if (closed) {
      throw new IllegalStateException("Scope '" + tensors.name() + "' is closed");
    }
    attached.add(resource);
  }

  @Override
  public void close() {
    tensors.closeLibraries();
    closeAndReport(
        () ->
            PagedPool.stopAround(
                blockPools, "close scope '" + tensors.name() + "'", tensors::close));
  }

  /** Attached resources and listeners are called outside the monitor, as they may use the scope. */
  private void closeAndReport(Runnable closeTensors) {
    Leaks leaks = home.runtime().timelines().recorder().leaks;
    List<AutoCloseable> rest = new ArrayList<>();
    synchronized (this) {
      if (!closed) {
        List<Holding> left = leaks.isHeard() ? holdings() : List.of();
        closeTensors.run();
        rest.addAll(freeMemory());
        rest.add(() -> leaks.report(LeakReport.Occasion.SCOPE_CLOSED, left));
      }
    }
    closeAll(rest);
  }

  /** Closes it with no report, for the runtime, which makes one for all scopes. */
  void free() {
    closeAll(freeMemory());
  }

  /** Returns the other steps. Until it is forgotten, a runtime that is closing waits for it. */
  private synchronized List<AutoCloseable> freeMemory() {
    if (closed) {
      return List.of();
    }
    tensors.close();
    closed = true;
    List<AutoCloseable> rest = new ArrayList<>();
    try {
      List<AutoCloseable> memory = new ArrayList<>(blockPools);
      memory.addAll(List.of(home.groups(), home.buffers()));
      closeAll(memory);
    } catch (RuntimeException e) {
      rest.add(
          () -> {
            throw e;
          });
    }
    home.runtime().forget(this);
    rest.addAll(attached.reversed());
    attached.clear();
    rest.add(home.runtime()::throwFindings);
    rest.add(tensors::throwUnseenFailure);
    return List.copyOf(rest);
  }

  /** Closes each, even if one fails, and then throws the first failure. */
  static void closeAll(List<AutoCloseable> resources) {
    RuntimeException first = null;
    for (AutoCloseable resource : resources) {
      try {
        resource.close();
      } catch (Exception e) {
        if (first != null) {
          first.addSuppressed(e);
        } else if (e instanceof RuntimeException unchecked) {
          first = unchecked;
        } else {
          first = new HeadroomException("Cannot close %s: %s".formatted(resource, e), e);
        }
      }
    }
    if (first != null) {
      throw first;
    }
  }
}
