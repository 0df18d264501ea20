package dev.headroom.store.internal;

import dev.headroom.api.DeviceException;
import dev.headroom.api.HeadroomException;
import dev.headroom.store.DiscardedException;
import org.jspecify.annotations.Nullable;

/**
 * Where the first bytes of a span have their current value: in a dirty window, in a page, or, with
 * neither, in the backing.
 *
 * @param span as far as that stays the same
 */
record Location(Span span, @Nullable Window dirty, @Nullable Page page) {
  static Location of(Storage storage, Span wanted) {
    if (storage.lost.overlaps(wanted)) {
      throw discarded(storage);
    }
    long start = wanted.start();
    long end = Math.min(wanted.end(), storage.pieceEnd(start));
    Page page = storage.pageAt(start);
    if (page == null) {
      for (Window window : storage.windows.overlapping(new Span(start, end))) {
        Span run = window.dirty.firstIn(new Span(start, end));
        if (run != null && run.start() == start) {
          return new Location(run, window, null);
        }
        end = run == null ? end : run.start();
      }
    }
    return new Location(new Span(start, end), null, page);
  }

  static HeadroomException discarded(Storage storage) {
    DeviceException cause = storage.lossCause;
    if (cause != null) {
      return new DeviceException(
          "Tensor '%s' was lost when the device failed while moving it (%s); write it again"
              .formatted(storage.name(), cause.getMessage()),
          cause);
    }
    return new DiscardedException(
        "Tensor '%s' was discarded to make room; write it again".formatted(storage.name()));
  }
}
