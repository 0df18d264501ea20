package dev.headroom.store.internal;

import dev.headroom.store.Deduplication;
import dev.headroom.telemetry.internal.DeferredLog;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Finds storages with equal contents: a hash finds them, and a comparison confirms. */
final class Deduplicator {
  private static final System.Logger LOG = DeferredLog.of(Deduplicator.class);

  private final Tiers tiers;
  private final Deduplication mode;

  Deduplicator(Tiers tiers, Deduplication mode) {
    this.tiers = tiers;
    this.mode = mode;
  }

  /** The fingerprint for new contents, or null if they are not to be hashed. */
  @Nullable Fingerprint newFingerprint(long byteSize) {
    return mode == Deduplication.OFF || byteSize == 0 ? null : new Fingerprint();
  }

  /** Looks for a twin if all of a storage has now been hashed. On a worker, without the lock. */
  void searchOnceHashed(Storage storage) {
    try (var _ = tiers.monitor.enter()) {
      Fingerprint fingerprint = storage.fingerprint;
      if (fingerprint == null || fingerprint.searched || !fingerprint.covers(storage.whole())) {
        return;
      }
      fingerprint.searched = true;
      List<Storage> known =
          tiers.storages.byDigest.computeIfAbsent(
              Storages.Digest.of(storage, fingerprint), _ -> new ArrayList<>(1));
      Optional<Storage> candidate =
          isComparable(storage)
              ? known.stream()
                  .filter(other -> other.marks.equals(storage.marks) && isComparable(other))
                  .findFirst()
              : Optional.empty();
      known.add(storage);
      candidate.ifPresent(other -> shareIfEqual(storage, other));
    }
  }

  private boolean isComparable(Storage storage) {
    if (!storage.marks.allowSharing()) {
      return false;
    }
    long onHost = 0;
    for (Page page : storage.pages.values()) {
      onHost += page.host != null ? page.span.length() : 0;
    }
    return mode == Deduplication.ALWAYS || onHost == storage.byteSize;
  }

  private void shareIfEqual(Storage storage, Storage other) {
    storage.workers++;
    other.workers++;
    try {
      if (tiers.monitor.unlockedGet(() -> areEqual(storage, other))) {
        // A tensor that was copied in has no source to fall back on, so its pages are the ones
        // kept.
        boolean keepOther = storage.sourced || !other.sourced;
        Storage kept = keepOther ? other : storage;
        for (Entry entry : List.copyOf((keepOther ? storage : other).entries)) {
          entry.twin = kept;
          tiers.storages.settle(entry);
        }
      }
    } catch (RuntimeException e) {
      // Sharing is an economy; whoever needs the unreadable tensor will hear of it.
      LOG.log(System.Logger.Level.DEBUG, "Could not compare two tensors", e);
    } finally {
      tiers.storages.workerDone(storage);
      tiers.storages.workerDone(other);
    }
  }

  private boolean areEqual(Storage one, Storage other) {
    List<Staging.Slot> slots = tiers.staging.take(2);
    try (Staging.Slot first = slots.get(0);
        Staging.Slot second = slots.get(1)) {
      AtomicBoolean equal = new AtomicBoolean(true);
      // A storage that has lost its fingerprint is being written, and is never shared.
      BooleanSupplier unchanged = () -> one.fingerprint != null && other.fingerprint != null;
      PieceReader.Visitor compare =
          (piece, plain) -> {
            for (long at = piece.start(); at < piece.end() && equal.get(); ) {
              at =
                  tiers.reader.readIf(
                      unchanged,
                      other,
                      new Span(at, piece.end()),
                      second,
                      PieceReader.Caching.NONE,
                      (part, bytes) ->
                          equal.set(
                              plain
                                      .asSlice(part.start() - piece.start(), part.length())
                                      .mismatch(bytes)
                                  < 0));
            }
          };
      for (long at = 0; at < one.byteSize && equal.get(); ) {
        at =
            tiers.reader.readIf(
                unchanged,
                one,
                new Span(at, one.byteSize),
                first,
                PieceReader.Caching.NONE,
                compare);
      }
      return equal.get();
    }
  }
}
