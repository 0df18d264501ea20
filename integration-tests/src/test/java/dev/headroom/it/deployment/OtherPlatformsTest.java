package dev.headroom.it.deployment;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.it.support.Run;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Takes the paths meant for other systems, by telling the JVM that it runs on one and leaving out
 * the module with direct I/O. The kernel, the file system and the C library stay this machine's.
 */
@Tag("long")
class OtherPlatformsTest {
  private static final String TRAIN =
      "train --backend host --layers 2 --width 24 --heads 3 --context 16 --steps 2"
          + " --device-budget 192k --host-budget 96k --json";

  @ParameterizedTest
  @CsvSource({"Mac OS X, true", "Windows 11, false"})
  void whatIsMissingTurnsOffWithAReasonAndResultsStay(
      String system, boolean runsTheKit, @TempDir Path folder) {
    Run run =
        Child.java(
                Run.ROOT,
                "-Dos.name=" + system,
                "-Dconformance=" + runsTheKit,
                "-Djava.io.tmpdir=" + folder,
                "--limit-modules=java.se,jdk.incubator.vector,jdk.jfr,jdk.management",
                "--add-modules=jdk.incubator.vector",
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                System.getProperty("java.class.path"),
                ElsewhereProgram.class.getName())
            .words(TRAIN + " data/text/shakespeare.txt")
            .run();

    assertThat(run.eachStep("loss")).isEqualTo(Run.of(TRAIN, Run.TEXT).eachStep("loss"));
    assertThat(run.json().get("peak_disk_bytes").getAsLong()).isPositive();
    assertThat(run.err())
        .contains("NUMA: binding memory to a NUMA node needs Linux on x86-64")
        .contains("virtual memory: the host backend has none for this device on " + system)
        .contains("No direct I/O in")
        .contains("cuda: unavailable", "opencl: unavailable")
        .doesNotContain("probe failed", "FAILED");
    if (runsTheKit) {
      assertThat(run.err()).contains("PASSED", "SKIPPED virtual");
    }
  }
}
