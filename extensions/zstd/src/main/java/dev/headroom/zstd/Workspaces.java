package dev.headroom.zstd;

import java.util.concurrent.BlockingDeque;
import java.util.concurrent.LinkedBlockingDeque;

/** Lends workspaces for one call each, so that no thread owns native memory. Thread-safe. */
final class Workspaces {
  /** More than a store has threads that code at once. */
  static final int MOST_IDLE = 8;

  private final BlockingDeque<Workspace> idle = new LinkedBlockingDeque<>(MOST_IDLE);

  /** The one used last, which is likeliest to be in the cache, or a new one. */
  Workspace take() {
    Workspace workspace = idle.pollFirst();
    return workspace != null ? workspace : new Workspace();
  }

  void giveBack(Workspace workspace) {
    if (!idle.offerFirst(workspace)) {
      workspace.close();
    }
  }

  void closeIdle() {
    for (Workspace each = idle.pollFirst(); each != null; each = idle.pollFirst()) {
      each.close();
    }
  }
}
