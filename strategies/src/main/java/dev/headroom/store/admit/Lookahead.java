package dev.headroom.store.admit;

import dev.headroom.api.DeviceException;
import dev.headroom.order.Timeline;
import dev.headroom.space.Box;
import dev.headroom.space.Span;
import dev.headroom.store.EvictionPolicy;
import dev.headroom.store.forecast.Outlook;
import dev.headroom.store.move.Filler;
import dev.headroom.store.move.Machinery;
import dev.headroom.store.move.Progress;
import dev.headroom.store.plan.DevicePlanner;
import dev.headroom.store.table.Block;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Frame;
import dev.headroom.store.table.Frames;
import dev.headroom.store.table.Item;
import dev.headroom.store.table.Tiles;
import dev.headroom.telemetry.log.LogEvent;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedMap;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Brings tensors to the device before they are leased, and writes victims back before they leave.
 */
final class Lookahead {
  /** How many leases ahead the policy is asked. */
  private static final int HORIZON_LEASES = 128;

  /** For how many leases a prefetch that the program asked for is safe from the next. */
  private static final int PROTECTED_LEASES = 64;

  /** The streams whose coming leases are remembered; any other starts afresh. */
  private static final int MOST_STREAMS = 64;

  /** Victims are sought again once this part of those that were written back ahead is used up. */
  private static final int CLEANINGS_PER_SLACK = 4;

  /** Each search that finds only clean victims puts off the next, up to this many times. */
  private static final int MOST_FUTILE_CLEANINGS = 32;

  /**
   * A prefetch waits, unless its victim is nearly as far from its next lease as that of a miss
   * would be.
   */
  private static final double LEAST_OF_FURTHEST = 0.95;

  /** In a sweep, the best victim is the tensor of a lease just before. */
  private static final int LEASES_OF_GRACE = 3;

  private final Machinery with;
  private final Frames frames;
  private final Outlook outlook;
  private final DevicePlanner planner;
  private final DeviceRoom room;
  private final Groups groups;
  private final Slack slack;
  private final SequencedMap<Object, Ahead> byStream = new LinkedHashMap<>(16, 0.75f, true);
  private long cleanedAt;
  private long fruitlessLooks;
  private int futileCleanings;

  /** The coming leases of a stream that have been seen to, so that each is looked at once. */
  private static final class Ahead {
    final ArrayDeque<Coming> leases = new ArrayDeque<>();
    long bytes;
    boolean isBeingExtended;

    /** Those of them whose present contents are not needed, by the number of such leases. */
    final Map<Object, Integer> overwritten = new HashMap<>();

    /** Moves on past a lease, or starts afresh if another was expected. */
    void pass(Claim[] granted) {
      Coming due = leases.poll();
      if (due != null && due.is(granted)) {
        bytes -= due.fetchedBytes;
        countOverwritten(due.uses, -1);
      } else {
        leases.clear();
        overwritten.clear();
        bytes = 0;
      }
    }

    void add(Coming coming) {
      leases.add(coming);
      bytes += coming.fetchedBytes;
      countOverwritten(coming.uses, 1);
    }

    private void countOverwritten(List<EvictionPolicy.Use> uses, int change) {
      for (EvictionPolicy.Use use : uses) {
        if (!use.needsContents()) {
          overwritten.merge(
              use.item(), change, (one, other) -> one + other == 0 ? null : one + other);
        }
      }
    }
  }

  private record Coming(List<EvictionPolicy.Use> uses, long fetchedBytes) {
    boolean is(Claim[] claims) {
      // Its other tensors may depend on data.
      for (Claim claim : claims) {
        if (uses.getFirst().item().equals(claim.view.item())) {
          return true;
        }
      }
      return false;
    }
  }

  Lookahead(
      Machinery with,
      Outlook outlook,
      DevicePlanner planner,
      DeviceRoom room,
      Groups groups,
      Slack slack) {
    this.with = with;
    this.outlook = outlook;
    this.planner = planner;
    this.room = room;
    this.groups = groups;
    this.slack = slack;
    frames = with.table.frames();
  }

  /** Looks ahead of a lease that was just granted. */
  void after(Timeline stream, Claim[] claims, boolean hasMissed, long fetchedBytes) {
    if (hasMissed && !groups.isEmpty()) {
      fetchGroups(Arrays.stream(claims).map(claim -> claim.root).toList(), stream);
    }
    if (outlook.isAwake()) {
      long before = frames.traffic() + with.journal.bytesFromDevice();
      slack.note(fetchedBytes);
      fetchExpected(stream, claims);
      cleanAhead();
      fruitlessLooks =
          before == frames.traffic() + with.journal.bytesFromDevice() ? fruitlessLooks + 1 : 0;
    }
  }

  /** Whether it has started no transfer for many leases. */
  boolean isFruitless() {
    return fruitlessLooks > HORIZON_LEASES;
  }

  /** Prefetches what the program asked for, and then its groups, until there is no room. */
  void request(List<? extends View> views) {
    for (View view : views) {
      if (!view.isClosed()
          && !fetchAndProtect(
              holder(view.entry(), view.box()), view.span(), view.entry().owner().family())) {
        return;
      }
    }
    if (!views.isEmpty() && !groups.isEmpty()) {
      fetchGroups(
          views.stream().map(View::entry).toList(), views.getFirst().entry().owner().family());
    }
  }

  private Entry holder(Entry root, @Nullable Box box) {
    return box == null || root.isClosed() ? root : with.table.tiles().open(root, box);
  }

  /** The tensor or tile that an item now means, if any. */
  private @Nullable Entry entryOf(Item item) {
    Entry root = with.table.named(item.name());
    Box box = item.box();
    return root == null || (box != null && !box.isIn(root.description().sizes()))
        ? null
        : holder(root, box);
  }

  private void fetchGroups(List<Entry> entries, Object family) {
    Set<Entry> done = new HashSet<>();
    for (Entry entry : entries) {
      if (done.add(entry)) {
        for (Entry mate : List.copyOf(groups.of(entry))) {
          if (done.add(mate) && !fetchAndProtect(mate, mate.body().whole(), family)) {
            return;
          }
        }
      }
    }
  }

  private boolean fetchAndProtect(Entry entry, Span span, Object family) {
    if (!fetch(entry, span, family, this::isUnprotected)) {
      return false;
    }
    Frame frame =
        span.isEmpty() || entry.isClosed() || !isWithin(entry, span)
            ? null
            : frames.serving(entry.body(), span);
    if (frame != null) {
      frame.setAwaitedUntil(frames.now() + PROTECTED_LEASES);
      frames.touch(frame);
    }
    return true;
  }

  private boolean isUnprotected(Frame frame) {
    return frame.awaitedUntil() <= frames.now();
  }

  private void fetchExpected(Timeline stream, Claim[] granted) {
    Ahead ahead = byStream.computeIfAbsent(stream.token(), _ -> new Ahead());
    if (byStream.size() > MOST_STREAMS) {
      byStream.pollFirstEntry();
    }
    ahead.pass(granted);
    if (ahead.isBeingExtended) {
      return;
    }
    ahead.isBeingExtended = true;
    try {
      for (long most = slack.bytes();
          ahead.bytes < most && ahead.leases.size() < HORIZON_LEASES; ) {
        List<EvictionPolicy.Use> uses = outlook.upcoming(stream, ahead.leases.size());
        long fetched = uses.isEmpty() ? -1 : fetchAll(uses, stream, ahead, granted);
        if (fetched < 0) {
          return;
        }
        ahead.add(new Coming(uses, fetched));
      }
    } finally {
      ahead.isBeingExtended = false;
    }
  }

  /**
   * Prefetches one coming lease, and returns how much of it is ahead of need; -1 if it had no room.
   */
  private long fetchAll(
      List<EvictionPolicy.Use> uses, Timeline stream, Ahead ahead, Claim[] granted) {
    int skip = ahead.leases.size();
    long bytes = 0;
    for (EvictionPolicy.Use use : uses) {
      Item item = use.needsContents() && use.item() instanceof Item known ? known : null;
      Entry entry = item == null ? null : entryOf(item);
      Span span = item == null || entry == null ? null : item.spanIn(entry.byteSize());
      if (item == null || entry == null || span == null || span.isEmpty()) {
        continue;
      }
      Frame frame = frames.serving(entry.body(), span);
      if (frame == null && isWorthFetching(entry, span) && !ahead.overwritten.containsKey(item)) {
        if (!entry.isTile() && Tiles.donorsOf(entry, span).stream().anyMatch(Frame::isPrefetched)) {
          // It would take bytes from a view that is needed sooner.
          return -1;
        }
        long distance =
            Math.max(
                Math.max(skip, outlook.expectedIn(item)),
                (long) (LEAST_OF_FURTHEST * (double) furthestOf(granted, span.length()))
                    - LEASES_OF_GRACE);

        if (!fetch(
            entry, span, stream, victim -> isUnprotected(victim) && isLater(victim, distance))) {
          return -1;
        }
        bytes += span.length();
      } else if (frame != null && frame.isPrefetched() && outlook.expectedIn(item) >= skip) {
        bytes += span.length();
      }
    }
    return bytes;
  }

  /** When the tensor is next needed that could make way for a size, once a lease has closed. */
  private long furthestOf(Claim[] granted, long size) {
    long furthest = 0;
    for (Claim claim : granted) {
      if (claim.frame != null && claim.span.length() >= size && claim.frame.leavesForFree()) {
        furthest = Math.max(furthest, outlook.expectedIn(claim.frame));
      }
    }
    return furthest;
  }

  private boolean isLater(Frame victim, long distance) {
    long expected = outlook.expectedIn(victim);
    return (expected >= 0 ? expected : frames.now() - victim.usedAt()) > distance;
  }

  /**
   * Whether a range is off the device, and not just the zeros of a tensor that is yet to be
   * written.
   */
  static boolean isWorthFetching(Entry entry, Span span) {
    // The start of a halo is often there already.
    Block first = entry.body().blockAt(span.start());
    first =
        first.frame() == null || first.end() >= span.end()
            ? first
            : entry.body().blockAt(span.end() - 1);
    return first.frame() == null
        && (first.page() != null
            || entry.root().source() != null
            || (entry.isTile()
                && Tiles.valuesOf(entry, span).stream()
                    .anyMatch(block -> block.state() != Block.State.BACKED)));
  }

  /** False if there is no room. What cannot be fetched now is passed over. */
  private boolean fetch(Entry entry, Span span, Object family, Predicate<Frame> mayLeave) {
    if (!canFetch(entry, span)) {
      return true;
    }
    with.duplicates.prepareToLoad(entry, span);
    int priority = entry.body().priorityOf(span);
    List<Frame> donors = Tiles.donorsOf(entry, span);
    Frame frame =
        room.tryPlace(
            entry,
            span,
            family,
            victim ->
                victim.priority() <= priority && !donors.contains(victim) && mayLeave.test(victim));
    if (frame == null && (!canFetch(entry, span) || frames.serving(entry.body(), span) == null)) {
      return !canFetch(entry, span);
    }
    Filler.Batch batch = with.filler.batch(family, true);
    boolean isNew = frame != null;
    if (frame == null) {
      frame = Objects.requireNonNull(frames.serving(entry.body(), span));
      frames.pin(frame);
    }
    try {
      fill(batch, entry, span, frame, isNew);
      var _ = batch.finish();
    } finally {
      frames.unpin(frame);
    }
    return true;
  }

  /** Adds a range to a batch, unless making room has discarded or unshared it. */
  void fill(Filler.Batch batch, Entry entry, Span span, Frame frame, boolean isNew) {
    with.duplicates.prepareToLoad(entry, span);
    if (frame.body() == entry.body() && !frame.isRetired() && canFetch(entry, span)) {
      if (isNew) {
        frames.notePrefetch(frame);
        with.journal.prefetched(frame, LogEvent.Outcome.STARTED);
      }
      try {
        var _ = batch.fill(entry, frame, span);
      } catch (DeviceException e) {
        // Another thread may just have learnt that its kernel failed, which is for a lease to tell.
        if (canFetch(entry, span)) {
          throw e;
        }
      }
    }
  }

  static boolean canFetch(Entry entry, Span span) {
    if (span.isEmpty()
        || entry.isClosed()
        || !isWithin(entry, span)
        || entry.isBeingWritten(span)) {
      return false;
    }
    for (Block block : entry.isTile() ? Tiles.valuesOf(entry, span) : entry.body().blocksIn(span)) {
      if (block.isLost()) {
        return false;
      }
    }
    return true;
  }

  /** A tensor may be truncated while the lock is given up. */
  private static boolean isWithin(Entry entry, Span span) {
    return entry.positionsOf(span).end() <= entry.root().byteSize();
  }

  /** While memory is being reused, starts writing back the next victims. */
  private void cleanAhead() {
    if (frames.traffic() - cleanedAt <= slack.bytes() * (1 + futileCleanings) / CLEANINGS_PER_SLACK
        || with.table.usedBytes() <= frames.space().totalBytes()) {
      return;
    }
    cleanedAt = frames.traffic();
    List<Frame> victims = planner.toWriteBack(slack.bytes());
    futileCleanings = victims.isEmpty() ? Math.min(MOST_FUTILE_CLEANINGS, futileCleanings + 1) : 0;
    with.writeBack.cleanNeighbours(victims);
    for (Frame victim : victims) {
      if (with.writeBack.clean(victim, victim.span(), false) != Progress.MADE) {
        return;
      }
    }
    if (!victims.isEmpty()) {
      with.writeBack.expectMore();
    }
  }
}
