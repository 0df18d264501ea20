package dev.headroom.checkpoint;

import dev.headroom.Scope;
import dev.headroom.api.ElementType;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.api.Tier;
import dev.headroom.store.Store;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The activations that a pass holds, and the bytes of those that it means to be on the device. */
final class Holdings {
  private static final class Held {
    final long bytes;

    /** One tensor can be an output, part of a record and a gradient at once. */
    int holders = 1;

    boolean away;

    Held(long bytes) {
      this.bytes = bytes;
    }
  }

  private final Scope scope;
  private final Store store;
  private final Map<Tensor, Held> held = new HashMap<>();
  private long deviceBytes;
  private long peakBytes;
  private long offloadedBytes;

  Holdings(Scope scope) {
    this.scope = scope;
    store = scope.store();
  }

  long deviceBytes() {
    return deviceBytes;
  }

  long peakBytes() {
    return peakBytes;
  }

  long offloadedBytes() {
    return offloadedBytes;
  }

  /**
   * Creates a tensor whose name is the same in each pass, which the store needs to learn an order.
   */
  static Tensor newTensor(Scope scope, String name, ElementType type, Shape shape) {
    String free = name;
    for (int copy = 2; scope.find(free).isPresent(); copy++) {
      free = name + "#" + copy;
    }
    return scope.tensor(free, type, shape);
  }

  Tensor create(String name, ElementType type, Shape shape) {
    Tensor tensor = newTensor(scope, name, type, shape);
    held.put(tensor, new Held(tensor.byteSize()));
    count(tensor.byteSize());
    return tensor;
  }

  boolean contains(Tensor tensor) {
    return held.containsKey(tensor) && store.contains(tensor);
  }

  boolean isOnDevice(Tensor tensor) {
    Held entry = held.get(tensor);
    return entry != null && !entry.away;
  }

  boolean isAway(Tensor tensor) {
    Held entry = held.get(tensor);
    return entry != null && entry.away;
  }

  void hold(Tensor tensor) {
    Objects.requireNonNull(held.get(tensor)).holders++;
  }

  /** Closes a tensor when its last holder lets go. */
  void release(@Nullable Tensor tensor) {
    Held entry = tensor == null ? null : held.get(tensor);
    if (tensor != null && entry != null && --entry.holders == 0) {
      tensor.close();
      forget(tensor);
    }
  }

  /** Stops counting those that a stage has closed itself. */
  void forgetClosed(Collection<Tensor> tensors) {
    tensors.stream().filter(tensor -> !store.contains(tensor)).forEach(this::forget);
  }

  /** Starts moving a tensor off the device. */
  static void offload(Store store, Tensor tensor, Tier to) {
    if (to == Tier.DISK) {
      // What the disk does not take stays on the host, so nothing depends on the outcome.
      var _ = store.spill(tensor);
    } else {
      store.evict(tensor);
    }
  }

  void offload(Tensor tensor, Tier to) {
    Held entry = held.get(tensor);
    if (entry == null || entry.away) {
      return;
    }
    offload(store, tensor, to);
    entry.away = true;
    deviceBytes -= entry.bytes;
    offloadedBytes += entry.bytes;
  }

  void fetch(Tensor tensor) {
    Held entry = held.get(tensor);
    if (entry != null && entry.away) {
      entry.away = false;
      count(entry.bytes);
      store.prefetch(List.of(tensor));
    }
  }

  /** Closes everything. One that a failed stage has left leased stays for the scope to close. */
  void releaseAll(Consumer<RuntimeException> onRefusal) {
    for (Tensor tensor : List.copyOf(held.keySet())) {
      try {
        tensor.close();
      } catch (IllegalStateException e) {
        onRefusal.accept(e);
      }
      forget(tensor);
    }
  }

  private void count(long bytes) {
    deviceBytes += bytes;
    peakBytes = Math.max(peakBytes, deviceBytes);
  }

  private void forget(Tensor tensor) {
    Held entry = held.remove(tensor);
    deviceBytes -= entry == null || entry.away ? 0 : entry.bytes;
  }
}
