package dev.headroom.pool.internal;

import dev.headroom.api.DeviceMemory;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What is known of a buffer once it has been unwrapped or shared. Its lane's lock guards it. */
final class BufferUse {
  @Nullable DeviceMemory view;

  /** The streams besides its own that have used it. Replaced, never changed. */
  List<Timeline> guests = List.of();

  /** Its open handles. */
  int references = 1;

  static BufferUse of(Span span) {
    if (span.holder instanceof BufferUse use) {
      return use;
    }
    BufferUse use = new BufferUse();
    span.holder = use;
    return use;
  }
}
