package dev.headroom.api.support;

import java.util.List;
import java.util.function.Consumer;

/** Goes on past a failure, so that one handle that cannot be released does not keep the rest. */
public final class Cleanup {
  private Cleanup() {}

  /** Runs every step, then throws the first failure with the others suppressed. */
  public static void runAll(List<Runnable> steps) {
    forEach(steps, Runnable::run);
  }

  /** The same, with one step for each item. */
  public static <T> void forEach(List<T> items, Consumer<T> step) {
    RuntimeException first = null;
    for (T item : items) {
      try {
        step.accept(item);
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
