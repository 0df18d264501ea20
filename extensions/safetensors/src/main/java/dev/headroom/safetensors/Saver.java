package dev.headroom.safetensors;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.SYNC;
import static java.nio.file.StandardOpenOption.WRITE;

import com.google.gson.GsonBuilder;
import com.google.gson.JsonObject;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import dev.headroom.api.Tensor;
import dev.headroom.store.Store;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * Saves tensors with given settings. It is immutable, any thread may use it, and it needs no
 * closing.
 *
 * {@snippet :
 * Safetensors.saver(headroom.store())
 *     .withMetadata(Map.of("step", "1200"))
 *     .withLargestShard(ByteSize.parse("5GB"))
 *     .save(folder, weights);
 * }
 */
public final class Saver {
  private final Store store;
  private final Map<String, String> metadata;
  private final long largestShardBytes;

  Saver(Store store) {
    // "pt" says that the layout is PyTorch's, and loaders of PyTorch models look for it.
    this(store, Map.of("format", "pt"), Long.MAX_VALUE);
  }

  private Saver(Store store, Map<String, String> metadata, long largestShardBytes) {
    this.store = store;
    this.metadata = metadata;
    this.largestShardBytes = largestShardBytes;
  }

  /**
   * Returns a saver that also writes this metadata into every file. Unless given, {@code format} is
   * {@code pt}.
   *
   * @throws IllegalArgumentException if it has the key {@code headroom.tied}
   */
  public Saver withMetadata(Map<String, String> more) {
    Map<String, String> all = new TreeMap<>(metadata);
    all.putAll(Map.copyOf(more));
    if (all.containsKey(Header.TIES_KEY)) {
      throw new IllegalArgumentException(
          "The metadata key '%s' is reserved; tie tensors with Scope.alias"
              .formatted(Header.TIES_KEY));
    }
    return new Saver(store, all, largestShardBytes);
  }

  /**
   * Returns a saver that writes shards and an index when the tensors add up to more than this. The
   * size leaves out the header, and a larger tensor gets a shard to itself.
   *
   * @throws IllegalArgumentException if the size is zero
   */
  public Saver withLargestShard(ByteSize size) {
    if (size.bytes() == 0) {
      throw new IllegalArgumentException("A shard cannot be limited to 0 bytes");
    }
    return new Saver(store, metadata, size.bytes());
  }

  /**
   * Writes tensors from wherever they are, and returns once they are on disk. The previous save
   * stays whole until then, through a failure, an interrupt or a crash, and tensors that it backs
   * stay readable afterwards. The tensors should not change during the call.
   *
   * @param target a file named {@code *.safetensors}, its index, or else a folder, in which the
   *     file is {@code model.safetensors}; missing folders are created
   * @param tensors by the names to save them under; of tied weights, the first name gets the bytes
   * @return the single file or the index
   * @throws DataException if the format cannot hold a tensor, a tensor cannot be read, the target
   *     cannot be written, or another save to it is under way
   */
  public Path save(Path target, Map<String, ? extends Tensor> tensors) {
    Layout layout = Layout.forSaving(target);
    List<Shard> shards =
        Shard.split(Stored.of(tensors, target), largestShardBytes, metadata, target);
    try (Staging staging = Staging.begin(layout)) {
      // An old index would mix a new single file with old shards, so only an index replaces it.
      boolean supersedes = layout.indexOutranksSingle();
      if (shards.size() == 1 && !supersedes) {
        shards.getFirst().write(staging.draft(layout.single()), store);
        staging.commit(List.of());
        return layout.single();
      }
      List<Path> files = staging.freeShardNames(shards.size());
      byte[] index = index(shards, files, supersedes, target);
      for (int i = 0; i < shards.size(); i++) {
        shards.get(i).write(staging.draft(files.get(i)), store);
      }
      Files.write(staging.draft(layout.index()), index, CREATE_NEW, WRITE, SYNC);
      staging.commit(files);
      return layout.index();
    } catch (IOException e) {
      throw Faults.unsaved(target, e);
    }
  }

  /**
   * Like {@link #save(Path, Map)}, under the tensors' own names. It takes {@code scope.tensors()}
   * or {@code store.tensors()}.
   *
   * @throws IllegalArgumentException if two have the same name, as those of two scopes can
   */
  public Path save(Path target, Collection<? extends Tensor> tensors) {
    return save(target, byName(tensors));
  }

  static Map<String, Tensor> byName(Collection<? extends Tensor> tensors) {
    Map<String, Tensor> named = new LinkedHashMap<>();
    for (Tensor tensor : tensors) {
      if (named.put(tensor.name(), tensor) != null) {
        throw new IllegalArgumentException(
            "Two tensors are named %s; give each scope a file of its own"
                .formatted(Faults.quote(tensor.name())));
      }
    }
    return named;
  }

  private static byte[] index(
      List<Shard> shards, List<Path> files, boolean supersedes, Path target) {
    JsonObject places = new JsonObject();
    long totalBytes = 0;
    for (int i = 0; i < shards.size(); i++) {
      for (Stored stored : shards.get(i).tensors()) {
        places.addProperty(stored.name(), Layout.name(files.get(i)));
        totalBytes += stored.tensor().byteSize();
      }
    }
    JsonObject totals = new JsonObject();
    totals.addProperty("total_size", totalBytes);
    JsonObject root = new JsonObject();
    root.add("metadata", totals);
    if (supersedes) {
      root.addProperty(Index.SUPERSEDES_KEY, true);
    }
    root.add(Index.MAP_KEY, places);
    String text = new GsonBuilder().setPrettyPrinting().disableHtmlEscaping().create().toJson(root);
    byte[] bytes = (text + "\n").getBytes(UTF_8);
    Index.requireWithinLimit(target, bytes.length);
    return bytes;
  }
}
