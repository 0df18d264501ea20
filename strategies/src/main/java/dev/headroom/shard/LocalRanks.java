package dev.headroom.shard;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** What the ranks of one job in one process share. */
final class LocalRanks {
  private final AtomicInteger open;
  private final AtomicReference<@Nullable CollectiveException> failure = new AtomicReference<>();
  private final List<CompletableFuture<?>> departures = new CopyOnWriteArrayList<>();

  LocalRanks(int count) {
    this.open = new AtomicInteger(count);
  }

  /** Keeps the first failure, of which the later ones are echoes, and returns it. */
  CollectiveException firstFailure(CollectiveException latest) {
    CollectiveException earlier = failure.compareAndExchange(null, latest);
    return earlier == null ? latest : earlier;
  }

  boolean hasFailed() {
    return failure.get() != null;
  }

  /**
   * Notes that a rank has closed. Only the last one waits, for all of them, so that one thread can
   * close them in turn.
   *
   * @return whether it was the last
   */
  boolean closed(CompletableFuture<?> departure) {
    departures.add(departure);
    if (open.decrementAndGet() > 0) {
      return false;
    }
    departures.forEach(CompletableFuture::join);
    return true;
  }
}
