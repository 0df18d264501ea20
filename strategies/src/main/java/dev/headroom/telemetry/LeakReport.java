package dev.headroom.telemetry;

import java.util.List;

/**
 * Buffers and tensors that nobody has closed. Immutable; {@code toString()} groups them by where
 * they were made, largest group first.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface LeakReport {
  /** Why a report was made. Later releases may add constants; compare them with {@code equals}. */
  sealed interface Occasion permits KnownOccasion {
    /** The program called {@link Diagnostics#held()}. */
    Occasion ASKED = KnownOccasion.ASKED;

    /** A scope was closed, and freed them. */
    Occasion SCOPE_CLOSED = KnownOccasion.SCOPE_CLOSED;

    /** The runtime was closed with their scopes open, and freed them. */
    Occasion RUNTIME_CLOSED = KnownOccasion.RUNTIME_CLOSED;

    /** The program can no longer reach these buffers, so they stay until their scopes close. */
    Occasion UNREACHABLE = KnownOccasion.UNREACHABLE;

    /** The name of the constant. */
    String name();
  }

  /** Why it was made. */
  Occasion occasion();

  /** What is held, largest first. */
  List<Holding> holdings();

  /** The sum of their sizes. */
  default long byteSize() {
    return holdings().stream().mapToLong(Holding::byteSize).sum();
  }
}
