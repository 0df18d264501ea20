package dev.headroom.safetensors;

import dev.headroom.api.DataException;
import dev.headroom.api.Tensor;
import dev.headroom.shard.ShardedStore;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * A {@link SaveFolder} that all ranks write together. The files are the same, byte for byte,
 * however many ranks write them, so {@link Save#open(Path, ShardedStore)} resumes on any number.
 *
 * <p>Rank 0 lays out the files, each rank writes its own shards into them, and rank 0 puts them in
 * place once every rank has confirmed its part. All ranks must thus see the same folder.
 *
 * <p>Every rank makes the same calls, on its sharded store's thread, and closes it.
 */
public final class ShardedSaveFolder implements AutoCloseable {
  private interface FileWork {
    void run() throws IOException;
  }

  private final ShardedStore ranks;
  private final Path folder;

  /** Rank 0 alone has it. */
  private volatile @Nullable SaveFolder reserved;

  private String subfolder = "";
  private volatile boolean closed;

  private ShardedSaveFolder(ShardedStore ranks, Path folder) {
    this.ranks = ranks;
    this.folder = folder;
  }

  /**
   * Does what {@link SaveFolder#reserve} does, and checks that all ranks see that folder.
   *
   * @param tensorBytes the whole size of the weights and the state together
   * @throws DataException on every rank, if one cannot use the folder
   */
  public static ShardedSaveFolder reserve(
      Path folder, ShardedStore ranks, Map<String, byte[]> companions, long tensorBytes) {
    return reserve(folder, ranks, companions, tensorBytes, Set.of());
  }

  /** The same for {@link SaveFolder#reserve(Path, Map, long, Set)}. */
  public static ShardedSaveFolder reserve(
      Path folder,
      ShardedStore ranks,
      Map<String, byte[]> companions,
      long tensorBytes,
      Set<String> overwritten) {
    ShardedSaveFolder target = new ShardedSaveFolder(ranks, folder);
    try {
      target.onFirstRank(
          "reserving a folder",
          () -> target.reserved = SaveFolder.reserve(folder, companions, tensorBytes, overwritten));
      target.requireShared();
      return target;
    } catch (RuntimeException | Error e) {
      target.close();
      throw e;
    }
  }

  /**
   * Does what {@link SaveFolder#save} does, between passes. No rank gathers anything.
   *
   * @param weights sharded tensors, or local ones that are the same on all ranks, of which rank 0's
   *     are saved; in the same order on every rank
   * @param state likewise
   * @throws DataException on every rank, if one cannot write. The last save stays whole, and the
   *     ranks can go on.
   * @throws IllegalArgumentException if the ranks differ in their tensors, steps or notes, or in
   *     the contents of a local tensor
   */
  public void save(
      long step,
      Map<String, ? extends Tensor> weights,
      Map<String, ? extends Tensor> state,
      Map<String, String> notes) {
    if (closed) {
      throw new IllegalStateException(folder + " is no longer reserved");
    }
    Map<String, String> allNotes = SaveFolder.withStep(notes, step);
    try {
      onFirstRank("beginning a save", () -> subfolder = reserved().begin(step));
      subfolder = Ranks.first(ranks, "a save's subfolder", subfolder);
      Path weightsFile = draft(Layout.name(Layout.forSaving(folder).single()));
      write(
          new SharedDraft(ranks, weightsFile, weights, SaveFolder.weightsMetadata(subfolder)),
          new SharedDraft(ranks, draft(Manifest.STATE_FILE_NAME), state, allNotes),
          allNotes);
    } finally {
      clearDrafts();
    }
  }

  /**
   * Lets other saves in. It concerns this rank alone, any thread may call it, and closing twice
   * does nothing.
   */
  @Override
  public void close() {
    closed = true;
    if (reserved != null) {
      reserved.close();
    }
  }

  private void write(SharedDraft weights, SharedDraft state, Map<String, String> notes) {
    Ranks.agree(ranks, "the step, notes and tensors to save", weights.header(), state.header());
    for (SharedDraft draft : new SharedDraft[] {weights, state}) {
      requireSameLocals(draft);
      onFirstRank("laying out a save", draft::create);
      onEveryRank("writing a save", draft::write);
      onEveryRank("reading a save back", draft::readBack);
    }
    Manifest manifest = new Manifest(notes, weights.joinChecksums(), state.joinChecksums());
    onFirstRank("finishing a save", () -> reserved().commit(subfolder, manifest));
  }

  /** Saving rank 0's would lose the others', as when a shard is given for its sharded tensor. */
  private void requireSameLocals(SharedDraft draft) {
    Map<String, String> checksums = new TreeMap<>();
    onEveryRank("reading local tensors", () -> checksums.putAll(draft.localChecksums()));
    ranks.agree("which tensors to save are not sharded", Faults.quote(checksums.keySet()));
    checksums.forEach(
        (name, checksum) ->
            ranks.agree("the checksum of the local tensor " + Faults.quote(name), checksum));
  }

  /** The same path may lead to each machine's own disk. */
  private void requireShared() {
    String token = "probe-" + Ranks.first(ranks, "a folder's probe", UUID.randomUUID().toString());
    try {
      onFirstRank("leaving a probe", () -> Files.createFile(draft(token)));
      onEveryRank(
          "finding the probe",
          () -> {
            if (!Files.isWritable(draft(token))) {
              throw Faults.in(
                  folder,
                  "is not rank 0's folder, or cannot be written; save to a file system that all ranks share");
            }
          });
    } finally {
      clearDrafts();
    }
  }

  private Path draft(String name) {
    return Layout.forSaving(folder).staging().resolve(name);
  }

  private void clearDrafts() {
    if (reserved != null) {
      reserved.clearDrafts();
    }
  }

  private SaveFolder reserved() {
    return Objects.requireNonNull(reserved);
  }

  private void onFirstRank(String subject, FileWork work) {
    onEveryRank(subject, ranks.rank() == 0 ? work : () -> {});
  }

  private void onEveryRank(String subject, FileWork work) {
    Ranks.each(
        ranks,
        subject,
        () -> {
          try {
            work.run();
          } catch (IOException e) {
            throw Faults.unsaved(folder, e);
          }
        });
  }
}
