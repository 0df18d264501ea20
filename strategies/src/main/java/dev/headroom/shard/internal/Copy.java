package dev.headroom.shard.internal;

import dev.headroom.api.Tensor;
import dev.headroom.store.internal.ChangeWatch;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** A gathered copy of a {@link Part}. It lives while a lease or a prefetch holds it. */
final class Copy {
  final Part part;
  final Tensor tensor;
  final boolean isBundled;
  final AtomicInteger holders = new AtomicInteger();

  // The user's thread alone uses these.
  CompletableFuture<?> filled = CompletableFuture.completedFuture(true);
  boolean isUnused = true;

  /** Set by the user's thread before the errand that fills it is queued. */
  private @Nullable ChangeWatch watch;

  // The courier's thread alone uses this.
  private long chargedBytes;

  Copy(Part part, Workspace workspace, boolean isBundled) {
    this.isBundled = isBundled;
    this.part = part;
    tensor = workspace.tensor(part.label() + ".gathered", part.type(), part.range().count());
  }

  /** Starts when the gather is queued, so that what counts as stale does not depend on timing. */
  void watchShard() {
    watch = new ChangeWatch(part.shard());
  }

  /** Whether this rank's elements may have changed since they were gathered. */
  boolean isStale() {
    return watch != null && watch.hasChanged();
  }

  /** It takes memory from now on. */
  void charge(Counters counters) {
    chargedBytes = part.byteSize();
    counters.addCopyBytes(chargedBytes);
  }

  /** Called by the courier, and so after the errand that fills it. */
  void release(Counters counters) {
    if (holders.decrementAndGet() == 0) {
      if (watch != null) {
        watch.close();
      }
      tensor.close();
      counters.addCopyBytes(-chargedBytes);
    }
  }
}
