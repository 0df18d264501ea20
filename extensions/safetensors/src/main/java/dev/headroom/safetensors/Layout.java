package dev.headroom.safetensors;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The names of one model's files. A variant, such as {@code model.fp16.safetensors}, is a model of
 * its own.
 *
 * @param single its file when it is not sharded, from which the other names follow
 * @param index the one of its index's possible names that counts
 */
record Layout(Path single, Path index) {
  static final String SUFFIX = ".safetensors";
  static final String INDEX_SUFFIX = ".index.json";
  static final String SHARD_NUMBERS = "-\\d{5,}-of-\\d{5,}";
  static final String STANDARD_NAME = "model" + SUFFIX;

  private static final Pattern INDEX_NAME =
      Pattern.compile(
          "(?i)(?<stem>.*)(?<suffix>\\.safetensors)(\\.index(?<after>\\..+)?|(?<before>\\..+)\\.index)\\.json");

  /** The model of a single file, which need not exist. */
  static Layout ofSingle(Path single) {
    List<Path> indexes = indexSpellings(single);
    return new Layout(
        single, indexes.stream().filter(Layout::isPresent).findFirst().orElse(indexes.getFirst()));
  }

  /** The model that a file is named as the single file or the index of. */
  static Optional<Layout> of(Path file) {
    if (endsWith(name(file), SUFFIX)) {
      return Optional.of(ofSingle(file));
    }
    Matcher parts = INDEX_NAME.matcher(name(file));
    if (!parts.matches()) {
      return Optional.empty();
    }
    String variant =
        Objects.toString(parts.group("after"), Objects.toString(parts.group("before"), ""));
    return Optional.of(
        new Layout(
            file.resolveSibling(parts.group("stem") + variant + parts.group("suffix")), file));
  }

  /** Where a save to this file, index or folder goes. */
  static Layout forSaving(Path target) {
    Path path = target.toAbsolutePath();
    if (!Files.isDirectory(path)) {
      Optional<Layout> named = of(path);
      if (named.isPresent()) {
        return named.get();
      }
      if (Files.exists(path)) {
        throw Faults.in(target, "is neither a folder nor named *" + SUFFIX + "; save elsewhere");
      }
    }
    return ofSingle(path.resolve(STANDARD_NAME));
  }

  /**
   * For {@code model.fp16.safetensors}: that plus {@code .index.json}, as Headroom writes it;
   * {@code model.safetensors.index.fp16.json}, as transformers and diffusers do; and {@code
   * model.safetensors.fp16.index.json}, as diffusers once did.
   */
  private static List<Path> indexSpellings(Path single) {
    String name = name(single);
    List<String> names = new ArrayList<>(List.of(name + INDEX_SUFFIX));
    int end = endsWith(name, SUFFIX) ? name.length() - SUFFIX.length() : 0;
    for (int dot = name.indexOf('.', 1); dot > 0 && dot < end; dot = name.indexOf('.', dot + 1)) {
      String plain = name.substring(0, dot) + name.substring(end);
      String variant = name.substring(dot, end);
      names.add(plain + ".index" + variant + ".json");
      names.add(plain + variant + INDEX_SUFFIX);
    }
    return names.stream().map(single::resolveSibling).toList();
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

  /** The single file and every index that it may have, the one that counts last. */
  List<Path> forms() {
    return Stream.concat(
            indexSpellings(single).stream().filter(other -> !other.equals(index)),
            Stream.of(single, index))
        .toList();
  }

  /** The folder that a save writes in. It exists during the save, and after a crash. */
  Path staging() {
    return single.resolveSibling("." + name(single) + ".saving");
  }

  /** A shard's file. Each alternative is a whole set of names, and 0 is the usual one. */
  Path shard(int number, int count, int alternative) {
    String mark = alternative == 0 ? "" : ".alt" + alternative;
    return single.resolveSibling(
        String.format(Locale.ROOT, "%s-%05d-of-%05d%s%s", stem(), number, count, mark, SUFFIX));
  }

  /** The files that are named as shards of this model, whichever save wrote them. */
  List<Path> shardsPresent() throws IOException {
    Pattern shard =
        Pattern.compile(Pattern.quote(stem()) + SHARD_NUMBERS + "(\\.alt\\d+)?\\.safetensors");
    return names(folder()).stream()
        .filter(shard.asMatchPredicate())
        .map(single::resolveSibling)
        .toList();
  }

  /** Whether the single file is there, but is not the whole model or not that alone. */
  boolean indexOutranksSingle() {
    return isPresent(single)
        && Index.tryRead(index).filter(each -> each.outranks(single)).isPresent();
  }

  String stem() {
    return name(single).substring(0, name(single).length() - SUFFIX.length());
  }

  /** The indexes of all the models in a folder. */
  static List<Path> indexesIn(Path folder) throws IOException {
    return names(folder).stream()
        .filter(name -> !name.startsWith(".") && INDEX_NAME.matcher(name).matches())
        .map(folder::resolve)
        .toList();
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
}
