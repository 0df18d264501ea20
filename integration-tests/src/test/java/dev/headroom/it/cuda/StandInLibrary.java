package dev.headroom.it.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.it.support.Prerequisites;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Builds the stand-in {@code libcuda.so.1} with gcc, once for each state of its sources. */
public final class StandInLibrary {
  static final String NAME = "libcuda.so.1";

  /** Holds nothing itself: its functions are found in the library that it depends on. */
  static final String MANAGEMENT_NAME = "libnvidia-ml.so.1";

  private static final Path SOURCES = Path.of("src/test/c");
  private static final List<String> COMPILER =
      List.of(
          ("gcc -std=gnu11 -O2 -ftree-vectorize -Wall -Wextra -Werror -shared -fPIC -pthread"
                  + " -fvisibility=hidden -Wl,-Bsymbolic")
              .split(" ", -1));

  private StandInLibrary() {}

  /**
   * The folder that holds the library, for a child process's {@code LD_LIBRARY_PATH}. Such a child
   * prints each violation to standard error, after {@code stand-in CUDA violation:}. Skips the test
   * where the library cannot be built.
   */
  public static synchronized Path folder() {
    Prerequisites.require(
        System.getProperty("os.name").equals("Linux")
            && System.getProperty("os.arch").equals("amd64"),
        "the stand-in CUDA driver needs Linux on x86-64");
    try (Stream<Path> listing = Files.list(SOURCES)) {
      List<Path> sources = listing.sorted().toList();
      Path folder = Path.of("target", "stand-in-driver", fingerprint(sources)).toAbsolutePath();
      if (!Files.exists(folder.resolve(MANAGEMENT_NAME))) {
        Files.createDirectories(folder);
        build(
            sources.stream().map(Path::toString).filter(name -> name.endsWith(".c")).toList(),
            folder,
            NAME);
        build(
            List.of("-Wl,--no-as-needed,-rpath,$ORIGIN", folder.resolve(NAME).toString()),
            folder,
            MANAGEMENT_NAME);
      }
      return folder;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static String fingerprint(List<Path> sources) throws IOException {
    List<String> inputs = new ArrayList<>(COMPILER);
    for (Path source : sources) {
      inputs.add(Files.readString(source));
    }
    return Integer.toHexString(inputs.hashCode());
  }

  private static void build(List<String> inputs, Path folder, String name) throws IOException {
    Path unfinished = folder.resolve("unfinished-" + ProcessHandle.current().pid());
    List<String> command = new ArrayList<>(COMPILER);
    command.addAll(List.of("-Wl,-soname," + name, "-o", unfinished.toString()));
    command.addAll(inputs);
    Process gcc;
    try {
      gcc = new ProcessBuilder(command).redirectErrorStream(true).start();
    } catch (IOException e) {
      Prerequisites.require(false, "the stand-in CUDA driver needs gcc, which is not on the PATH");
      throw e;
    }
    String output = new String(gcc.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    assertThat(gcc.onExit().join().exitValue()).as(output).isZero();
    Files.move(unfinished, folder.resolve(name), StandardCopyOption.ATOMIC_MOVE);
  }
}
