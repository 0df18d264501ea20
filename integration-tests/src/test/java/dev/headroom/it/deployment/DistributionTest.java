package dev.headroom.it.deployment;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.it.manual.Page;
import dev.headroom.it.support.Prerequisites;
import dev.headroom.it.support.Run;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The archive of the command line, unpacked in a folder with a space in its name. */
class DistributionTest {
  private static Outside outside;

  @TempDir Path folder;

  @BeforeAll
  static void moveOut(@TempDir Path home) {
    outside = new Outside(home);
  }

  @Test
  void trainsThroughAChainOfSymbolicLinks() throws IOException {
    Path home = outside.distribution();
    Files.createSymbolicLink(home.resolveSibling("a link"), home.resolve("headroom"));
    Path link = Files.createSymbolicLink(home.resolveSibling("headroom"), Path.of("a link"));
    String options = "--backend host --steps 2 --width 24 --context 16 --device-budget 128k --json";
    Run run =
        Child.in(folder, link, "train", home.resolve("data/text/shakespeare.txt"))
            .words(options + " --layers 1 --codec lossless")
            .with("JAVA_HOME", Child.JAVA_HOME)
            .run();
    assertThat(run.eachStep("loss"))
        .isEqualTo(Run.of("train --layers 1 " + options, Run.TEXT).eachStep("loss"));
    assertThat(run.err()).doesNotContain("WARNING");
  }

  @Test
  void passesOverAnOlderJavaInJavaHome() throws IOException {
    Files.writeString(folder.resolve("release"), "JAVA_VERSION=\"17.0.15\"\n");
    Path java = Files.createDirectory(folder.resolve("bin")).resolve("java");
    assertThat(Files.writeString(java, "#!/bin/sh\nexit 1\n").toFile().setExecutable(true))
        .isTrue();
    String path = Child.JAVA_HOME.resolve("bin") + ":" + System.getenv("PATH");
    assertThat(outside.headroom("--help").with("JAVA_HOME", folder).with("PATH", path).succeed())
        .contains("Usage: headroom");
  }

  @ParameterizedTest
  @ValueSource(strings = {"bash --norc", "zsh -f"})
  void tabCompletesCommandsAndOptions(String shell) throws IOException {
    Prerequisites.require(
        Child.in(folder, "sh", "-c", "command -v zsh").run().status() == 0,
        "zsh is not on the PATH");
    // zsh lends the shell under test a terminal, and types into it.
    String typist =
        """
        zmodload zsh/zpty
        zpty shell $1
        zpty -w shell 'headroom() { echo "$*" >typed; }; source "$COMPLETION"'
        zpty -w shell $'headroom tr\\t--device-b\\t1M; exit'
        zpty -r shell
        """;
    Child.in(folder, "zsh", "-fc", typist + "true", "typist", shell)
        .with("COMPLETION", outside.distribution().resolve("completion.sh"))
        .with("HOME", folder)
        .with("TERM", "xterm")
        .succeed();
    assertThat(folder.resolve("typed")).hasContent("train --device-budget 1M");
  }

  @Test
  void theManualsLinksStayInsideTheArchive() throws IOException {
    assertThat(Page.allIn(outside.distribution()).stream().flatMap(Page::brokenLinks)).isEmpty();
  }

  @Test
  void holdsEveryProgramAndInputThatTheManualGivesUsers() throws IOException {
    Set<String> forContributors = Set.of("docs/architecture.md", "docs/testing.md");
    Set<String> buildFromSources =
        Set.of("scripts/bundle", "scripts/distribution", "scripts/generate-ptx");
    Path home = outside.distribution();
    List<String> named =
        Page.allIn(home).stream()
            .filter(page -> !forContributors.contains(page.name()))
            .flatMap(Page::codeWords)
            .filter(
                word -> word.matches("[\\w.-]+(/[\\w.-]+)+") && !buildFromSources.contains(word))
            .filter(word -> Files.isRegularFile(Run.ROOT.resolve(word)))
            .filter(word -> !word.contains("target/"))
            .toList();
    assertThat(named)
        .contains("scripts/snapshot_to_trace.py", "data/text/shakespeare.txt")
        .allSatisfy(
            file -> {
              assertThat(home.resolve(file)).isRegularFile();
              assertThat(Files.isExecutable(home.resolve(file)))
                  .as(file)
                  .isEqualTo(Files.isExecutable(Run.ROOT.resolve(file)));
            });
  }

  @ParameterizedTest
  @CsvSource({
    "MPI_LOCALNRANKS, 2, 25.000000",
    "OMPI_COMM_WORLD_LOCAL_SIZE, 8, 6.250000",
    "SLURM_STEP_TASKS_PER_NODE, 48(x2), 1.040000"
  })
  void theHeapsOfAMachinesRanksTakeAtMostHalfOfIt(String variable, String ranks, String percent)
      throws IOException {
    Child launcher =
        outside
            .headroom("--help")
            .with(variable, ranks)
            .with("HEADROOM_JAVA_OPTIONS", "-XX:+PrintFlagsFinal");
    assertThat(launcher.succeed()).containsPattern("MaxRAMPercentage +=.? " + percent);
  }

  @Test
  void saysWhereTheBenchmarksAre() throws IOException {
    Run run = outside.headroom("benchmark", "link").run();
    assertThat(run.status()).isEqualTo(2);
    assertThat(run.err()).contains("no benchmarks", "portable bundle");
  }

  @Test
  void aMissingPluginIsAnError() throws IOException {
    Run run = outside.headroom("devices").with("HEADROOM_PLUGINS", "no such.jar").run();
    assertThat(run.status()).isEqualTo(2);
    assertThat(run.err()).contains("no such.jar, which does not exist");
  }
}
