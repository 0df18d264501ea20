package dev.headroom.cli;

import dev.headroom.api.DataException;
import dev.headroom.safetensors.Safetensors;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The models that Hugging Face's clients have downloaded. Each has a folder {@code
 * models--OWNER--NAME}, whose {@code refs/main} names one of its {@code snapshots}.
 */
public record HubCache(Path folder) {
  private static final String PREFIX = "models--";
  private static final Pattern VARIABLE = Pattern.compile("\\$(\\w+)|\\$\\{(\\w+)}");

  /** Where the clients would put it. */
  public static HubCache of(Map<String, String> environment) {
    return new HubCache(
        folderIn(environment, "HF_HUB_CACHE", "")
            .or(() -> folderIn(environment, "HUGGINGFACE_HUB_CACHE", ""))
            .or(() -> folderIn(environment, "HF_HOME", "hub"))
            .or(() -> folderIn(environment, "XDG_CACHE_HOME", "huggingface/hub"))
            .orElseGet(() -> Path.of(home(environment), ".cache/huggingface/hub")));
  }

  /**
   * The folder of a model's main branch.
   *
   * @throws DataException if it is not there whole; the message has the command that fetches it
   */
  Path snapshot(String name) {
    Path snapshot = find(name).orElseThrow(() -> absent(name));
    // Clients fetch only the files that they are asked for, and may be interrupted.
    if (!Files.exists(snapshot.resolve("config.json"))) {
      throw missing(name, snapshot + " has no config.json");
    }
    try {
      Safetensors.list(snapshot).close();
    } catch (DataException e) {
      throw missing(
          name,
          e.getMessage()
              + ". If the hub has no safetensors of this model, write them with save_pretrained");
    }
    // Taking GPT-2's in its place would give wrong text from a model that has its own.
    if (!Files.exists(snapshot.resolve("tokenizer.json"))
        && !(Files.exists(snapshot.resolve("vocab.json"))
            && Files.exists(snapshot.resolve("merges.txt")))) {
      throw missing(
          name,
          snapshot
              + " has no tokenizer.json, nor vocab.json with merges.txt. If the hub has neither, give --model that folder");
    }
    return snapshot;
  }

  /** One file of a model's main branch, if that has been fetched. */
  public Optional<Path> file(String name, String path) {
    return find(name).map(snapshot -> snapshot.resolve(path)).filter(Files::exists);
  }

  private Optional<Path> find(String name) {
    // The hub takes a name in any letter case, and its clients keep the one that was typed.
    Stream<String> spellings =
        Stream.concat(Stream.of(name), names().stream().filter(name::equalsIgnoreCase));
    for (String spelling : spellings.toList()) {
      Path model = folder.resolve(PREFIX + spelling.replace("/", "--"));
      Path main = model.resolve("refs/main");
      try {
        String commit = Files.isRegularFile(main) ? Files.readString(main).strip() : "";
        if (commit.matches("\\w{1,64}")) {
          return Optional.of(model.resolve("snapshots").resolve(commit));
        }
      } catch (IOException e) {
        throw new DataException("Cannot read %s: %s".formatted(main, e), e);
      }
    }
    return Optional.empty();
  }

  private List<String> names() {
    return Stream.of(Objects.requireNonNullElse(folder.toFile().list(), new String[0]))
        .filter(entry -> entry.startsWith(PREFIX))
        .map(entry -> entry.substring(PREFIX.length()).replace("--", "/"))
        .sorted()
        .toList();
  }

  private DataException absent(String name) {
    String withOwner =
        names().stream()
            .filter(known -> known.endsWith("/" + name))
            .map(known -> ", which has " + known)
            .findFirst()
            .orElse("");
    return missing(
        name,
        "%s is no folder, and is not in the Hugging Face cache at %s%s"
            .formatted(name, folder, Output.printable(withOwner)));
  }

  /** Repositories often hold their weights in several other formats too. */
  private static DataException missing(String name, String fault) {
    return new DataException(
        "%s. To fetch it, run this (with huggingface_hub before 1.0, leave out each --include):%n  hf download %s --include '*.json' --include '*.safetensors' --include '*.txt'"
            .formatted(fault, name));
  }

  /** The clients expand these themselves, since service files and Dockerfiles do not. */
  private static Optional<Path> folderIn(
      Map<String, String> environment, String variable, String subfolder) {
    return Optional.ofNullable(environment.get(variable))
        .filter(value -> !value.isEmpty())
        .map(value -> value.replaceFirst("^~(?=/|$)", Matcher.quoteReplacement(home(environment))))
        .map(
            value ->
                VARIABLE
                    .matcher(value)
                    .replaceAll(
                        use ->
                            Matcher.quoteReplacement(
                                environment.getOrDefault(
                                    use.group(use.group(1) != null ? 1 : 2), use.group()))))
        .map(value -> Path.of(value, subfolder));
  }

  /** Java's own idea of it ignores the variable, which containers often set. */
  private static String home(Map<String, String> environment) {
    return environment.getOrDefault("HOME", System.getProperty("user.home"));
  }
}
