package dev.headroom.it.soak;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.it.support.Prerequisites;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The quick form of {@code scripts/soak}. */
@Tag("long")
class SoakTest {
  @TempDir Path folder;

  @Test
  void aShortSoakFindsRightBytesAndNoGrossLeak() throws IOException {
    List<String> lines = soak("0.03");
    assertThat(lines).as(String.join("\n", lines)).noneMatch(line -> line.startsWith("FAILED"));
  }

  @Test
  void aLeakOfEachKindFailsIt() throws IOException {
    assertThat(soak("0.005", Gauge.values()))
        .containsAll(Stream.of(Gauge.values()).map(gauge -> "FAILED: " + gauge + " grew").toList());
  }

  private List<String> soak(String minutes, Gauge... leaks) throws IOException {
    Prerequisites.require(Files.isDirectory(Path.of("/proc/self/fd")), "needs Linux's /proc");
    List<String> command =
        new ArrayList<>(
            List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "@src/test/soak.options",
                "-XX:TieredStopAtLevel=1",
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                System.getProperty("java.class.path"),
                Soak.class.getName(),
                folder.toString(),
                minutes));
    Stream.of(leaks).map(Gauge::toString).forEach(command::add);
    Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
    try {
      List<String> lines = process.inputReader(UTF_8).lines().toList();
      assertThat(lines).as(String.join("\n", lines)).anyMatch(line -> line.startsWith("median of"));
      return lines;
    } finally {
      process.destroyForcibly();
    }
  }
}
