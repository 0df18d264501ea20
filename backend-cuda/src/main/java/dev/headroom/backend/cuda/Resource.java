package dev.headroom.backend.cuda;

import java.util.List;

/** Something that a device hands out, and closes at the latest when it is closed itself. */
interface Resource extends AutoCloseable {
  /** When a closing device turns to it: work ends first, and mappings go before their memory. */
  enum Turn {
    STREAMS,
    ADDRESSES,
    REST
  }

  default Turn turn() {
    return Turn.REST;
  }

  /** Closes it, and returns only when no thread is using it in the driver any more. */
  default void closeWithDevice() {
    close();
  }

  @Override
  void close();

  /** Runs every step, then throws the first failure with the others suppressed. */
  static void runAll(List<Runnable> steps) {
    RuntimeException first = null;
    for (Runnable step : steps) {
      try {
        step.run();
      } catch (RuntimeException e) {
        if (first == null) {
          first = e;
        } else {
          first.addSuppressed(e);
        }
      }
    }
    if (first != null) {
      throw first;
    }
  }
}
