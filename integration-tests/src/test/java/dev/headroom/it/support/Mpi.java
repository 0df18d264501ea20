package dev.headroom.it.support;

import dev.headroom.cli.Main;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** Debian's two launchers, kept to loopback and shared memory, for any user and any core count. */
public enum Mpi {
  MPICH("mpiexec.mpich -launcher fork -hosts 127.0.0.1 -iface lo -genv UCX_TLS self,sm"),
  OPEN_MPI(
      "mpiexec.openmpi --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1"
          + " --mca btl self,vader --mca oob_tcp_if_include lo");

  private static final int TIMEOUT_SECONDS = 120;

  private final String launcher;

  Mpi(String launcher) {
    this.launcher = launcher;
  }

  /** Runs the command line on each rank, with arguments as {@link Run#of} takes them. */
  public Run headroom(int ranks, String words, String... rest) {
    String[] arguments =
        Stream.concat(Stream.of(words.split(" ", -1)), Stream.of(rest)).toArray(String[]::new);
    return run(ranks, Map.of(), java(Main.class, arguments));
  }

  /** The command that runs a class of the tests' class path. */
  public static List<String> java(Class<?> main, String... arguments) {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(List.of("-XX:+UseSerialGC", "-XX:-UsePerfData"));
    if (main.getSimpleName().equals("Main")) {
      // The commands' kernels need the Vector API, and they alone the optimising compiler.
      command.add("--add-modules=jdk.incubator.vector");
      command.addAll(List.of("-XX:+UnlockDiagnosticVMOptions", "-XX:-DisplayVMOutput"));
      command.add("-XX:CompilerDirectivesFile=" + Run.ROOT.resolve("scripts/compile-kernels.json"));
    } else {
      command.add("-XX:TieredStopAtLevel=1");
    }
    command.addAll(List.of("--enable-native-access=ALL-UNNAMED", "-cp"));
    command.addAll(List.of(System.getProperty("java.class.path"), main.getName()));
    command.addAll(List.of(arguments));
    return command;
  }

  /** The command that starts a job. Skips the test if this MPI is not installed. */
  public List<String> launching(int ranks, List<String> command) {
    List<String> words = new ArrayList<>(List.of(launcher.split(" ", -1)));
    String program = words.getFirst();
    Prerequisites.require(
        Stream.of(System.getenv("PATH").split(File.pathSeparator, -1))
            .anyMatch(folder -> Files.isExecutable(Path.of(folder, program))),
        program + " is not installed; Debian has it in mpich or openmpi-bin");
    words.addAll(List.of("-n", String.valueOf(ranks)));
    words.addAll(command);
    return words;
  }

  /** Runs a job to its end. */
  public Run run(int ranks, Map<String, String> environment, List<String> command) {
    return alone(environment, launching(ranks, command));
  }

  /** Runs one process to its end, with no launcher. */
  public static Run alone(Map<String, String> environment, List<String> command) {
    ProcessBuilder builder = new ProcessBuilder(command);
    builder.environment().putAll(environment);
    try {
      return finish(builder);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new AssertionError(e);
    }
  }

  private static Run finish(ProcessBuilder builder) throws IOException, InterruptedException {
    Path out = Files.createTempFile("mpi", ".out");
    Path err = Files.createTempFile("mpi", ".err");
    Process job = builder.redirectOutput(out.toFile()).redirectError(err.toFile()).start();
    try {
      if (!job.waitFor(TIMEOUT_SECONDS, TimeUnit.SECONDS)) {
        throw new AssertionError("The job hung: " + Files.readString(out) + Files.readString(err));
      }
      return new Run(job.exitValue(), Files.readString(out), Files.readString(err));
    } finally {
      job.descendants().forEach(ProcessHandle::destroyForcibly);
      job.destroyForcibly();
      Files.delete(out);
      Files.delete(err);
    }
  }
}
