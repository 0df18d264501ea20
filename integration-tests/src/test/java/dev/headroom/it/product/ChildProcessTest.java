package dev.headroom.it.product;

import static dev.headroom.it.support.Run.TEXT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.cli.Main;
import dev.headroom.it.support.Prerequisites;
import dev.headroom.it.support.Run;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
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
  void aSpillFileIsPrivateAndGoneAfterAKill() throws IOException {
    Prerequisites.require(Files.isDirectory(Path.of("/proc/self/fd")), "needs Linux's /proc");
    String options =
        "train --backend host --layers 2 --width 24 --heads 3 --context 16 --steps 1000000 --device-budget 96k --host-budget 96k";
    Process process =
        java(
            Stream.of(
                    Stream.of("--add-modules=jdk.incubator.vector", Main.class.getName()),
                    Stream.of(options.split(" ", -1)),
                    Stream.of(TEXT, "--spill-dir", folder.toString()))
                .flatMap(words -> words)
                .toArray(String[]::new));
    try {
      assertThat(
              process
                  .inputReader(StandardCharsets.UTF_8)
                  .lines()
                  .anyMatch(line -> line.startsWith("step 2/")))
          .isTrue();
      List<String> permissions = new ArrayList<>();
      try (Stream<Path> descriptors = Files.list(Path.of("/proc/" + process.pid() + "/fd"))) {
        for (Path descriptor : descriptors.toList()) {
          if (isIn(folder.toRealPath(), descriptor)) {
            permissions.add(
                PosixFilePermissions.toString(Files.getPosixFilePermissions(descriptor)));
          }
        }
      }
      assertThat(permissions).containsExactly("rw-------");
    } finally {
      process.destroyForcibly().onExit().join();
    }
    assertThat(folder).isEmptyDirectory();
  }

  private static boolean isIn(Path folder, Path descriptor) throws IOException {
    try {
      return Files.readSymbolicLink(descriptor).startsWith(folder);
    } catch (NoSuchFileException closedMeanwhile) {
      return false;
    }
  }

  @Test
  void theManualsFirstProgramPrintsWhatItSays() throws IOException {
    String page = Files.readString(Run.ROOT.resolve("docs/concepts.md"));
    String program = page.split("```java|```\\s+## Opening", -1)[1];
    Process process = java(Files.writeString(folder.resolve("First.java"), program).toString());
    assertThat(process.inputReader(StandardCharsets.UTF_8).lines()).startsWith("Row 3 holds 3.");
  }
}
