package dev.headroom.safetensors;

import dev.headroom.shard.ShardedStore;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Predicate;

/**
 * The weights and optimizer state of one step, as a {@link SaveFolder} wrote them. Any thread may
 * use it. Its creator closes it, or attaches it to the scope whose tensors it backs.
 */
public final class Save implements AutoCloseable {
  private static final int BUFFER_BYTES = 1 << 20;

  private final Listing weights;
  private final Listing state;
  private final Path manifestFile;
  private final Manifest manifest;

  private Save(Listing weights) {
    this.weights = weights;
    Path folder =
        Manifest.folderOf(weights)
            .orElseThrow(
                () ->
                    Faults.in(
                        weights.path(),
                        "is a plain model, with no optimizer state to resume; open it as a model"));
    manifestFile = folder.resolve(Manifest.FILE_NAME);
    manifest = Manifest.read(manifestFile);
    Path stateFile = folder.resolve(Manifest.STATE_FILE_NAME);
    if (Files.notExists(stateFile)) {
      throw Manifest.damaged(stateFile, "is missing");
    }
    state = Listing.open(stateFile);
  }

  /**
   * Opens a folder's save, and reads it once to check every tensor.
   *
   * @throws dev.headroom.api.DataException if the folder holds no save, a damaged one, or one in a
   *     newer format
   */
  public static Save open(Path folder) {
    var _ = Displacement.recover(folder);
    return open(folder, 0, 1);
  }

  /**
   * Opens a folder's save on every rank, however many ranks wrote it. Each rank checks its share of
   * the tensors. Their sources then back {@linkplain ShardedStore#tensor sharded tensors}.
   *
   * @throws dev.headroom.api.DataException on every rank, if one finds no save or a damaged one
   * @throws IllegalArgumentException if the ranks find different saves
   */
  public static Save open(Path folder, ShardedStore ranks) {
    Ranks.each(
        ranks,
        "recovering a save",
        () -> {
          var _ = ranks.rank() == 0 && Displacement.recover(folder);
        });
    List<Save> opened = new ArrayList<>();
    try {
      Ranks.each(
          ranks, "opening a save", () -> opened.add(open(folder, ranks.rank(), ranks.size())));
      Save save = opened.getFirst();
      Ranks.agree(ranks, "the save to resume", ByteBuffer.wrap(save.manifest.toBytes()));
      return save;
    } catch (RuntimeException | Error e) {
      opened.forEach(Save::close);
      throw e;
    }
  }

  private static Save open(Path folder, int rank, int ranks) {
    Listing weights = Listing.open(folder);
    Save save = null;
    try {
      save = new Save(weights);
      save.verify(share(rank, ranks));
      return save;
    } catch (RuntimeException | Error e) {
      weights.close();
      if (save != null) {
        save.close();
      }
      throw e;
    }
  }

  /** The model's tensors. */
  public Listing weights() {
    return weights;
  }

  /** The optimizer's tensors. */
  public Listing state() {
    return state;
  }

  /** How many steps had been done. */
  public long step() {
    return note(Manifest.STEP_NOTE, Save::parseStep);
  }

  private static long parseStep(String text) {
    long step = Long.parseLong(text);
    if (step < 0) {
      throw new IllegalArgumentException("A step cannot be negative");
    }
    return step;
  }

  /** Whether a note was saved. */
  public boolean hasNote(String key) {
    return manifest.notes().containsKey(key);
  }

  /**
   * One of the notes that were saved.
   *
   * @throws dev.headroom.api.DataException if it is missing, or the parser refuses it with an
   *     {@link IllegalArgumentException}
   */
  public <T> T note(String key, Function<String, T> parser) {
    String text = manifest.notes().get(key);
    if (text == null) {
      throw Faults.in(
          manifestFile,
          "has no note %s; resume it with the program that saved it".formatted(Faults.quote(key)));
    }
    try {
      return parser.apply(text);
    } catch (IllegalArgumentException _) {
      throw Manifest.damaged(manifestFile, "gives %s as %s".formatted(key, Faults.quote(text)));
    }
  }

  /** Closes the files, after which reading a source fails. Closing twice does nothing. */
  @Override
  public void close() {
    weights.close();
    state.close();
  }

  /** Deals each tensor that it is asked about to the rank that has the fewest bytes so far. */
  private static Predicate<Entry> share(int rank, int ranks) {
    long[] dealt = new long[ranks];
    return entry -> {
      int least = 0;
      for (int other = 1; other < ranks; other++) {
        least = dealt[other] < dealt[least] ? other : least;
      }
      dealt[least] += entry.source().byteSize();
      return least == rank;
    };
  }

  private void verify(Predicate<Entry> share) {
    if (!state.metadata().entrySet().containsAll(manifest.notes().entrySet())) {
      throw Manifest.damaged(manifestFile, "has other notes than " + state.path());
    }
    verify(weights, manifest.weights(), share);
    verify(state, manifest.state(), share);
  }

  private void verify(Listing listing, Map<String, String> checksums, Predicate<Entry> share) {
    if (listing.entries().size() != checksums.size()) {
      throw Manifest.damaged(listing.path(), "has other tensors than " + manifestFile + " lists");
    }
    MemorySegment buffer = MemorySegment.ofArray(new byte[BUFFER_BYTES]);
    for (Entry entry : listing.entries()) {
      try {
        if (share.test(entry)
            && !Checksum.of(entry.source(), buffer).equals(checksums.get(entry.name()))) {
          throw Manifest.damaged(
              entry.file(),
              "tensor %s does not match its checksum in %s"
                  .formatted(Faults.quote(entry.name()), manifestFile));
        }
      } catch (IOException e) {
        throw Faults.unreadable(entry.file(), e);
      }
    }
  }
}
