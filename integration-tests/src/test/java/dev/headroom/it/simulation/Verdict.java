package dev.headroom.it.simulation;

import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicReference;

/**
 * The first thing that went wrong in a program. It is noted and not thrown, since the runtime might
 * catch it, or be on a thread of its own.
 */
final class Verdict {
  private final AtomicReference<AssertionError> first = new AtomicReference<>();

  void require(boolean holds, String otherwise) {
    if (!holds) {
      fail(otherwise, null);
    }
  }

  void requireEqual(long actual, long expected, String what) {
    if (actual != expected) {
      fail("%s is %d, not %d".formatted(what, actual, expected), null);
    }
  }

  void requireAtMost(long actual, long most, String what) {
    if (actual > most) {
      fail("%s is %d, more than %d".formatted(what, actual, most), null);
    }
  }

  /** Compares bytes with those of the model, unless that is null and so does not know them. */
  void requireBytes(MemorySegment actual, byte[] expected, Object what) {
    long at = expected == null ? -1 : actual.mismatch(MemorySegment.ofArray(expected));
    if (at >= 0) {
      failAtByte(at, expected, what);
    }
  }

  void failAtByte(long at, byte[] expected, Object what) {
    fail("Wrong byte at %d of %d in %s".formatted(at, expected.length, what), null);
  }

  void fail(String message, Throwable cause) {
    first.compareAndSet(null, new AssertionError(message, cause));
  }

  /** Null if all is well. */
  AssertionError failure() {
    return first.get();
  }
}
