package dev.headroom.tokenizer;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import dev.headroom.api.DataException;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RefusalTest {
  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          model|{type: WordPiece, vocab: {}}|is a WordPiece tokenizer
          model|{vocab: {}, max_input_chars_per_word: 100}|is a WordPiece tokenizer
          model|{vocab: [[a, 0]]}|is a Unigram tokenizer
          model|null|has no model
          pre_tokenizer|{type: Metaspace}|SentencePiece
          pre_tokenizer|null|SentencePiece
          pre_tokenizer|{type: Sequence, pretokenizers: [{type: Whitespace}, {type: ByteLevel}]}|pretokenizers[0].type is "Whitespace"
          pre_tokenizer|{type: Sequence, pretokenizers: [{type: Split, pattern: {Regex: '(?~a)'}}, {type: ByteLevel}]}|pattern.Regex
          normalizer|{type: Precompiled}|normalizer.type is "Precompiled", which is not implemented
          decoder|{type: BPEDecoder}|BPEDecoder
          post_processor|{type: Other}|Other
          model|{merges: [], dropout: 0.1}|model.dropout is 0.1
          model|{merges: [], end_of_word_suffix: '</w>'}|end_of_word_suffix
          model|{merges: [], byte_fallback: true}|byte_fallback
          model|{merges: [], vocab: {a: 0}}|no byte-level token
          model|{merges: [], vocab: {Ġ: -1}}|not a token's id
          model|{merges: ['Ġ a'], vocab: {Ġ: 0, a: 1}}|model.merges[0] is "Ġ a"
          """)
  void aPartThatIsNotImplementedOrIsDamagedIsNamed(String part, String value, String cause)
      throws IOException {
    change("GPT-2", root -> root.add(part, JsonParser.parseString(value)));
    expectRefusal("tokenizer.json", cause);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          tokenizer.model|x|SentencePiece
          vocab.txt|x|WordPiece
          vocab.json|{}|merges.txt is missing
          merges.txt|a b|vocab.json is missing
          tokenizer_config.json|{"tokenizer_class": "ByT5Tokenizer"}|ByT5Tokenizer
          tokenizer.json|{"model": {"vocab|not a whole JSON object
          tokenizer.json|version https://git-lfs|not a whole JSON object
          """)
  void aFolderWithOnlyThisFileIsNotTakenToHaveNoTokenizer(String name, String text, String cause)
      throws IOException {
    Files.writeString(folder.resolve(name), text);
    expectRefusal(cause);
  }

  @Test
  void aFolderWithNoneHasNone() throws IOException {
    Files.writeString(folder.resolve("tokenizer_config.json"), "{\"model_max_length\": 1024}");
    assertThat(Tokenizer.open(folder)).isEmpty();
  }

  @Test
  void twoFilesOfAnotherClassOrOfTwoModelsAreRefused() throws IOException {
    Recorded.named("two files").writeTo(folder);
    Files.writeString(folder.resolve("merges.txt"), "#version: 0.2\n\nQ Q\n");
    expectRefusal("merges.txt", "'Q Q' in line 3");
    Files.writeString(folder.resolve("config.json"), "{\"model_type\": \"clip\"}");
    expectRefusal("model_type is clip");
  }

  @Test
  void aFilePastTheLimitIsNotRead() throws IOException {
    try (RandomAccessFile file =
        new RandomAccessFile(folder.resolve("tokenizer.json").toFile(), "rw")) {
      file.setLength((64 << 20) + 1);
    }
    expectRefusal("limit of 64 MiB");
  }

  @ParameterizedTest
  @CsvSource({"(.*a){20}b, 60", "(a|b)*c, 1000000"})
  void aPatternThatWouldNeverFinishIsNamed(String regex, int length) throws IOException {
    String steps = "[{type: Split, pattern: {Regex: '%s'}}, {type: ByteLevel}]".formatted(regex);
    change(
        "SmolLM",
        root ->
            root.getAsJsonObject("pre_tokenizer")
                .add("pretokenizers", JsonParser.parseString(steps)));
    Tokenizer tokenizer = Tokenizer.open(folder).orElseThrow();
    assertThatThrownBy(() -> tokenizer.encode("a".repeat(length)))
        .isInstanceOf(DataException.class)
        .hasMessageContainingAll("tokenizer.json", "backtracks");
  }

  @Test
  @Tag("long")
  void anyValueInAnyPlaceWorksOrIsRefusedWithItsFile() throws IOException {
    List<JsonElement> values =
        JsonParser.parseString(
                "[null, true, -1, 1e99, 0.5, '', '\\u001b', '\\ud83d', [], [[]], {}]")
            .getAsJsonArray()
            .asList();
    Random random = new Random(1);
    int refused = 0;
    for (int trial = 0; trial < 1000; trial++) {
      Recorded.Case chosen = Recorded.ALL.cases().get(trial % Recorded.ALL.cases().size());
      Path own = chosen.writeTo(Files.createDirectory(folder.resolve("trial-" + trial)));
      List<String> names = new ArrayList<>(chosen.files().keySet());
      Path file = own.resolve(names.get(random.nextInt(names.size())));
      JsonElement root = JsonParser.parseString(Files.readString(file));
      replaceSomewhere(root, values.get(random.nextInt(values.size())), random);
      Files.writeString(file, root.toString().replace("\ud83d\"", "\\ud83d\""));
      try {
        Tokenizer tokenizer = Tokenizer.open(own).orElseThrow();
        var _ = tokenizer.decode(tokenizer.encode(Recorded.ALL.text()));
      } catch (DataException e) {
        assertThat(e.getMessage()).startsWith(own.toString()).doesNotContain("\u001b");
        refused++;
      }
    }
    assertThat(refused).isBetween(300, 900);
  }

  private static boolean replaceSomewhere(JsonElement parent, JsonElement value, Random random) {
    if (parent instanceof JsonObject object && !object.isEmpty()) {
      String key = List.copyOf(object.keySet()).get(random.nextInt(object.size()));
      if (random.nextInt(5) == 0 || !replaceSomewhere(object.get(key), value, random)) {
        object.add(key, value);
      }
      return true;
    }
    if (parent instanceof JsonArray array && !array.isEmpty()) {
      int index = random.nextInt(array.size());
      if (random.nextInt(5) == 0 || !replaceSomewhere(array.get(index), value, random)) {
        array.set(index, value);
      }
      return true;
    }
    return false;
  }

  private void change(String name, Consumer<JsonObject> change) throws IOException {
    Path file = Recorded.named(name).writeTo(folder).resolve("tokenizer.json");
    JsonObject root = JsonParser.parseString(Files.readString(file)).getAsJsonObject();
    change.accept(root);
    Files.writeString(file, root.toString());
  }

  private void expectRefusal(String... parts) {
    assertThatThrownBy(() -> Tokenizer.open(folder))
        .isInstanceOf(DataException.class)
        .hasMessageStartingWith(folder.toString())
        .hasMessageContainingAll(parts);
  }
}
