package dev.headroom.cli;

import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.codec.Codec;
import dev.headroom.pool.Placement;
import dev.headroom.store.EvictionPolicy;
import java.util.Iterator;
import java.util.stream.Stream;

/** The names that options take, plugins' included. Only help and completion load them. */
public final class Choices {
  /** Where an option's description lists them. */
  public static final String LISTED = "${COMPLETION-CANDIDATES}";

  private Choices() {}

  /** For {@code --codec}. */
  public static final class Codecs implements Iterable<String> {
    @Override
    public Iterator<String> iterator() {
      return Stream.concat(Stream.of("none"), Codec.all().stream().map(Codec::name))
          .distinct()
          .iterator();
    }
  }

  /** For {@code --eviction}. */
  public static final class Evictions implements Iterable<String> {
    @Override
    public Iterator<String> iterator() {
      return EvictionPolicy.all().stream().map(EvictionPolicy::name).distinct().iterator();
    }
  }

  /** For {@code --checkpoint} and {@code --policy}. */
  public static final class Checkpoints implements Iterable<String> {
    @Override
    public Iterator<String> iterator() {
      return CheckpointPolicy.all().stream().map(CheckpointPolicy::name).distinct().iterator();
    }
  }

  /** For {@code --placement}. */
  public static final class Placements implements Iterable<String> {
    @Override
    public Iterator<String> iterator() {
      return Placement.all().stream().map(Placement::name).distinct().iterator();
    }
  }
}
