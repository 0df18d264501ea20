package dev.headroom.backend.tornado;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Each way of starting wrongly, in a JVM of its own that has no OpenCL driver. */
class AvailabilityTest {
  private static final String SDK_FLAGS =
      "@" + Path.of(String.valueOf(System.getenv("TORNADOVM_HOME")), "tornado-argfile");

  @TempDir Path noDrivers;

  static final class Program {
    private Program() {}

    static void main() {
      IO.println(Tornado.backend().availability());
    }
  }

  @Test
  void withoutTheSdksFlagsItNamesThem() throws IOException {
    assertThat(standardOutput()).contains("unavailable", "@$TORNADOVM_HOME/tornado-argfile");
  }

  @Test
  void itRefusesARuntimeThatFallsBackToTheHost() throws IOException {
    assertThat(standardOutput(SDK_FLAGS))
        .contains("unavailable", "-Dtornado.recover.bailout=false");
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void withoutADriverItGivesAReasonAndPrintsNothing() throws IOException {
    assertThat(standardOutput(SDK_FLAGS, "-Dtornado.recover.bailout=false"))
        .contains("unavailable", "OpenCL driver")
        .hasLineCount(1);
  }

  private String standardOutput(String... flags) throws IOException {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(List.of(flags));
    command.addAll(List.of("-cp", System.getProperty("java.class.path"), Program.class.getName()));
    ProcessBuilder builder =
        new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.DISCARD);
    builder.environment().put("OCL_ICD_VENDORS", noDrivers.toString());
    return new String(builder.start().getInputStream().readAllBytes(), UTF_8);
  }
}
