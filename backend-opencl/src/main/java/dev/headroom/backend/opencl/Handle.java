package dev.headroom.backend.opencl;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;

/**
 * Keeps a driver object alive while calls use it, so that a close on one thread never hands a
 * dangling pointer to the driver on another. It starts with one reference, its owner's.
 */
final class Handle<T> implements AutoCloseable {
  private final T object;
  private final Consumer<T> release;
  private final AtomicInteger references = new AtomicInteger(1);

  Handle(T object, Consumer<T> release) {
    this.object = object;
    this.release = release;
  }

  T get() {
    return object;
  }

  /** Takes a further reference, unless the object is already gone. */
  boolean tryRetain() {
    return references.getAndUpdate(count -> count == 0 ? 0 : count + 1) != 0;
  }

  /** Drops one reference. The last one releases the object. */
  @Override
  public void close() {
    if (references.decrementAndGet() == 0) {
      release.accept(object);
    }
  }
}
