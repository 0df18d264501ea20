package dev.headroom.gpt2;

import dev.headroom.api.DataException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The files that {@code transformers} expects beside a model's weights. */
final class Companions {
  private static final List<String> TOKENIZER_FILES =
      List.of(
          "tokenizer.json",
          "tokenizer_config.json",
          "vocab.json",
          "merges.txt",
          "special_tokens_map.json",
          "added_tokens.json",
          "chat_template.jinja");

  /** GPT-2's largest has under 4 MiB. */
  private static final long LARGEST_BYTES = 64 << 20;

  private Companions() {}

  /** Their contents by name, for a model from a folder, or for a fresh one. */
  static Map<String, byte[]> of(Config config, @Nullable Path source) {
    if (source == null) {
      return Map.of(ConfigFile.NAME, ConfigFile.describe(config));
    }
    List<String> names = new ArrayList<>(List.of(ConfigFile.NAME, "generation_config.json"));
    if (config.vocabulary() == Tokenizer.GPT2.vocabulary()) {
      names.addAll(TOKENIZER_FILES);
    }
    Map<String, byte[]> files = new HashMap<>();
    for (String name : names) {
      if (Files.isRegularFile(source.resolve(name))) {
        files.put(name, read(source.resolve(name)));
      }
    }
    ConfigFile.revisedForSave(source).ifPresent(bytes -> files.put(ConfigFile.NAME, bytes));
    return Map.copyOf(files);
  }

  private static byte[] read(Path file) {
    try {
      if (Files.size(file) > LARGEST_BYTES) {
        throw new DataException("%s is too large to be GPT-2's; move it away".formatted(file));
      }
      return Files.readAllBytes(file);
    } catch (IOException e) {
      throw new DataException("Cannot read %s for the save: %s".formatted(file, e), e);
    }
  }
}
