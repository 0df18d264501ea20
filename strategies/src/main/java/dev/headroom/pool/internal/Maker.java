package dev.headroom.pool.internal;

import dev.headroom.telemetry.Holding;
import dev.headroom.telemetry.internal.Held;
import dev.headroom.telemetry.internal.Leaks;
import dev.headroom.telemetry.internal.Origin;
import org.jspecify.annotations.Nullable;

/**
 * Who made a span's buffer. It is tied to the span's generation, so that freeing a buffer has
 * nothing to undo.
 */
final class Maker extends Leaks.Watch {
  private final BufferOwner owner;
  private final Span span;
  private final int generation;
  private final Origin origin;

  private Maker(PooledBuffer buffer, Leaks leaks, Origin origin) {
    super(buffer, leaks);
    owner = buffer.account.owner;
    span = buffer.span;
    generation = span.generation;
    this.origin = origin;
  }

  /** Keeps a stack, if there is one. Needs the lane's lock. */
  static void note(PooledBuffer buffer, Leaks leaks, @Nullable Origin origin) {
    if (origin != null) {
      buffer.span.maker = new Maker(buffer, leaks, origin);
    }
  }

  /** Who made the buffer that a span is now, if that was kept. Needs the lane's lock. */
  static @Nullable Origin originOf(Span span) {
    Maker maker = span.maker;
    return maker != null && maker.generation == span.generation ? maker.origin : null;
  }

  /** Describes a span that is an open buffer. Needs the lane's lock. */
  static Holding holding(BufferOwner owner, Span span) {
    return new Held(owner.subject, span.size, originOf(span));
  }

  @Override
  protected @Nullable Holding lost() {
    return owner.pool.lanes.<@Nullable Holding>withAll(
        () -> {
          if (span.generation == generation) {
            return holding(owner, span);
          }
          // Its stack would keep the caller's classes loaded.
          span.maker = equals(span.maker) ? null : span.maker;
          return null;
        });
  }
}
