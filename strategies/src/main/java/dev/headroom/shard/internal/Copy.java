package dev.headroom.shard.internal;

import dev.headroom.api.Tensor;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;

/** A gathered copy of a {@link Part}. It lives while a lease or a prefetch holds it. */
final class Copy {
  final Part part;
  final Tensor tensor;
  final boolean isBundled;
  final AtomicInteger holders = new AtomicInteger();

  // The user's thread alone uses these.
  CompletableFuture<?> filled = CompletableFuture.completedFuture(true);
  boolean isUnused = true;

  // The courier's thread alone uses this.
  private long chargedBytes;

  Copy(Part part, Workspace workspace, boolean isBundled) {
    this.isBundled = isBundled;
    this.part = part;
    tensor = workspace.tensor(part.label() + ".gathered", part.type(), part.range().count());
  }

  /** It takes memory from now on. */
  void charge(Counters counters) {
    chargedBytes = part.byteSize();
    counters.addCopyBytes(chargedBytes);
  }

  /** Called by the courier, and so after the errand that fills it. */
  void release(Counters counters) {
    if (holders.decrementAndGet() == 0) {
      tensor.close();
      counters.addCopyBytes(-chargedBytes);
    }
  }
}
