package dev.headroom.store.internal;

import dev.headroom.api.ElementType;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Shape;
import dev.headroom.codec.Codec;
import dev.headroom.store.Sink;
import dev.headroom.store.Source;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * An idle entry's equal in another store. It has the same backing, so only what differs from that
 * is copied. See {@link Departure}.
 */
final class Replica {
  private final Entry original;
  private final Entry copy;
  private final StoredTensor bytes;

  /** What an entry holds at one moment. */
  private record State(@Nullable Source backing, List<Span> changed, List<Span> lost, Marks marks) {
    static State of(Entry entry) {
      try (var _ = tiersOf(entry).monitor.enter()) {
        Storage storage = entry.storage;
        SpanSet changed = new SpanSet();
        for (Page page : storage.pages.values()) {
          if (!page.matchesSource) {
            changed.add(page.span);
          }
        }
        for (Window window : storage.windows.all()) {
          window.dirty.within(window.span).forEach(changed::add);
        }
        return new State(
            storage.sourced ? entry.source : null,
            changed.within(storage.whole()),
            storage.lost.within(storage.whole()),
            storage.marks);
      }
    }

    /** The same contents, but with no help from the backing. */
    State withoutBacking(long byteSize) {
      SpanSet all = new SpanSet();
      all.add(new Span(0, byteSize));
      lost.forEach(all::remove);
      return new State(null, all.within(new Span(0, byteSize)), lost, marks);
    }
  }

  private Replica(Entry original, TensorScope shadow, State state, @Nullable Encoding encoding) {
    this.original = original;
    Mechanisms with = shadow.store.with;
    Storage storage = new Storage(original.byteSize, encoding);
    storage.sourced = state.backing() != null;
    storage.marks = state.marks();
    state.lost().forEach(storage.lost::add);
    if (storage.sourced && state.changed().isEmpty() && state.lost().isEmpty()) {
      storage.fingerprint = with.deduplicator.newFingerprint(original.byteSize);
    }
    copy = new Entry(shadow, original.name, false, storage, state.backing());
    copy.openNames = 1;
    copy.type = original.type;
    copy.shape = original.shape;
    bytes = new StoredTensor(copy, copy.name, ElementType.UINT8, Shape.of(copy.byteSize));
    try (var _ = with.tiers.monitor.enter()) {
      with.tiers.storages.opened(copy);
    }
  }

  /** Copies an entry into a scope of another store, whose codec of the same name it gets. */
  static Replica of(Entry original, TensorScope shadow) {
    State state = State.of(original);
    Encoding encoding = shadow.store.settings().encodingFor(original.wantedEncoding);
    boolean wasRounded = original.encoding != null && original.encoding.isLossy();
    boolean willRound = encoding != null && encoding.isLossy();
    if (state.backing() != null && wasRounded != willRound && original.byteSize > 0) {
      // A source is rounded as it is read, so it would now give other values.
      state = state.withoutBacking(original.byteSize);
    }
    // Only a tensor that may change has agreed to be rounded more than once.
    if (willRound && original.readOnly && !state.changed().isEmpty()) {
      Replica rounded = filled(original, shadow, state, encoding, true);
      if (rounded != null) {
        return rounded;
      }
      state = state.backing() == null ? state : state.withoutBacking(original.byteSize);
      encoding = null;
    }
    return Objects.requireNonNull(filled(original, shadow, state, encoding, false));
  }

  /** Null if it was compared with the original, and differs. */
  private static @Nullable Replica filled(
      Entry original,
      TensorScope shadow,
      State state,
      @Nullable Encoding encoding,
      boolean compare) {
    Replica replica = new Replica(original, shadow, state, encoding);
    boolean good = false;
    try {
      state.changed().forEach(replica::fill);
      good = !compare || state.changed().stream().allMatch(replica::isEqual);
      return good ? replica : null;
    } finally {
      if (!good) {
        replica.free();
      }
    }
  }

  private void fill(Span span) {
    try {
      await(copy.scope.store.copyIn(new Contents(original, span), bytes, span.start()));
    } catch (OutOfBudgetException full) {
      // A copy goes below the device or onto it, so its halves may fit where the whole does not.
      long middle = (span.start() + span.length() / 2) & -Codec.BLOCK_BYTES;
      if (middle <= span.start()) {
        throw full;
      }
      fill(new Span(span.start(), middle));
      fill(new Span(middle, span.end()));
    }
  }

  private boolean isEqual(Span span) {
    AtomicBoolean equal = new AtomicBoolean(true);
    Sink comparison =
        new Sink() {
          @Override
          public long byteSize() {
            return span.length();
          }

          @Override
          public void write(long offset, MemorySegment copied) {
            long start = span.start() + offset;
            visit(
                original,
                new Span(start, start + copied.byteSize()),
                (piece, plain) -> {
                  if (copied.asSlice(piece.start() - start, piece.length()).mismatch(plain) >= 0) {
                    equal.set(false);
                  }
                });
          }
        };
    await(copy.scope.store.copyOut(bytes, span.start(), comparison));
    return equal.get();
  }

  /** Under both stores' locks. */
  void changePlaces() {
    original.changePlaces(copy);
  }

  /** Frees the entry that the user has no handle on, in whichever store that is now. */
  void free() {
    Tiers tiers = tiersOf(copy);
    try (var _ = tiers.monitor.enter()) {
      copy.openNames = 0;
      tiers.storages.closed(copy);
    }
  }

  private static Tiers tiersOf(Entry entry) {
    return entry.scope.store.with.tiers;
  }

  private static void await(CompletableFuture<Void> copying) {
    try {
      copying.join();
    } catch (CompletionException e) {
      throw e.getCause() instanceof RuntimeException cause ? cause : e;
    }
  }

  private static void visit(Entry entry, Span span, PieceReader.Visitor visitor) {
    Tiers tiers = tiersOf(entry);
    try (Staging.Slot slot = tiers.staging.take();
        var _ = tiers.monitor.enter()) {
      Storage storage = entry.storage;
      Runnable read =
          () -> {
            for (long at = span.start(); at < span.end(); ) {
              Span rest = new Span(at, span.end());
              at = tiers.reader.read(storage, rest, slot, PieceReader.Caching.NONE, visitor);
            }
          };
      tiers.storages.using(storage, () -> tiers.monitor.unlocked(read));
    }
  }

  /** Part of an entry, wherever its store has it. */
  private record Contents(Entry entry, Span span) implements Source {
    @Override
    public long byteSize() {
      return span.length();
    }

    @Override
    public void read(long offset, MemorySegment target) {
      long start = span.start() + offset;
      visit(
          entry,
          new Span(start, start + target.byteSize()),
          (piece, plain) -> target.asSlice(piece.start() - start).copyFrom(plain));
    }

    @Override
    public String toString() {
      return "the runtime that it is leaving";
    }
  }
}
