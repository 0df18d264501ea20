package dev.headroom.it.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.api.Backend;
import dev.headroom.backend.cuda.Cuda;
import dev.headroom.it.support.Prerequisites;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import jcuda.JCudaVersion;
import jcuda.LibUtils;
import jcuda.Pointer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The ways in: class path and module path, and how the native library gets loaded. */
@Tag(StandInDriver.TAG)
class CudaPackagingTest {
  private static final String LIBRARY =
      LibUtils.createLibraryFileName("JCudaDriver-%s-linux-x86_64".formatted(JCudaVersion.get()));
  private static final String PROGRAM = locationOf(RoundTripProgram.class).toString();
  private static final String JARS =
      Stream.of(Backend.class, Cuda.class, Pointer.class)
          .map(type -> locationOf(type).toString())
          .collect(Collectors.joining(File.pathSeparator));

  @TempDir Path folder;

  @Test
  void theModulePathFindsTheBackend() throws IOException {
    String modules = "dev.headroom.backend.cuda";
    assertThat(
            run(
                StandInLibrary.folder(),
                List.of("-p", JARS, "--add-modules", modules, "-cp", PROGRAM),
                modules + ",jcuda"))
        .containsExactly("module " + modules, "read 42");
  }

  @Test
  void aStaleFileUnderTheLibrarysNameIsReplaced() throws IOException {
    Files.writeString(folder.resolve(LIBRARY), "left by an interrupted run");
    assertThat(runOnClassPath(StandInLibrary.folder())).containsExactly("module null", "read 42");
    assertThat(folder.toFile().list()).containsExactly(LIBRARY);
  }

  @Test
  void whatCannotBeReplacedIsAvoided() throws IOException {
    Files.createDirectories(folder.resolve(LIBRARY).resolve("in the way"));
    assertThat(runOnClassPath(StandInLibrary.folder())).contains("read 42");
    assertThat(folder.toFile().list()).containsExactly(LIBRARY);
  }

  @ParameterizedTest
  @ValueSource(strings = {".", "not/yet/there", "taken"})
  void theTemporaryFolderMayBeRelative(String temporary) throws IOException {
    Files.createDirectories(folder.resolve("taken").resolve(LIBRARY).resolve("in the way"));
    List<String> options =
        List.of("-Djava.io.tmpdir=" + temporary, "-cp", PROGRAM + File.pathSeparator + JARS);
    assertThat(run(StandInLibrary.folder(), options, "ALL-UNNAMED")).endsWith("read 42");
  }

  @Test
  void aProgramMayBringAndLoadItsOwnNatives(@TempDir Path natives) throws IOException {
    Path driver = StandInLibrary.folder();
    try (InputStream library = Cuda.class.getResourceAsStream("/OSGI-INF/native/" + LIBRARY)) {
      Files.copy(library, Files.createDirectory(natives.resolve("lib")).resolve(LIBRARY));
    }
    String path = String.join(File.pathSeparator, PROGRAM, JARS, natives.toString());
    assertThat(run(driver, List.of("-cp", path), "ALL-UNNAMED", "own-jcuda-first"))
        .contains("read 42");
  }

  @Test
  void withoutAUsableDriverTheBackendSaysWhatToDo(@TempDir Path broken) throws IOException {
    Prerequisites.require(System.getProperty("os.name").equals("Linux"), "needs Linux's loader");
    // The loader stops at a broken file, so this also hides a real driver.
    Files.writeString(broken.resolve(StandInLibrary.NAME), "no library");
    assertThat(runOnClassPath(broken).getLast()).contains("libcuda.so.1", "install the driver");
    assertThat(folder).isEmptyDirectory();
  }

  private List<String> runOnClassPath(Path driver) throws IOException {
    return run(driver, List.of("-cp", PROGRAM + File.pathSeparator + JARS), "ALL-UNNAMED");
  }

  private List<String> run(
      Path driver, List<String> paths, String nativeAccess, String... arguments)
      throws IOException {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(List.of("-Djava.io.tmpdir=" + folder, "--enable-native-access=" + nativeAccess));
    command.addAll(paths);
    command.add(RoundTripProgram.class.getName());
    command.addAll(List.of(arguments));
    ProcessBuilder builder =
        new ProcessBuilder(command).directory(folder.toFile()).redirectErrorStream(true);
    builder.environment().put("LD_LIBRARY_PATH", driver.toString());
    builder.environment().keySet().removeAll(Set.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"));
    Process process = builder.start();
    String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    assertThat(process.onExit().join().exitValue()).as(output).isZero();
    return output.lines().toList();
  }

  private static Path locationOf(Class<?> type) {
    return Path.of(URI.create(type.getProtectionDomain().getCodeSource().getLocation().toString()));
  }
}
