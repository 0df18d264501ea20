package dev.headroom.npy;

import dev.headroom.api.Tensor;
import dev.headroom.store.Store;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;

/** The tensors that write to files. Replacing one's file would leave its changes nowhere to go. */
final class Writers {
  private static final Map<Tensor, Path> FILES = new WeakHashMap<>();

  private Writers() {}

  static synchronized Tensor add(Tensor tensor, Path file) {
    FILES.put(tensor, file);
    return tensor;
  }

  /** Those that are open in a store, and write to a file by whichever path. */
  static List<Tensor> of(Path file, Store store) {
    return all().entrySet().stream()
        .filter(writer -> store.contains(writer.getKey()) && isSame(writer.getValue(), file))
        .map(Map.Entry::getKey)
        .toList();
  }

  private static synchronized Map<Tensor, Path> all() {
    return new HashMap<>(FILES);
  }

  private static boolean isSame(Path one, Path other) {
    try {
      return Files.exists(one) && Files.isSameFile(one, other);
    } catch (IOException _) {
      return false;
    }
  }
}
