package dev.headroom.tokenizer;

import static org.assertj.core.api.Assertions.assertThat;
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
import org.junit.jupiter.params.provider.ValueSource;

class TextFilesTest {
  private final Tokenizer tokenizer = Tokenizer.bytes();

  @TempDir Path folder;

  @Test
  void joinsFilesBeforeEncoding() throws IOException {
    List<Path> files =
        List.of(
            Files.writeString(folder.resolve("b"), "Hello wor"),
            Files.writeString(folder.resolve("empty"), ""),
            Files.writeString(folder.resolve("a"), "ld"));
    assertThat(tokenizer.read(files)).containsExactly(tokenizer.encode("Hello world"));
  }

  @Test
  void filesSavedOnWindowsReadAsCleanOnes() throws IOException {
    Path file = Files.writeString(folder.resolve("a"), "\uFEFFNaïve\r\n\r\nof\rit\uFEFF\r\n");
    assertThat(tokenizer.read(List.of(file, file)))
        .containsExactly(tokenizer.encode("Naïve\n\nof\rit\uFEFF\n".repeat(2)));
  }

  @ParameterizedTest
  @ValueSource(strings = {"UTF-16", "x-UTF-16LE-BOM", "UTF-16LE", "UTF-16BE"})
  void utf16IsRefusedByName(Charset charset) throws IOException {
    Path file = Files.write(folder.resolve("a"), "To be".getBytes(charset));
    assertThatThrownBy(() -> tokenizer.read(List.of(file)))
        .isInstanceOf(DataException.class)
        .hasMessageContainingAll(file.toString(), "UTF-16", "save it as UTF-8");
  }

  @Test
  void namesAFileThatCannotBeRead() {
    for (Path file : List.of(folder.resolve("absent.txt"), folder)) {
      assertThatThrownBy(() -> tokenizer.read(List.of(file)))
          .isInstanceOf(DataException.class)
          .hasMessageContaining(file.toString());
    }
  }
}
