package dev.headroom.gpt2;

import dev.headroom.api.Tensor;
import dev.headroom.safetensors.SaveFolder;
import dev.headroom.safetensors.ShardedSaveFolder;
import dev.headroom.shard.ShardedStore;
import dev.headroom.store.Store;
import java.nio.file.Path;
import java.util.Map;

/** A folder that is reserved for saves, by one rank or by several. Both write the same files. */
sealed interface SaveTarget extends AutoCloseable {
  static SaveTarget reserve(Ranks ranks, Path folder, Map<String, byte[]> companions, long bytes) {
    ShardedStore sharded = ranks.sharded();
    return sharded == null
        ? new Alone(SaveFolder.reserve(folder, companions, bytes), ranks.headroom().store())
        : new Together(ShardedSaveFolder.reserve(folder, sharded, companions, bytes));
  }

  void save(Progress progress, Map<String, Tensor> weights, Map<String, Tensor> moments);

  @Override
  void close();

  record Alone(SaveFolder folder, Store store) implements SaveTarget {
    @Override
    public void save(Progress progress, Map<String, Tensor> weights, Map<String, Tensor> moments) {
      folder.save(store, progress.steps(), weights, moments, progress.notes());
    }

    @Override
    public void close() {
      folder.close();
    }
  }

  record Together(ShardedSaveFolder folder) implements SaveTarget {
    @Override
    public void save(Progress progress, Map<String, Tensor> weights, Map<String, Tensor> moments) {
      folder.save(progress.steps(), weights, moments, progress.notes());
    }

    @Override
    public void close() {
      folder.close();
    }
  }
}
