package dev.headroom.gpt2;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headroom.api.DataException;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class TokenizerTest {
  @TempDir Path folder;

  @Test
  void vocabularyChoosesTheTokenizer() {
    assertThat(Tokenizer.forVocabulary(256).encode("aé")).containsExactly(97, 195, 169);
    assertThat(Tokenizer.forVocabulary(50_257).encode("Hello world<|endoftext|>"))
        .containsExactly(15496, 995, 50256);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Tokenizer.forVocabulary(1000))
        .withMessageContainingAll("1000", "256", "50257");
  }

  @ParameterizedTest
  @EnumSource
  void decodingUndoesEncoding(Tokenizer tokenizer) {
    String text = "<|endoftext|> Naïve  日本語\r\n🙂<|endoftext|>.";
    assertThat(tokenizer.decode(tokenizer.encode(text))).isEqualTo(text);
  }

  @ParameterizedTest
  @EnumSource
  void joinsFilesBeforeEncoding(Tokenizer tokenizer) throws IOException {
    List<Path> files =
        List.of(
            Files.writeString(folder.resolve("b"), "Hello wor"),
            Files.writeString(folder.resolve("empty"), ""),
            Files.writeString(folder.resolve("a"), "ld"));
    assertThat(tokenizer.read(files)).containsExactly(tokenizer.encode("Hello world"));
  }

  @ParameterizedTest
  @EnumSource
  void filesSavedOnWindowsReadAsCleanOnes(Tokenizer tokenizer) throws IOException {
    Path file = Files.writeString(folder.resolve("a"), "\uFEFFNaïve\r\n\r\nof\rit\uFEFF\r\n");
    assertThat(tokenizer.read(List.of(file, file)))
        .containsExactly(tokenizer.encode("Naïve\n\nof\rit\uFEFF\n".repeat(2)));
  }

  @ParameterizedTest
  @ValueSource(strings = {"UTF-16", "x-UTF-16LE-BOM", "UTF-16LE", "UTF-16BE"})
  void utf16IsRefusedByName(Charset charset) throws IOException {
    Path file = Files.write(folder.resolve("a"), "To be".getBytes(charset));
    assertThatThrownBy(() -> Tokenizer.BYTES.read(List.of(file)))
        .isInstanceOf(DataException.class)
        .hasMessageContainingAll(file.toString(), "UTF-16", "save it as UTF-8");
  }

  @Test
  void namesAFileThatCannotBeRead() {
    for (Path file : List.of(folder.resolve("absent.txt"), folder)) {
      assertThatThrownBy(() -> Tokenizer.BYTES.read(List.of(file)))
          .isInstanceOf(DataException.class)
          .hasMessageContaining(file.toString());
    }
  }
}
