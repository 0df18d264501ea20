package dev.headroom.backend.opencl;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.Backend;
import dev.headroom.backend.opencl.client.BuildAmidSignals;
import dev.headroom.backend.opencl.client.OpenFirstDevice;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jocl.LibUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@EnabledOnOs(value = OS.LINUX, disabledReason = "uses the ICD loader")
class LoadingTest {
  @TempDir Path folder;

  @Test
  void aLibraryThatCannotBeReplacedIsAvoided() throws Exception {
    Drivers.requireOpenCl();
    Files.createDirectories(folder.resolve(NativeLibraries.BINDING).resolve("in the way"));
    assertThat(probeWith("-Djava.io.tmpdir=" + folder)).startsWith("opencl pinned 64 bytes");
  }

  @Test
  void aTemporaryFolderThatCannotBeWrittenNamesTheRemedy() throws Exception {
    Drivers.requireOpenCl();
    assertThat(probeWith("-Djava.io.tmpdir=" + Files.createFile(folder.resolve("file"))))
        .contains("cannot be written", "-Djava.io.tmpdir");
  }

  @Test
  void withoutADriverTheReasonSaysWhatToInstall() throws Exception {
    String vendors = Files.createDirectory(folder.resolve("vendors")).toString();
    assertThat(
            probe(
                Map.of("OCL_ICD_VENDORS", vendors, "OCL_ICD_FILENAMES", ""),
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                locations(Backend.class, OpenCl.class, LibUtils.class, LoadingTest.class)))
        .startsWith("opencl unavailable")
        .contains("pocl-opencl-icd");
  }

  @Test
  void isFoundAndOpensOnTheModulePath() throws Exception {
    Drivers.requireOpenCl();
    assertThat(
            probe(
                Map.of(),
                "--enable-native-access=dev.headroom.backend.opencl,jocl",
                "-p",
                locations(Backend.class, OpenCl.class, LibUtils.class),
                "--add-modules=ALL-MODULE-PATH",
                "-cp",
                locations(LoadingTest.class)))
        .isEqualTo("opencl pinned 64 bytes in dev.headroom.backend.opencl");
  }

  @Test
  void theTemporaryFolderMayBeRelative() throws Exception {
    Drivers.requireOpenCl();
    assertThat(probeWith("-Djava.io.tmpdir=scratch")).startsWith("opencl pinned 64 bytes");
    assertThat(folder.resolve("scratch").resolve(NativeLibraries.BINDING)).exists();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void theJvmKeepsItsSignalsFromTheDriver(boolean programStartsTheDriver) throws Exception {
    Drivers.requireOpenCl();
    List<String> words = new ArrayList<>();
    words.addAll(List.of("--enable-native-access=ALL-UNNAMED", "-XX:TieredStopAtLevel=1", "-cp"));
    words.add(locations(Backend.class, OpenCl.class, LibUtils.class, LoadingTest.class));
    words.add(BuildAmidSignals.class.getName());
    if (programStartsTheDriver) {
      words.add("first");
    }
    assertThat(java(Map.of(), words)).isEqualTo("7 / 0 throws, builds 0 0 0");
  }

  private String probeWith(String option) throws Exception {
    return probe(
        Map.of(),
        option,
        "--enable-native-access=ALL-UNNAMED",
        "-cp",
        locations(Backend.class, OpenCl.class, LibUtils.class, LoadingTest.class));
  }

  private String probe(Map<String, String> environment, String... options) throws Exception {
    List<String> words = new ArrayList<>(List.of(options));
    words.add(OpenFirstDevice.class.getName());
    return java(environment, words);
  }

  private String java(Map<String, String> environment, List<String> words) throws Exception {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.add("-Djava.io.tmpdir=" + folder);
    command.addAll(words);
    ProcessBuilder builder =
        new ProcessBuilder(command)
            .directory(folder.toFile())
            .redirectError(ProcessBuilder.Redirect.INHERIT);
    builder.environment().putAll(environment);
    Process process = builder.start();
    String output = new String(process.getInputStream().readAllBytes(), UTF_8).strip();
    assertThat(process.waitFor()).as(output).isZero();
    return output;
  }

  private static String locations(Class<?>... types) throws Exception {
    List<String> paths = new ArrayList<>();
    for (Class<?> type : types) {
      paths.add(
          Path.of(type.getProtectionDomain().getCodeSource().getLocation().toURI()).toString());
    }
    return String.join(File.pathSeparator, paths);
  }
}
