package dev.headroom.tokenizer;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class TokenizerTest {
  @TempDir Path folder;

  static List<Recorded.Case> recorded() {
    return Recorded.ALL.cases();
  }

  @ParameterizedTest
  @MethodSource("recorded")
  void givesTheIdsOfHuggingFacesLibraries(Recorded.Case expected) throws IOException {
    assertThat(Arrays.stream(expected.openIn(folder).encode(Recorded.ALL.text())).boxed())
        .containsExactlyElementsOf(expected.ids());
  }

  @Test
  void bytesNeedNoFiles() {
    assertThat(Tokenizer.bytes().encode("aé")).containsExactly(97, 195, 169);
  }

  @Test
  void decodingUndoesEncoding() throws IOException {
    int[] characters = (Recorded.ALL.text() + "ÿ\u00adĠ").codePoints().toArray();
    Random random = new Random(1);
    for (Tokenizer tokenizer : all()) {
      assertThat(tokenizer.decode(tokenizer.encode(Recorded.ALL.text())))
          .isEqualTo(Recorded.ALL.text());
      for (int length = 0; length < 200; length++) {
        int[] chosen = random.ints(length, 0, characters.length).map(i -> characters[i]).toArray();
        String text = new String(chosen, 0, length);
        assertThat(tokenizer.decode(tokenizer.encode(text))).isEqualTo(text);
      }
    }
  }

  @Test
  void aTokenThatOnlyPadsTheModelsTableHasNoText() throws IOException {
    for (Tokenizer tokenizer : all()) {
      assertThat(tokenizer.decode(50_303, tokenizer.encode("a")[0])).isEqualTo("a");
    }
  }

  @Test
  void aCharacterIsGivenWithItsLastToken() {
    Decoder decoder = Tokenizer.bytes().decoder();
    assertThat(Arrays.stream(Tokenizer.bytes().encode("a🙂\uFFFD")).mapToObj(decoder::next))
        .containsExactly("a", "", "", "", "🙂", "", "", "\uFFFD");
    assertThat(decoder.next(0xE6) + decoder.next('b')).isEqualTo("\uFFFDb");
    assertThat(decoder.next(0xE6)).isEmpty();
    assertThat(decoder.finish()).isEqualTo("\uFFFD");
  }

  /** A method that is quadratic in a word's length would not finish. */
  @ParameterizedTest
  @ValueSource(strings = {" ", "the", "\n", "7", "日", "<|end"})
  void aVeryLongWordIsEncoded(String unit) throws IOException {
    Tokenizer tokenizer = Recorded.named("Llama 3").openIn(folder);
    String text = unit.repeat(300_000 / unit.length()) + ".";
    assertThat(tokenizer.decode(tokenizer.encode(text)).endsWith(text)).isTrue();
  }

  @Test
  void filesSavedOnWindowsGiveTheSameTokens() throws IOException {
    Recorded.Case expected = Recorded.named("two files");
    expected.writeTo(folder);
    for (Path file : List.of(folder.resolve("vocab.json"), folder.resolve("merges.txt"))) {
      Files.writeString(
          file, "\uFEFF" + Files.readString(file).replace("\n", " \r\n") + "\r\n\r\n");
    }
    assertThat(
            Arrays.stream(Tokenizer.open(folder).orElseThrow().encode(Recorded.ALL.text())).boxed())
        .containsExactlyElementsOf(expected.ids());
  }

  @Test
  void tokensThatOnlyTheSettingsAddFollowThoseOfTheWholeFile() throws IOException {
    Files.writeString(
        folder.resolve("tokenizer_config.json"),
        "{\"added_tokens_decoder\": {\"621\": {\"content\": \"<think>\"}}, \"pad_token\": \"<p>\"}");
    assertThat(Recorded.named("RoBERTa").openIn(folder).encode("<p><think><mask>"))
        .containsExactly(1, 622, 621, 620, 2);
  }

  @Test
  void theSettingsDecideOnASpaceBeforeTheFirstWord() throws IOException {
    Files.writeString(folder.resolve("tokenizer_config.json"), "{\"add_prefix_space\": true}");
    assertThat(
            Arrays.stream(Recorded.named("GPT-2").openIn(folder).encode(Recorded.ALL.text()))
                .boxed())
        .containsExactlyElementsOf(Recorded.named("a space first").ids());
  }

  private List<Tokenizer> all() throws IOException {
    return List.of(Tokenizer.bytes(), Recorded.named("added_tokens.json").openIn(folder));
  }
}
