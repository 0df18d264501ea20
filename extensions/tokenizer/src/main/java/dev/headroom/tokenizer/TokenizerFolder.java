package dev.headroom.tokenizer;

import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Tells from a folder's files which tokenizer it holds. */
record TokenizerFolder(Path folder) {
  private static final String WHOLE = "tokenizer.json";
  private static final String TOKENS = "vocab.json";
  private static final String MERGES = "merges.txt";
  private static final String CONFIG = "tokenizer_config.json";
  private static final String SPECIAL_TOKENS = "special_tokens_map.json";
  private static final String ADDED_IDS = "added_tokens.json";

  private static final Map<String, String> OTHER_KINDS =
      new TreeMap<>(
          Map.of(
              "tokenizer.model", "SentencePiece or tiktoken",
              "spiece.model", "SentencePiece",
              "sentencepiece.bpe.model", "SentencePiece",
              "tiktoken.model", "tiktoken",
              "tekken.json", "Tekken",
              "vocab.txt", "WordPiece"));

  static final List<String> FILE_NAMES =
      Stream.concat(
              Stream.of(
                  WHOLE, TOKENS, MERGES, CONFIG, SPECIAL_TOKENS, ADDED_IDS, "chat_template.jinja"),
              OTHER_KINDS.keySet().stream())
          .toList();

  Optional<Tokenizer> open() {
    if (has(WHOLE)) {
      return Optional.of(TokenizerJson.read(json(WHOLE), settings()));
    }
    if (has(TOKENS) && has(MERGES)) {
      return Optional.of(
          VocabAndMerges.read(folder.resolve(TOKENS), folder.resolve(MERGES), kind(), settings()));
    }
    OTHER_KINDS.forEach(
        (name, kind) -> {
          if (has(name)) {
            throw Setting.absent(folder.resolve(name)).otherKind("is a " + kind + " tokenizer");
          }
        });
    if (has(TOKENS) || has(MERGES)) {
      throw Setting.absent(folder.resolve(has(TOKENS) ? MERGES : TOKENS))
          .fault("is missing; copy it too, or %s", WHOLE);
    }
    Setting named = tokenizerClass();
    if (!VocabAndMerges.isGpt2(named)) {
      throw named.fault(
          "is %s, and there is no %s; copy that too, if it has byte-level byte pairs",
          Setting.quote(named.text()), WHOLE);
    }
    return Optional.empty();
  }

  private TokenizerSettings settings() {
    return new TokenizerSettings(json(CONFIG), json(SPECIAL_TOKENS), json(ADDED_IDS));
  }

  private Setting kind() {
    Setting named = tokenizerClass();
    return named.isSet() ? named : json("config.json").get("model_type");
  }

  private Setting tokenizerClass() {
    Setting own = json(CONFIG).get("tokenizer_class");
    return own.isSet() ? own : json("config.json").get("tokenizer_class");
  }

  private Setting json(String name) {
    return has(name) ? Setting.read(folder.resolve(name)) : Setting.absent(folder.resolve(name));
  }

  /** A link that leads nowhere counts, so that it is reported and not passed over. */
  private boolean has(String name) {
    return Files.exists(folder.resolve(name), LinkOption.NOFOLLOW_LINKS);
  }
}
