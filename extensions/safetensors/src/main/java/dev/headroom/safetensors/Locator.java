package dev.headroom.safetensors;

import static dev.headroom.safetensors.Layout.INDEX_SUFFIX;
import static dev.headroom.safetensors.Layout.SUFFIX;
import static dev.headroom.safetensors.Layout.isPresent;
import static dev.headroom.safetensors.Layout.name;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Pattern;

/** Finds the single file or the index that a path stands for. */
final class Locator {
  /** Anything may follow the numbers: diffusers once put the variant there. */
  private static final Predicate<String> IS_SHARD =
      Pattern.compile("(?i).*" + Layout.SHARD_NUMBERS + "(\\..+)?\\.safetensors")
          .asMatchPredicate();

  /** What transformers and diffusers call a model. In other names, a dot may mean anything. */
  private static final Set<String> STANDARD_STEMS = Set.of("model", "diffusion_pytorch_model");

  private Locator() {}

  static Path locate(Path path) {
    if (Displacement.recover(path)) {
      // The caller may have read the other model's configuration already.
      throw Faults.in(path, "a crash cut a save short; the earlier model is back, so try again");
    }
    if (Files.isDirectory(path)) {
      return locateIn(path);
    }
    Path index = Layout.ofSingle(path).index();
    return !isPresent(path) && isPresent(index) ? index : path;
  }

  private static Path locateIn(Path folder) {
    Layout standard = Layout.ofSingle(folder.resolve(Layout.STANDARD_NAME));
    if (isPresent(standard.single()) || (isPresent(standard.index()) && hasWeights(standard))) {
      return current(standard);
    }
    List<String> names;
    try {
      // Hidden files include the "._" companions that macOS leaves on other file systems.
      names = Layout.names(folder).stream().filter(name -> !name.startsWith(".")).toList();
    } catch (IOException e) {
      throw Faults.unreadable(folder, e);
    }
    List<Layout> models = modelsAmong(folder, names);
    if (models.contains(standard)) {
      return current(standard);
    }
    if (models.size() == 1) {
      return current(models.getFirst());
    }
    throw Faults.in(
        folder,
        models.isEmpty()
            ? whyNoModel(names)
            : ambiguity(
                models.stream()
                    .map(model -> name(isPresent(model.index()) ? model.index() : model.single()))
                    .toList()));
  }

  private static List<Layout> modelsAmong(Path folder, List<String> names) {
    Map<Path, Layout> bySingle = new LinkedHashMap<>();
    Set<Path> indexed = new HashSet<>();
    for (String name : names.stream().filter(IS_SHARD.negate()).toList()) {
      Layout.of(folder.resolve(name))
          .ifPresent(
              model -> {
                bySingle.merge(model.single(), model, (_, _) -> Layout.ofSingle(model.single()));
                indexed.addAll(shardsOf(model));
              });
    }
    List<Layout> models = new ArrayList<>(bySingle.values());
    models.removeIf(model -> indexed.contains(model.single()) && !isPresent(model.index()));

    // A download of one variant's weights often brings every variant's index along.
    List<Layout> whole = models.stream().filter(Locator::hasWeights).toList();
    models.removeIf(
        model -> !whole.contains(model) && whole.stream().anyMatch(each -> areKin(model, each)));
    return models.stream()
        .filter(model -> models.stream().noneMatch(base -> isVariant(model, base)))
        .toList();
  }

  private static boolean areKin(Layout one, Layout other) {
    return one.stem().split("\\.", 2)[0].equals(other.stem().split("\\.", 2)[0]);
  }

  private static boolean isVariant(Layout model, Layout base) {
    return model.stem().startsWith(base.stem() + ".")
        && (STANDARD_STEMS.contains(base.stem())
            || name(model.index()).startsWith(name(base.single())));
  }

  private static Set<Path> shardsOf(Layout model) {
    return Index.tryRead(model.index()).map(index -> index.shards().keySet()).orElse(Set.of());
  }

  /** False only for a sound index with none of its shards, which no save is replacing. */
  private static boolean hasWeights(Layout model) {
    Set<Path> shards = shardsOf(model);
    return shards.isEmpty()
        || shards.stream().anyMatch(Layout::isPresent)
        || isPresent(model.single())
        || !shards.equals(shardsOf(model));
  }

  /** Chooses between the single file and the index, of which at least one is there. */
  private static Path current(Layout model) {
    if (!isPresent(model.index())) {
      return model.single();
    }
    // A save between the two forms has both for a moment. The single file counts until it is gone.
    if (isPresent(model.staging()) && isPresent(model.single())) {
      return model.indexOutranksSingle() ? model.index() : model.single();
    }
    if (!isPresent(model.single())) {
      return model.index();
    }
    Set<Path> shards = Index.read(model.index()).shards().keySet();
    if (shards.contains(model.single())) {
      return model.index();
    }
    if (shards.stream().noneMatch(Layout::isPresent)) {
      return model.single();
    }
    throw Faults.in(model.folder(), ambiguity(List.of(name(model.single()), name(model.index()))));
  }

  private static String ambiguity(List<String> models) {
    return "holds several models (%s); give the path of one".formatted(Faults.quote(models));
  }

  private static String whyNoModel(List<String> names) {
    List<String> shards = names.stream().filter(IS_SHARD).toList();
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
}
