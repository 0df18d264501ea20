package dev.headroom.cli.link;

import java.util.ArrayDeque;
import java.util.Deque;

/** What a mover has taken from a driver, to be given back newest first, whatever fails. */
final class Undo implements AutoCloseable {
  private final Deque<Runnable> steps = new ArrayDeque<>();

  void add(Runnable step) {
    steps.push(step);
  }

  /** Undoes a construction that has failed, and returns the failure. */
  RuntimeException after(RuntimeException failure) {
    while (!steps.isEmpty()) {
      try {
        steps.pop().run();
      } catch (RuntimeException e) {
        failure.addSuppressed(e);
      }
    }
    return failure;
  }

  @Override
  public void close() {
    try {
      while (!steps.isEmpty()) {
        steps.pop().run();
      }
    } catch (RuntimeException e) {
      throw after(e);
    }
  }
}
