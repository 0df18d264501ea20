package dev.headroom.it.soak;

import dev.headroom.api.Tensor;
import java.util.random.RandomGenerator;

/** A tensor and what it should hold. Where threads share one, their leases guard that. */
final class Item {
  final Tensor tensor;
  final boolean writable;
  private volatile Contents contents;

  /** Some of its rows, or all. */
  record Part(Item item, Tensor view, int firstRow, int rowCount) {
    Contents expected() {
      return item.contents.rows(firstRow, rowCount);
    }

    /** Chooses new contents, which the caller must then write. */
    Contents renew(RandomGenerator random) {
      // Threads may hold disjoint rows at once.
      synchronized (item) {
        Contents fresh = Contents.random(random, rowCount, item.contents.rowBytes());
        item.contents = item.contents.with(firstRow, fresh);
        return fresh;
      }
    }
  }

  Item(Tensor tensor, Contents contents, boolean writable) {
    this.tensor = tensor;
    this.contents = contents;
    this.writable = writable;
  }

  Part whole() {
    return new Part(this, tensor, 0, contents.rowCount());
  }

  Part anyPart(RandomGenerator random) {
    if (random.nextInt(4) > 0) {
      return whole();
    }
    int first = random.nextInt(contents.rowCount());
    int count = 1 + random.nextInt(contents.rowCount() - first);
    return new Part(this, tensor.rows(first, count), first, count);
  }
}
