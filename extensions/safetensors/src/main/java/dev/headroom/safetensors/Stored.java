package dev.headroom.safetensors;

import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A tensor whose bytes a save writes, with the further names that it has in that save. */
record Stored(String name, Tensor tensor, Dtype dtype, List<String> tiedNames) {
  /** Keeps each storage once, under its first name, and refuses what the format cannot hold. */
  static List<Stored> of(Map<String, ? extends Tensor> tensors, Path target) {
    List<Stored> all = new ArrayList<>();
    // Storage can only be compared in pairs, so look among the tensors that could be tied.
    Map<Long, List<Stored>> bySize = new HashMap<>();
    tensors.forEach(
        (name, tensor) -> {
          Dtype dtype = requireStorable(name, tensor, target);
          List<Stored> peers = bySize.computeIfAbsent(tensor.byteSize(), _ -> new ArrayList<>());
          for (Stored peer : peers) {
            if (peer.tensor.sharesStorageWith(tensor)) {
              peer.tiedNames.add(name);
              return;
            }
          }
          Stored stored = new Stored(name, tensor, dtype, new ArrayList<>());
          peers.add(stored);
          all.add(stored);
        });
    return all;
  }

  private static Dtype requireStorable(String name, Tensor tensor, Path target) {
    if (name.equals(Header.METADATA_KEY)) {
      throw Faults.inTensor(target, name, "has a name that the format reserves; rename it");
    }
    Shape shape = tensor.shape();
    if (shape.rank() > Header.LARGEST_RANK) {
      throw Faults.inTensor(
          target, name, "has more than %d dimensions".formatted(Header.LARGEST_RANK));
    }
    return Dtype.of(tensor.elementType())
        .orElseThrow(
            () ->
                Faults.inTensor(
                    target,
                    name,
                    "is %s, which safetensors lacks; convert it, or save its bytes as uint8"
                        .formatted(tensor.elementType())));
  }
}
