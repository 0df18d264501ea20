package dev.headroom.store.admit;

import dev.headroom.order.Timeline;
import dev.headroom.space.Heap;
import dev.headroom.space.Span;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.OptionalLong;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What a library frees in a region while it captures a graph. The graph will use that at each
 * launch, so only the same capture may have it again.
 */
final class GraphMemory {
  private final List<Span> freed = new ArrayList<>();
  private final Set<Long> overflow = new HashSet<>();
  private @Nullable Timeline capturer;
  private OptionalLong captureId = OptionalLong.empty();

  /** Whether the heap counts some of it as free. */
  boolean isOpen() {
    return !freed.isEmpty();
  }

  /** Whether a stream is still in the capture that freed that. */
  boolean continues(@Nullable Timeline capturing) {
    return capturing != null
        && capturing.equals(capturer)
        && captureId.isPresent()
        && captureId.equals(capturing.stream().captureId());
  }

  void noteFreed(Span span, Timeline capturing) {
    if (freed.isEmpty()) {
      capturer = capturing;
      captureId = capturing.stream().captureId();
    }
    freed.add(span);
  }

  /** Takes what is free of it from the heap, and tells whether it was open. */
  boolean keepIn(Heap<Piece> heap) {
    boolean wasOpen = isOpen();
    freed.forEach(span -> heap.takeFreeParts(span, new Piece(Piece.State.OF_GRAPH, null)));
    freed.clear();
    capturer = null;
    return wasOpen;
  }

  void keepOverflow(long address) {
    overflow.add(address);
  }

  boolean hasOverflow(long address) {
    return overflow.contains(address);
  }

  List<Long> forgetOverflow() {
    List<Long> addresses = List.copyOf(overflow);
    overflow.clear();
    return addresses;
  }
}
