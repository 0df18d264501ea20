package dev.headroom.store.internal;

import dev.headroom.api.Tensor;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Notices a lease or a copy that asks to change some of a tensor's bytes. One thread at a time
 * starts a tensor's watches, and any may ask or close one.
 */
public final class ChangeWatch implements AutoCloseable {
  private final StoredTensor tensor;
  private final Set<ChangeWatch> watches;
  private volatile boolean changed;

  /** Starts watching a tensor or view of a local store. */
  public ChangeWatch(Tensor watched) {
    tensor = (StoredTensor) watched;
    Set<ChangeWatch> known = tensor.entry.watches;
    watches = known != null ? known : ConcurrentHashMap.newKeySet();
    tensor.entry.watches = watches;
    watches.add(this);
  }

  public boolean hasChanged() {
    return changed;
  }

  void noteChangeOf(Span span) {
    if (span.overlaps(tensor.span)) {
      changed = true;
    }
  }

  @Override
  public void close() {
    watches.remove(this);
  }
}
