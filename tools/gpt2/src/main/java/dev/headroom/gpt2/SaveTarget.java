package dev.headroom.gpt2;

import dev.headroom.api.DataException;
import dev.headroom.api.Tensor;
import dev.headroom.safetensors.Listing;
import dev.headroom.safetensors.Safetensors;
import dev.headroom.safetensors.Save;
import dev.headroom.safetensors.SaveFolder;
import dev.headroom.safetensors.ShardedSaveFolder;
import dev.headroom.shard.ShardedStore;
import dev.headroom.store.Store;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * A folder that is reserved for a model's saves, by one rank or by several. Both write the same
 * files. Its creator closes it; any thread may, to give up a save that is under way.
 */
public abstract sealed class SaveTarget implements AutoCloseable {
  private final Path folder;
  private boolean heldSave;

  private SaveTarget(Path folder) {
    this.folder = folder;
  }

  /**
   * Checks that a folder can take a model's saves, and keeps other saves out of it.
   *
   * @param overwrites whether it may hold another save than the one that the model resumed
   * @throws DataException if it cannot be written, lacks the room, is reserved, or holds a plain
   *     model, another model's files, or a save that must be kept
   */
  public static SaveTarget reserve(Model model, Path folder, boolean overwrites) {
    Map<String, byte[]> companions = Companions.of(model.config(), model.source());
    // Asked first for the better message, and again once no other run can change the answer.
    var _ = holdsSave(model, folder, overwrites);
    Set<String> overwritten = overwrites ? Companions.NAMES : Set.of();
    long bytes = 3 * Float.BYTES * model.config().parameterCount();
    ShardedStore sharded = model.ranks().sharded();
    SaveTarget target =
        sharded == null
            ? new Alone(
                folder,
                SaveFolder.reserve(folder, companions, bytes, overwritten),
                model.headroom().store())
            : new Together(
                folder, ShardedSaveFolder.reserve(folder, sharded, companions, bytes, overwritten));
    try {
      target.heldSave = holdsSave(model, folder, overwrites);
      if (!(overwrites && target.heldSave)) {
        Companions.requireNoOthers(folder, companions.keySet());
      }
      model.ranks().agree("whether the folder holds a save", target.heldSave);
      return target;
    } catch (RuntimeException | Error e) {
      target.close();
      throw e;
    }
  }

  /** Whether it held a save when it was reserved. */
  public boolean heldSave() {
    return heldSave;
  }

  /** Lets other saves in. Closing twice does nothing. */
  @Override
  public abstract void close();

  @Override
  public String toString() {
    return folder.toString();
  }

  abstract void save(Progress progress, Map<String, Tensor> weights, Map<String, Tensor> moments);

  /** Refuses a save that may not be replaced. */
  private static boolean holdsSave(Model model, Path folder, boolean overwrites) {
    Optional<String> there = saveIn(folder);
    if (there.isPresent() && !overwrites && !isResumed(model, folder, there.get())) {
      throw new DataException(
          "%s holds the save of another run; carry that on with --resume, replace it with --overwrite, or save elsewhere"
              .formatted(folder));
    }
    return there.isPresent();
  }

  /** Another run may have saved there since the model was opened. */
  private static boolean isResumed(Model model, Path folder, String there) {
    Save resumed = model.save();
    Path source = model.source();
    try {
      return resumed != null
          && source != null
          && Files.isSameFile(source, folder)
          && subfolderOf(resumed.weights()).equals(Optional.of(there));
    } catch (IOException e) {
      throw new DataException("Cannot compare %s with %s: %s".formatted(source, folder, e), e);
    }
  }

  private static Optional<String> saveIn(Path folder) {
    try (Listing weights = Safetensors.list(folder.resolve("model.safetensors"))) {
      return subfolderOf(weights);
    } catch (DataException _) {
      // There are no weights, or reserving says what is wrong with them.
      return Optional.empty();
    }
  }

  private static Optional<String> subfolderOf(Listing weights) {
    return Optional.ofNullable(weights.metadata().get("headroom.save"));
  }

  private static final class Alone extends SaveTarget {
    private final SaveFolder reserved;
    private final Store store;

    Alone(Path folder, SaveFolder reserved, Store store) {
      super(folder);
      this.reserved = reserved;
      this.store = store;
    }

    @Override
    void save(Progress progress, Map<String, Tensor> weights, Map<String, Tensor> moments) {
      reserved.save(store, progress.steps(), weights, moments, progress.notes());
    }

    @Override
    public void close() {
      reserved.close();
    }
  }

  private static final class Together extends SaveTarget {
    private final ShardedSaveFolder reserved;

    Together(Path folder, ShardedSaveFolder reserved) {
      super(folder);
      this.reserved = reserved;
    }

    @Override
    void save(Progress progress, Map<String, Tensor> weights, Map<String, Tensor> moments) {
      reserved.save(progress.steps(), weights, moments, progress.notes());
    }

    @Override
    public void close() {
      reserved.close();
    }
  }
}
