package dev.headroom.store.admit;

import dev.headroom.api.Tier;
import dev.headroom.order.Fence;
import dev.headroom.order.Timeline;
import dev.headroom.space.Span;
import dev.headroom.store.move.Journal;
import dev.headroom.store.move.Machinery;
import dev.headroom.store.move.Progress;
import dev.headroom.store.table.Block;
import dev.headroom.store.table.Body;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Load;
import dev.headroom.store.table.Marks;
import dev.headroom.store.table.Owner;
import dev.headroom.store.table.Tiles;
import dev.headroom.telemetry.log.LogEvent;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** The calls with which a program steers where its tensors are. */
public final class Steering {
  /** Nearly every worker tells when it ends. */
  private static final long WORKER_POLL_NANOS = 2_000_000;

  private final Core core;
  private final Machinery with;
  private final Journal journal;

  /** Some bytes of a tensor or a tile. */
  private record Place(Entry entry, Span span) {}

  Steering(Core core) {
    this.core = core;
    with = core.with;
    journal = core.journal;
  }

  public void declareOrder(Timeline stream, List<List<Claim>> leases) {
    for (int i = 0; journal.isLogging() && i < leases.size(); i++) {
      leases.get(i).forEach(claim -> claim.locate(core.table.tiles()));
      List<LogEvent.Use> uses = leases.get(i).stream().map(claim -> claim.logged(false)).toList();
      int position = i;
      journal.log(now -> new LogEvent.Declared(now, stream.id(), position, leases.size(), uses));
    }
    core.outlook.declared(
        stream,
        leases.stream()
            .map(lease -> lease.stream().map(claim -> claim.view.use(claim.access)).toList())
            .toList());
  }

  public void prefetch(List<? extends View> views) {
    steer(LogEvent.Call.PREFETCH, views);
    core.lookahead.request(views);
  }

  /** Tells when the loads and uploads of some ranges have ended, and whether all are then there. */
  public CompletableFuture<Boolean> whenFetched(List<? extends View> views) {
    List<Load> loads =
        blocksOf(views).flatMap(block -> Stream.ofNullable(block.load())).distinct().toList();
    if (loads.isEmpty() && arrivalOf(views).isKnownPassed()) {
      return CompletableFuture.completedFuture(areResident(views));
    }
    return CompletableFuture.supplyAsync(
        () -> {
          try (var _ = core.monitor.enter()) {
            core.awaitLoads(loads, () -> {});
            core.monitor.unlocked(arrivalOf(views)::block);
            return areResident(views);
          }
        },
        Thread::startVirtualThread);
  }

  private Stream<Block> blocksOf(List<? extends View> views) {
    return views.stream().filter(view -> !view.isClosed()).flatMap(view -> valuesOf(view).stream());
  }

  /** The blocks that have a view's value, or that are on their way to the device with it. */
  public List<Block> valuesOf(View view) {
    Entry holder = core.holderOf(view);
    List<Block> own = holder.body().blocksIn(view.span());
    return own.stream().anyMatch(block -> block.load() != null) && holder.isTile()
        ? own
        : Tiles.valuesOf(holder, view.span());
  }

  /** Where a view's bytes are kept: a range may have tiles over it. */
  private List<Place> placesOf(View view) {
    List<Place> places = new ArrayList<>(List.of(new Place(core.holderOf(view), view.extent())));
    if (view.box() == null) {
      for (Entry tile : Tiles.overlapping(view.entry(), view.footprint())) {
        places.add(new Place(tile, tile.body().whole()));
      }
    }
    return places;
  }

  private Fence arrivalOf(List<? extends View> views) {
    return blocksOf(views).map(Block::arrival).reduce(Fence.NONE, Fence::and);
  }

  private boolean areResident(List<? extends View> views) {
    return views.stream().noneMatch(View::isClosed)
        && blocksOf(views).allMatch(block -> block.frame() != null);
  }

  /** Whether a range has device memory now, whether or not its bytes have arrived. */
  public boolean isResident(View view) {
    return view.span().isEmpty()
        || core.frames.serving(core.holderOf(view).body(), view.span()) != null
        || valuesOf(view).stream().allMatch(block -> block.frame() != null);
  }

  public void writeBack(List<? extends View> views) {
    core.logRequest(LogEvent.Call.WRITE_BACK, views);
    for (Place place : views.stream().flatMap(view -> placesOf(view).stream()).toList()) {
      while (!place.entry.isBeingWritten(place.span)
          && core.writeBack(place.entry, place.span) == Progress.GROWING) {
        with.hostMemory.awaitGrowth();
      }
    }
  }

  public boolean evict(View view) {
    steer(LogEvent.Call.EVICT, List.of(view));
    return core.explainingGet(
        () -> {
          boolean all = true;
          for (Place place : placesOf(view)) {
            all &= evict(place);
          }
          return all;
        });
  }

  private boolean evict(Place place) {
    boolean all = true;
    for (boolean isDone = false; !isDone; ) {
      long unlocks = core.monitor.unlocks();
      all = true;
      for (Frame frame : framesOf(place)) {
        all &= evictNow(frame, place.span);
      }
      // A frame may have been cut while the lock was given up.
      isDone = !all || unlocks == core.monitor.unlocks() || framesOf(place).isEmpty();
    }
    return all;
  }

  /**
   * Waits for the workers of a tensor that is claimed. A frame that lies across a position, and
   * cannot be shortened, gives up what comes before that.
   */
  void prepareToCut(Entry entry, long position) {
    while (true) {
      Optional<Frame> rigid =
          entry.body().frames().stream()
              .filter(frame -> frame.span().end() > position && !core.frames.geometry().isElastic())
              .filter(frame -> !frame.isEmpty() && frame.blocks().getFirst().start() < position)
              .findFirst();
      if (entry.hasWorkers()) {
        core.monitor.await(WORKER_POLL_NANOS);
      } else if (rigid.isEmpty()) {
        return;
      } else {
        var _ = evictNow(rigid.get(), new Span(0, position));
      }
    }
  }

  private static List<Frame> framesOf(Place place) {
    Body body = place.entry.body();
    if (place.span.contains(body.whole())) {
      return body.frames();
    }
    return body.blocksIn(place.span.intersection(body.whole())).stream()
        .flatMap(
            block -> Stream.ofNullable(block.load() != null ? block.load().frame() : block.frame()))
        .distinct()
        .toList();
  }

  public CompletableFuture<Boolean> spill(View view) {
    core.logRequest(LogEvent.Call.SPILL, List.of(view));
    return placesOf(view).stream()
        .map(place -> with.spiller.moveToDisk(place.entry, place.span))
        .reduce((one, other) -> one.thenCombine(other, Boolean::logicalAnd))
        .orElseThrow();
  }

  public long evictAll() {
    steer(LogEvent.Call.EVICT_ALL, List.of());
    return core.explainingGet(() -> evictAll(frame -> !frame.isKept()));
  }

  /** Evicts all such frames that are not leased, and returns their bytes. */
  public long evictAll(Predicate<Frame> picked) {
    long freed = 0;
    for (Frame frame : core.frames.all()) {
      Span span = frame.span();
      freed += picked.test(frame) && evictNow(frame, span) ? span.length() : 0;
    }
    return freed;
  }

  /**
   * Evicts a range that the program named, waiting for loads and the disk. False if it is leased.
   */
  private boolean evictNow(Frame frame, Span span) {
    while (!frame.isGone() && frame.span().overlaps(span)) {
      if (frame.isPinned()) {
        if (!frame.isLoading()) {
          return false;
        }
        with.await(Tier.DISK);
        continue;
      }
      Progress progress = core.evictions.evict(frame, span, true);
      if (progress == Progress.MADE) {
        core.evictions.evictMates(frame, _ -> true);
        break;
      }
      core.evictions.await(progress);
    }
    return true;
  }

  public void mark(View view, UnaryOperator<Marks> change) {
    requireWhole(view);
    Entry entry = view.entry();
    Marks marks = change.apply(entry.body().marks());
    if (marks.discardable() && entry.sink() != null) {
      throw new IllegalArgumentException(
          "The %s writes its changes to %s, so they cannot be dropped unasked"
              .formatted(view, entry.sink()));
    }
    if (!marks.equals(entry.body().marks())) {
      with.duplicates.unshare(entry);
      core.table.setMarks(entry, marks);
      journal.marked(entry);
      core.guide.steered();
    }
  }

  public void setPriority(View view, int priority) {
    Entry entry = view.entry();
    if (view.isWhole()) {
      if (entry.body().priorities() != null) {
        core.table.setPriorities(entry, null);
      }
      mark(view, marks -> new Marks(marks.keepResident(), priority, marks.discardable()));
    } else if (!view.span().isEmpty()) {
      with.duplicates.unshare(entry);
      core.table.setPriority(entry, view.footprint().hull(), priority);
      core.guide.steered();
    }
  }

  public void group(List<? extends View> members) {
    members.forEach(Steering::requireWhole);
    core.logRequest(LogEvent.Call.GROUP, members);
    core.groups.form(members.stream().map(View::entry).toList());
  }

  public void setDeviceLimit(Owner owner, long byteSize) {
    core.explaining(
        () -> {
          while (owner.residentBytes() > byteSize) {
            core.admission.requireNoRefusal();
            if (!core.room.evictOne(owner)) {
              throw core.shortages.limitTooLow(owner, byteSize);
            }
          }
        });
    owner.setDeviceLimit(byteSize);
    journal.limited(owner);
  }

  private void steer(LogEvent.Call call, List<? extends View> views) {
    core.logRequest(call, views);
    core.guide.steered();
  }

  private static void requireWhole(View view) {
    if (!view.isWhole()) {
      throw new IllegalArgumentException(
          "Only whole tensors can be kept resident, be discardable or form groups, not the "
              + view);
    }
  }
}
