package dev.headroom.pool;

import dev.headroom.pool.internal.layout.Solution;
import dev.headroom.pool.internal.layout.Solved;

/** The one kind of {@link Layout}. */
record SolvedLayout(Solution solution) implements Layout, Solved {
  @Override
  public long byteSize() {
    return solution.byteSize();
  }

  @Override
  public String toString() {
    return solution.toString();
  }
}
