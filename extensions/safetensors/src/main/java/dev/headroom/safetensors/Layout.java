package dev.headroom.safetensors;

import static java.util.regex.Pattern.CASE_INSENSITIVE;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The names of one model's files.
 *
 * @param single its file when it is not sharded, from which the other names follow
 */
record Layout(Path single) {
  private static final String SUFFIX = ".safetensors";
  private static final String INDEX_SUFFIX = ".index.json";
  private static final String STANDARD_NAME = "model" + SUFFIX;
  private static final String SHARD_SUFFIX = "-\\d{5,}-of-\\d{5,}(\\.alt\\d+)?\\.safetensors";
  private static final Pattern ANY_SHARD = Pattern.compile(".*" + SHARD_SUFFIX, CASE_INSENSITIVE);

  /** Where a save to this file, index or folder goes. */
  static Layout forSaving(Path target) {
    Path path = target.toAbsolutePath();
    if (!Files.isDirectory(path)) {
      String name = name(path);
      if (endsWith(name, SUFFIX)) {
        return new Layout(path);
      }
      if (endsWith(name, SUFFIX + INDEX_SUFFIX)) {
        return new Layout(path.resolveSibling(without(name, INDEX_SUFFIX)));
      }
      if (Files.exists(path)) {
        throw Faults.in(target, "is neither a folder nor named *" + SUFFIX + "; save elsewhere");
      }
    }
    return new Layout(path.resolve(STANDARD_NAME));
  }

  /** The single file or the index that a path stands for. */
  static Path locate(Path path) {
    if (Files.isDirectory(path)) {
      return locateIn(path);
    }
    Path index = new Layout(path).index();
    return !isPresent(path) && isPresent(index) ? index : path;
  }

  static boolean isIndex(Path file) {
    return endsWith(name(file), ".json");
  }

  /** A link that leads nowhere counts, so that it is reported and not passed over. */
  static boolean isPresent(Path file) {
    return Files.exists(file, LinkOption.NOFOLLOW_LINKS);
  }

  Path folder() {
    return single.resolveSibling("");
  }

  Path index() {
    return single.resolveSibling(name(single) + INDEX_SUFFIX);
  }

  /** The folder that a save writes in. It exists during the save, and after a crash. */
  Path staging() {
    return single.resolveSibling("." + name(single) + ".saving");
  }

  /** A shard's file. Each variant is a whole set of names, and variant 0 is the usual one. */
  Path shard(int number, int count, int variant) {
    String mark = variant == 0 ? "" : ".alt" + variant;
    return single.resolveSibling(
        String.format(Locale.ROOT, "%s-%05d-of-%05d%s%s", stem(), number, count, mark, SUFFIX));
  }

  /** The files that are named as shards of this model, whichever save wrote them. */
  List<Path> shardsPresent() throws IOException {
    Pattern shard = Pattern.compile(Pattern.quote(stem()) + SHARD_SUFFIX);
    return names(folder()).stream()
        .filter(shard.asMatchPredicate())
        .map(single::resolveSibling)
        .toList();
  }

  private String stem() {
    return without(name(single), SUFFIX);
  }

  private static Path locateIn(Path folder) {
    Layout standard = new Layout(folder.resolve(STANDARD_NAME));
    if (isPresent(standard.single) || isPresent(standard.index())) {
      return standard.current();
    }
    List<String> names;
    try {
      // Hidden files include the "._" companions that macOS leaves on other file systems.
      names = names(folder).stream().filter(name -> !name.startsWith(".")).toList();
    } catch (IOException e) {
      throw Faults.unreadable(folder, e);
    }
    List<String> models =
        names.stream()
            .filter(name -> endsWith(name, SUFFIX) || endsWith(name, SUFFIX + INDEX_SUFFIX))
            .filter(ANY_SHARD.asMatchPredicate().negate())
            .toList();
    if (models.size() == 1) {
      return folder.resolve(models.getFirst());
    }
    if (models.size() == 2 && models.getLast().equals(models.getFirst() + INDEX_SUFFIX)) {
      return new Layout(folder.resolve(models.getFirst())).current();
    }
    throw Faults.in(folder, models.isEmpty() ? whyNoModel(names) : ambiguity(models));
  }

  /** Chooses between the single file and the index, of which at least one is there. */
  private Path current() {
    // A save between the two forms has both for a moment. The single file counts until it is gone.
    if (!isPresent(index()) || (isPresent(staging()) && isPresent(single))) {
      return single;
    }
    if (!isPresent(single)) {
      return index();
    }
    Set<Path> shards = Index.read(index()).shards().keySet();
    if (shards.contains(single)) {
      return index();
    }
    if (shards.stream().noneMatch(Layout::isPresent)) {
      return single;
    }
    throw Faults.in(folder(), ambiguity(List.of(name(single), name(index()))));
  }

  private static String ambiguity(List<String> models) {
    return "holds several models (%s); give the path of one".formatted(Faults.quote(models));
  }

  private static String whyNoModel(List<String> names) {
    List<String> shards = names.stream().filter(ANY_SHARD.asMatchPredicate()).toList();
    if (!shards.isEmpty()) {
      return "holds shards (%s) but no *%s; copy that too"
          .formatted(Faults.quote(shards), SUFFIX + INDEX_SUFFIX);
    }
    List<String> pickles =
        names.stream().filter(name -> name.matches("(?i)pytorch_model.*\\.bin|.*\\.pth?")).toList();
    return pickles.isEmpty()
        ? "holds no model: there is no *%s or *%s".formatted(SUFFIX, SUFFIX + INDEX_SUFFIX)
        : "holds only pickles (%s); convert them to safetensors".formatted(Faults.quote(pickles));
  }

  static List<String> names(Path folder) throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      return files.map(Layout::name).sorted().toList();
    } catch (UncheckedIOException e) {
      throw new IOException(e.getMessage(), e);
    }
  }

  static String name(Path file) {
    return String.valueOf(file.getFileName());
  }

  private static boolean endsWith(String name, String suffix) {
    return name.regionMatches(true, name.length() - suffix.length(), suffix, 0, suffix.length());
  }

  private static String without(String name, String suffix) {
    return name.substring(0, name.length() - suffix.length());
  }
}
