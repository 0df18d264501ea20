package dev.headroom.checkpoint;

import dev.headroom.api.Tensor;
import dev.headroom.api.Tier;
import dev.headroom.store.Store;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** One round of relief, over the activations that no one holds. */
final class Relieving {
  private record Done(long freedBytes, List<ActivationKey> movedToDisk, long recomputations)
      implements Relief {}

  private final Map<ActivationKey, CompletableFuture<Boolean>> spills = new LinkedHashMap<>();
  private long freedBytes;
  private long dropped;

  /** Starts it, under the activation store's lock. */
  Relieving(Store store, Slots slots, Preset preset, boolean canRecompute) {
    slots.dropDiscarded();
    for (Slot slot : slots.all()) {
      Tensor tensor = slot.tensor;
      if (tensor == null || slot.holders > 0) {
        continue;
      }
      Tier tier = store.tierOf(tensor).orElse(null);
      if (!slot.isCheckpoint
          || (preset == Preset.EXTREME && canRecompute && slot.canBeRecomputed())) {
        slots.empty(slot);
        slot.isCheckpoint = false;
        dropped++;
      } else if (preset == Preset.STANDARD) {
        store.evict(tensor);
      } else if (preset != Preset.BASIC && tier != null && tier != Tier.DISK) {
        spills.put(slot.key, store.spill(tensor));
      }
      boolean left = slot.tensor == null || !store.isResident(tensor);
      freedBytes += tier == Tier.DEVICE && left ? tensor.byteSize() : 0;
    }
  }

  /** Waits for the disk, without the lock. */
  Relief finish() {
    try {
      return new Done(
          freedBytes,
          spills.keySet().stream()
              .filter(key -> Objects.requireNonNull(spills.get(key)).join())
              .toList(),
          dropped);
    } catch (CompletionException e) {
      throw e.getCause() instanceof RuntimeException cause ? cause : e;
    }
  }
}
