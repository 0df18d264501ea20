package dev.headroom.store.internal;

import dev.headroom.api.DataException;
import dev.headroom.api.OutOfBudgetException.Step;
import dev.headroom.telemetry.internal.DeferredLog;
import dev.headroom.telemetry.internal.Recorder;
import dev.headroom.telemetry.internal.Subject;
import dev.headroom.telemetry.log.LogEvent;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** Shrinks the host tier in the background: encodes pages, and writes them to disk. */
final class Spiller {
  private static final System.Logger LOG = DeferredLog.of(Spiller.class);

  private final Monitor monitor;
  private final Pages pages;
  private final Executor thread;
  private final MemorySegment buffer;
  private int queuedJobs;
  private long queuedSpillBytes;
  private @Nullable RuntimeException failure;

  Spiller(Monitor monitor, Pages pages, Executor thread, MemorySegment buffer) {
    this.monitor = monitor;
    this.pages = pages;
    this.thread = thread;
    this.buffer = buffer;
  }

  boolean isBusy() {
    return queuedJobs > 0;
  }

  boolean hasFailed() {
    return failure != null;
  }

  /** Hands over the last failure, once, so that the next caller tries the disk again. */
  @Nullable RuntimeException takeFailure() {
    RuntimeException last = failure;
    failure = null;
    return last;
  }

  /** Queues the oldest pages that are on the host alone, until so many bytes are on their way. */
  void spill(long byteSize) {
    for (Page page : pages.sole) {
      if (queuedSpillBytes >= byteSize || (page.pins == 0 && !queueWrite(page))) {
        return;
      }
    }
  }

  /** Queues a span's pages, and then dropping their host copies. Tells whether all have gone. */
  CompletableFuture<Boolean> moveToDisk(Storage storage, Span span) {
    storage.pagesIn(span).stream().filter(pages.sole::contains).forEach(this::queueWrite);
    CompletableFuture<Boolean> moved = new CompletableFuture<>();
    queuedJobs++;
    thread.execute(
        () -> {
          try (var _ = monitor.enter()) {
            queuedJobs--;
            monitor.signal();
            boolean all = dropHostCopies(storage, span);
            RuntimeException failed = all ? null : takeFailure();
            // On another thread, since a callback may wait for this one.
            var _ =
                moved.completeAsync(
                    () -> {
                      if (failed != null) {
                        throw failed;
                      }
                      return all;
                    });
          }
        });
    return moved;
  }

  private boolean dropHostCopies(Storage storage, Span span) {
    for (Page page : storage.pagesIn(span)) {
      if (page.pins == 0 && pages.backed.contains(page)) {
        pages.dropFromHost(page);
      }
    }
    return storage.pagesIn(span).stream().allMatch(page -> page.host == null);
  }

  /** False if the disk budget has no room for the page. */
  private boolean queueWrite(Page page) {
    if (page.spillQueued) {
      return true;
    }
    long space = SpillFile.spaceFor(Objects.requireNonNull(page.host).length());
    if (queuedSpillBytes + space > pages.spillFile.spareBytes()) {
      return false;
    }
    page.spillQueued = true;
    queuedSpillBytes += space;
    queue(
        page,
        this::write,
        () -> {
          page.spillQueued = false;
          queuedSpillBytes -= space;
        });
    return true;
  }

  /** Queues encoding a plain page that was just written, if its storage has a codec. */
  void encodeLater(Page page) {
    Encoding encoding = page.storage.encoding;
    if (encoding != null) {
      queue(page, (_, extent) -> encode(page, extent, encoding), () -> {});
    }
  }

  private void queue(Page page, BiConsumer<Page, Extent> job, Runnable afterwards) {
    queuedJobs++;
    thread.execute(
        () -> {
          try (var _ = monitor.enter()) {
            try {
              if (!page.discarded
                  && !page.reservedForWriter
                  && page.host != null
                  && page.disk == null) {
                runPinned(page, page.host, job);
              }
            } finally {
              afterwards.run();
              queuedJobs--;
              monitor.signal();
            }
          }
        });
  }

  private void runPinned(Page page, Extent extent, BiConsumer<Page, Extent> job) {
    page.pins++;
    try {
      monitor.unlocked(page.written::block);
      if (!page.discarded) {
        job.accept(page, extent);
      }
    } catch (RuntimeException e) {
      failure = e;
    } finally {
      pages.unpin(page);
    }
  }

  private void write(Page page, Extent extent) {
    if (failure != null) {
      return;
    }
    Recorder recorder = pages.recorder;
    Subject subject = page.storage.subject;
    SpillFile.Spilled spilled =
        monitor.unlockedGet(
            () -> {
              long began = recorder.now();
              SpillFile.Spilled written = writeOut(extent.segment());
              recorder.finishedIo(
                  LogEvent.Route.DISK_WRITE, subject, page.span.start(), written.length(), began);
              return written;
            });
    recorder.efforts.tried(Step.SPILLING, spilled.length());
    if (page.discarded) {
      page.disk = spilled;
    } else {
      pages.change(page, () -> page.disk = spilled);
    }
  }

  private SpillFile.Spilled writeOut(MemorySegment bytes) {
    try {
      return pages.spillFile.write(bytes, buffer);
    } catch (IOException e) {
      throw new DataException(
          "Cannot write %s: %s. Free some space, choose another spill folder, or raise the host budget"
              .formatted(pages.spillFile, e),
          e);
    }
  }

  private void encode(Page page, Extent extent, Encoding encoding) {
    Span span = page.span;
    MemorySegment encoded;
    try {
      encoded = monitor.unlockedGet(() -> encoding.encode(span, extent.segment(), buffer));
    } catch (RuntimeException e) {
      LOG.log(
          System.Logger.Level.WARNING,
          "Keeping part of tensor ''{0}'' unencoded, since {1} refused it: {2}",
          page.storage.name(),
          encoding.codec().name(),
          e.getMessage());
      return;
    }
    if (encoded == null || encoded.byteSize() >= extent.length()) {
      return;
    }
    while (!page.discarded && !page.read.isPassed()) {
      monitor.unlocked(page.read::block);
    }
    if (page.discarded || page.pins > 1) {
      return;
    }
    // Outside the change, since finding room asks the driver, which may fail.
    Extent smaller = pages.shrink(extent, encoded);
    pages.change(
        page,
        () -> {
          page.host = smaller;
          page.encoding = encoding;
        });
  }
}
