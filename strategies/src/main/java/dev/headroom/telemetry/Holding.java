package dev.headroom.telemetry;

import java.util.List;
import java.util.Optional;

/**
 * An open buffer or tensor, as it was when a report was made. Immutable.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface Holding {
  /** The name of the scope that owns it. */
  String scope();

  /** Its name if it is a tensor; empty for a buffer. */
  Optional<String> tensor();

  /** A tensor's size, or a buffer's as the pool rounds it. */
  long byteSize();

  /** The name of the thread that made it, if its stack was kept. */
  Optional<String> thread();

  /** Where it was made, from the caller of Headroom outwards; empty if that was not kept. */
  List<StackTraceElement> stack();
}
