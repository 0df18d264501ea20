package dev.headroom.store.internal;

/**
 * What must hold before part of a tensor may change: it shares its bytes with no duplicate, no page
 * straddles the ends of the range, and no load still reads it. Called under the lock, by a holder
 * of an exclusive claim.
 */
final class WritePreparation {
  private final Tiers tiers;
  private final Ingest ingest;

  /**
   * Runs I/O with the lock given up: a caller hands it to a worker, and a worker does it itself.
   */
  interface SlowRunner {
    void run(Runnable job);
  }

  WritePreparation(Tiers tiers, Ingest ingest) {
    this.tiers = tiers;
    this.ingest = ingest;
  }

  /** Gives an entry a storage of its own, which no longer counts as anyone's duplicate. */
  void unshare(Entry entry, SlowRunner slow) {
    while (entry.storage.entries.size() > 1) {
      Storage shared = entry.storage;
      Storage own = new Storage(shared.byteSize, shared.encoding);
      own.sourced = entry.source != null;
      own.subject = entry.subject;
      if (!own.sourced) {
        draft(
            shared,
            own,
            slow,
            () -> ingest.copy(shared, own, shared.whole(), () -> entry.storage == shared));
      }
      if (entry.storage == shared) {
        own.marks = shared.marks;
        tiers.storages.move(entry, own);
        // Encoding lossy values a second time could change them.
        if (own.encoding != null && !(own.encoding.isLossy() && entry.readOnly)) {
          own.pages.values().forEach(tiers.spiller::encodeLater);
        }
      } else {
        tiers.storages.free(own);
      }
    }
    entry.twin = null;
    tiers.storages.forgetContents(entry.storage);
  }

  /**
   * Takes the next step towards making a span of an unshared storage ready to be replaced.
   *
   * @return whether it is ready, and the lock was held throughout
   */
  boolean isolate(Storage storage, Span span, SlowRunner slow) {
    if (storage.workers > 0
        && storage.windows.overlapping(span).stream().anyMatch(w -> w.loading.overlaps(span))) {
      tiers.monitor.awaitWorkers(tiers.pages.disk);
      return false;
    }
    return storage.pages.isEmpty()
        || span.isEmpty()
        || (cut(storage, span.start(), slow) && cut(storage, span.end(), slow));
  }

  private boolean cut(Storage storage, long position, SlowRunner slow) {
    Page page = storage.pageAt(position);
    if (page == null || page.span.start() == position) {
      return true;
    }
    if (page.matchesSource) {
      tiers.pages.discard(page);
      return true;
    }
    if (page.isPlainOnHost() && page.pins == 0) {
      tiers.pages.split(page, position);
      return true;
    }
    Span span = page.span;
    Storage halves = new Storage(storage.byteSize, null);
    halves.subject = storage.subject;
    draft(
        storage,
        halves,
        slow,
        () -> {
          ingest.copy(storage, halves, new Span(span.start(), position), () -> !page.discarded);
          ingest.copy(storage, halves, new Span(position, span.end()), () -> !page.discarded);
        });
    if (page.discarded) {
      tiers.storages.free(halves);
    } else {
      tiers.pages.discard(page);
      halves.pagesIn(span).forEach(half -> tiers.pages.move(half, storage));
    }
    return false;
  }

  private void draft(Storage from, Storage draft, SlowRunner slow, Runnable job) {
    try {
      tiers.storages.using(from, () -> slow.run(job));
    } catch (RuntimeException e) {
      tiers.storages.free(draft);
      throw e;
    }
  }
}
