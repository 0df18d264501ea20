package dev.headroom.store.admit;

import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tier;
import dev.headroom.pool.internal.DevicePool;
import dev.headroom.space.Box;
import dev.headroom.space.Footprint;
import dev.headroom.space.Span;
import dev.headroom.store.EvictionPolicy;
import dev.headroom.store.forecast.Outlook;
import dev.headroom.store.move.HostRoom;
import dev.headroom.store.move.Journal;
import dev.headroom.store.move.Machinery;
import dev.headroom.store.move.Progress;
import dev.headroom.store.plan.DevicePlanner;
import dev.headroom.store.table.Block;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Frames;
import dev.headroom.store.table.Load;
import dev.headroom.store.table.Table;
import dev.headroom.store.table.Tiles;
import dev.headroom.telemetry.internal.Efforts;
import dev.headroom.telemetry.internal.Recorder;
import dev.headroom.telemetry.log.LogEvent;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The parts that decide and wait, wired together over the {@link Machinery}. */
public final class Core {
  public final Monitor monitor;
  public final Machinery with;
  public final Table table;
  public final Journal journal;
  public final OpenLeases open;
  public final Admission admission;
  public final Failures failures = new Failures();
  public final Groups groups;
  public final Shortages shortages;
  public final Steering steering;
  public final Copies copies;
  public final Edits edits;
  public final Flushes flushes;
  public final Forks forks;

  final DevicePool pool;
  final Frames frames;
  final Outlook outlook;
  final Arenas arenas;
  final Growth growth;
  final Evictions evictions;
  final Trading trading;
  final DeviceRoom room;
  final LeasePlacer placer;
  final Lookahead lookahead;
  final Guide guide;

  private final Recorder recorder;

  /**
   * Wires them.
   *
   * @param tensors gives the open tensors, for messages
   */
  public Core(
      Monitor monitor,
      Machinery with,
      DevicePool pool,
      Recorder recorder,
      EvictionPolicy policy,
      Supplier<Stream<Entry>> tensors,
      Function<Directions, Guide> newGuide) {
    this.monitor = monitor;
    this.with = with;
    this.pool = pool;
    this.recorder = recorder;
    table = with.table;
    frames = table.frames();
    journal = with.journal;
    open = new OpenLeases(monitor);
    admission = new Admission(monitor, table, journal, open);
    groups = new Groups(() -> with.lending.capacityBytes(false) - with.table.frames().keptBytes());
    shortages = new Shortages(with, open, tensors);
    outlook = new Outlook(policy.newForecast(), frames);
    DevicePlanner planner = new DevicePlanner(frames, outlook);
    Slack slack = new Slack(table);
    arenas = new Arenas(monitor, with.lending, table);
    evictions = new Evictions(with, groups, outlook);
    growth = new Growth(with, arenas, groups);
    trading = new Trading(with, monitor, planner, arenas, evictions);
    room =
        new DeviceRoom(with, monitor, planner, arenas, growth, trading, evictions, slack, outlook);
    placer = new LeasePlacer(with, room, planner, arenas, growth, trading, evictions, slack);
    lookahead = new Lookahead(with, outlook, planner, room, groups, slack);
    steering = new Steering(this);
    copies = new Copies(this);
    edits = new Edits(this);
    flushes = new Flushes(this);
    forks = new Forks(this);
    guide = newGuide.apply(new Directions(this));
  }

  /**
   * Acquires a lease, and takes the lock to do so.
   *
   * @param requireOpen refuses a store that is closed or moving
   * @return false if other leases were still in the way when the time was up
   */
  public boolean acquire(Grant lease, long timeoutNanos, Runnable requireOpen) {
    startTrace(lease);
    boolean isServed = false;
    try (var _ = monitor.enter()) {
      try {
        requireOpen.run();
        consultGuide(lease);
        isServed =
            (!admission.isAnyoneWaiting() && lease.tryAtOnce()) || admit(lease, timeoutNanos);
      } finally {
        conclude(lease, isServed);
      }
    }
    if (isServed && lease.trace != null) {
      lease.trace.acquired();
    }
    return isServed;
  }

  /** Gives a lease its place in line, and has a virtual thread wait for it. It takes the lock. */
  public <L> CompletableFuture<L> acquireAsync(Grant lease, L result, Runnable requireOpen) {
    lease.holder = null;
    startTrace(lease);
    try (var _ = monitor.enter()) {
      try {
        requireOpen.run();
      } catch (RuntimeException e) {
        lease.endScratch();
        throw e;
      }
      admission.arrive(lease);
    }
    CompletableFuture<L> future = new LeaseFuture<>(lease::close);
    var _ =
        future.exceptionally(
            _ -> {
              try (var _ = monitor.enter()) {
                admission.cancel(lease);
              }
              return result;
            });
    Thread.startVirtualThread(() -> serve(lease, result, future));
    return future;
  }

  private <L> void serve(Grant lease, L result, CompletableFuture<L> future) {
    try (var _ = monitor.enter()) {
      boolean isServed = false;
      try {
        isServed = admit(lease, Long.MAX_VALUE);
      } finally {
        conclude(lease, isServed);
      }
    } catch (RuntimeException | Error e) {
      future.completeExceptionally(e);
      return;
    }
    if (lease.trace != null) {
      lease.trace.acquired();
    }
    if (!future.complete(result)) {
      lease.close();
    }
  }

  private void startTrace(Grant lease) {
    if (recorder.followsLeases()) {
      lease.trace = new LeaseTrace(recorder, pool.inspector(), lease);
    }
  }

  private void consultGuide(Grant lease) {
    if (guide.isListening() && lease instanceof DeviceGrant onDevice && lease.claims.length > 0) {
      guide.before(onDevice.timeline(), lease.claims);
    }
  }

  private boolean admit(Grant lease, long timeoutNanos) {
    Efforts.Tally before = journal.efforts().soFar();
    try {
      return admission.admit(lease, timeoutNanos);
    } catch (HostRoom.Full | OutOfBudgetException e) {
      throw explained(e, before);
    }
  }

  private void conclude(Grant lease, boolean isServed) {
    if (isServed) {
      lease.showNewRows();
      // Looking ahead may give up the lock, while the lease is in no one's hands yet.
      lease.isPreparing = true;
      try {
        lease.lookAhead();
      } catch (Error e) {
        lease.close();
        throw e;
      } finally {
        lease.isPreparing = false;
      }
    } else {
      lease.endScratch();
    }
  }

  /** Closes a tensor whose last name has been closed. */
  public void close(Entry entry) {
    journal.closed(entry);
    groups.leave(entry);
    failures.forget(entry, Footprint.of(entry.body().whole()));
    if (guide.isListening()) {
      guide.closed(entry);
    }
    table.close(entry);
  }

  /** What has a view's bytes, in the view's own span: its tensor, or a tile. */
  Entry holderOf(View view) {
    Box box = view.box();
    return box == null ? view.entry() : table.tiles().open(view.entry(), box);
  }

  /** Makes the bytes of an exclusive claim its own, and no duplicate's or part of a wider patch. */
  void prepareToChange(Claim claim) {
    with.duplicates.prepareToChange(claim.root);
    if (claim.root.hasTiles()) {
      fold(
          Tiles.patchesOver(claim.entry, claim.span).stream()
              .filter(patch -> !claim.isTotal() || !claim.footprint.contains(Tiles.boxOf(patch)))
              .toList());
    }
  }

  /** Notes that the bytes of a claim that was prepared have new values, or none. */
  void noteChanged(Claim claim, boolean isRewritten) {
    table.tiles().supersede(claim.entry, claim.span);
    if (isRewritten && claim.isTotal() && claim.appendedBytes == 0) {
      failures.forget(claim.root, claim.footprint);
    }
  }

  /** Folds patches of one tensor that overlap a claim of the caller's. It may give up the lock. */
  public void fold(List<Entry> patches) {
    if (!patches.isEmpty()) {
      runOnWorker(() -> with.folder.fold(patches));
    }
  }

  /** Has a worker run a job under the lock, and waits for it. */
  void runOnWorker(Runnable job) {
    with.runForCaller(
        () -> {
          try (var _ = monitor.enter()) {
            job.run();
          }
        });
  }

  /** Serves a request, and completes the refusal that it may throw. */
  public void explaining(Runnable request) {
    var _ =
        explainingGet(
            () -> {
              request.run();
              return true;
            });
  }

  public <T> T explainingGet(Supplier<T> request) {
    Efforts.Tally before = journal.efforts().soFar();
    try {
      return request.get();
    } catch (HostRoom.Full | OutOfBudgetException e) {
      throw explained(e, before);
    }
  }

  private RuntimeException explained(RuntimeException thrown, Efforts.Tally before) {
    RuntimeException refusal =
        thrown instanceof HostRoom.Full full ? shortages.offDevice(full.byteSize()) : thrown;
    return refusal instanceof OutOfBudgetException shortage
        ? journal.efforts().refusal(shortage, before)
        : refusal;
  }

  /** Waits for loads, and throws the first failure among them. */
  void awaitLoads(List<Load> loads, Runnable requireWanted) {
    for (Load load : loads) {
      while (!load.isOver()) {
        requireWanted.run();
        with.await(Tier.DISK);
      }
      RuntimeException failure = load.failure();
      if (failure != null) {
        throw failure;
      }
    }
  }

  /** Starts writing back a range that no open lease writes, as far as the host has room now. */
  Progress writeBack(Entry entry, Span span) {
    return writeBack(entry, span, false);
  }

  /** The same, perhaps at the cost of others' last copies on the host. */
  Progress writeBack(Entry entry, Span span, boolean isNeeded) {
    List<Frame> holders =
        entry.body().blocksIn(span).stream()
            .filter(Block::isDirty)
            .flatMap(block -> Stream.ofNullable(block.frame()))
            .distinct()
            .toList();
    for (Frame frame : holders) {
      Progress progress = with.writeBack.clean(frame, span, isNeeded);
      if (progress != Progress.MADE) {
        return progress;
      }
    }
    return Progress.MADE;
  }

  void logRequest(LogEvent.Call call, List<? extends View> views) {
    if (journal.isLogging()) {
      List<LogEvent.Range> ranges =
          views.stream()
              .map(
                  view -> holderOf(view).subject().range(view.span().start(), view.span().length()))
              .toList();
      journal.log(now -> new LogEvent.Requested(now, call, ranges));
    }
  }
}
