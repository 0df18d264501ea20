package dev.headroom.safetensors;

import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A tensor whose bytes a save writes, with the further names that it has in that save. */
record Stored(String name, Tensor tensor, Dtype dtype, List<String> tiedNames) {
  /** Keeps each storage once, under its first name, and refuses what the format cannot hold. */
  static List<Stored> of(Map<String, ? extends Tensor> tensors, Path target) {
    Json.requireRoom(target, tensors.size(), "tensors");
    Map<Object, Stored> byStorage = new LinkedHashMap<>();
    tensors.forEach(
        (name, tensor) -> {
          Stored stored =
              new Stored(name, tensor, requireStorable(name, tensor, target), new ArrayList<>());
          // A view of all the elements has the same storage, but cannot be read back as a tie.
          Stored first =
              byStorage.putIfAbsent(List.of(tensor.storageKey(), tensor.shape()), stored);
          if (first != null) {
            first.tiedNames.add(name);
          }
        });
    return List.copyOf(byStorage.values());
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
