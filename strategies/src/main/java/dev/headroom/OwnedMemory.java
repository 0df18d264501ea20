package dev.headroom;

import dev.headroom.api.HeadroomException;
import dev.headroom.pool.internal.BufferGroups;
import dev.headroom.pool.internal.BufferOwner;
import dev.headroom.store.internal.TensorScope;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** All that one scope owns, whichever options it is seen through. */
final class OwnedMemory implements AutoCloseable {
  final TensorScope tensors;
  final BufferOwner buffers;
  final BufferGroups groups;
  private final Consumer<OwnedMemory> onClose;
  private final List<AutoCloseable> attached = new ArrayList<>();
  private boolean closed;

  OwnedMemory(TensorScope tensors, BufferOwner buffers, Consumer<OwnedMemory> onClose) {
    this.tensors = tensors;
    this.buffers = buffers;
    groups = new BufferGroups(buffers);
    this.onClose = onClose;
  }

  synchronized void attach(AutoCloseable resource) {
    if (closed) {
      throw new IllegalStateException("Scope '" + tensors.name() + "' is closed");
    }
    attached.add(resource);
  }

  @Override
  public synchronized void close() {
    if (closed) {
      return;
    }
    tensors.close();
    closed = true;
    onClose.accept(this);
    attached.add(buffers);
    attached.add(groups);
    closeAll(attached.reversed());
    attached.clear();
  }

  /** Closes each, even if one fails, and then throws the first failure. */
  static void closeAll(List<AutoCloseable> resources) {
    RuntimeException first = null;
    for (AutoCloseable resource : resources) {
      try {
        resource.close();
      } catch (Exception e) {
        if (first != null) {
          first.addSuppressed(e);
        } else if (e instanceof RuntimeException unchecked) {
          first = unchecked;
        } else {
          first = new HeadroomException("Cannot close %s: %s".formatted(resource, e), e);
        }
      }
    }
    if (first != null) {
      throw first;
    }
  }
}
