package dev.headroom.it.product;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.it.support.Run;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ChildProcessTest {
  @TempDir Path folder;

  private static Process java(String... arguments) throws IOException {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(
        List.of(
            "--enable-native-access=ALL-UNNAMED", "-cp", System.getProperty("java.class.path")));
    command.addAll(List.of(arguments));
    ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
    builder.environment().keySet().removeAll(Set.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"));
    return builder.start();
  }

  @Test
  void theManualsFirstProgramPrintsWhatItSays() throws IOException {
    String page = Files.readString(Run.ROOT.resolve("docs/concepts.md"));
    String program = page.split("```java|```\\s+## Opening", -1)[1];
    Process process = java(Files.writeString(folder.resolve("First.java"), program).toString());
    assertThat(process.inputReader(StandardCharsets.UTF_8).lines()).startsWith("Row 3 holds 3.");
  }
}
