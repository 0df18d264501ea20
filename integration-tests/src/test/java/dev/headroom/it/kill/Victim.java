package dev.headroom.it.kill;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.headroom.cli.Main;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** The unchanged command line in a child process, watched from outside. Closing kills it. */
final class Victim implements AutoCloseable {
  private static final int KILLED = 128 + 9;

  private final Process process;
  private final Path proc;
  private final Folder folder;
  private final int lastStep;
  private final Path spillFolder;
  private final Thread reader;
  private volatile String output = "";

  Victim(List<String> arguments, Folder folder, int lastStep, Path spillFolder) throws IOException {
    this.folder = folder;
    this.lastStep = lastStep;
    this.spillFolder = spillFolder.toRealPath();
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(
        List.of(
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-XX:-UsePerfData",
            "--add-modules=jdk.incubator.vector",
            "--enable-native-access=ALL-UNNAMED",
            "-cp",
            System.getProperty("java.class.path"),
            Main.class.getName()));
    command.addAll(arguments);
    process = new ProcessBuilder(command).redirectErrorStream(true).start();
    proc = Path.of("/proc", Long.toString(process.pid()));
    reader =
        Thread.ofPlatform()
            .daemon()
            .start(
                () ->
                    process
                        .inputReader(UTF_8)
                        .lines()
                        .forEach(line -> output = String.join("\n", output, line)));
  }

  /** By what it has printed and what lies in the folder. It never says {@link Phase#SPILLING}. */
  Phase phase() {
    String printed = output;
    if (printed.contains("\nsaved step") || (!process.isAlive() && process.exitValue() != KILLED)) {
      return Phase.FINISHED;
    }
    // It prints the model's sizes once it has reserved the folder, and so cleared the leftovers.
    return printed.contains("\nGPT-2, ") ? folder.phaseOfSave(lastStep) : Phase.OPENING;
  }

  /** Whether Linux shows one of its threads in a system call on a spill file. */
  boolean isWritingSpillFile() {
    try (Stream<Path> threads = Files.list(proc.resolve("task"))) {
      for (Path thread : threads.toList()) {
        if (isInCallOnSpillFile(thread)) {
          return true;
        }
      }
    } catch (IOException | UncheckedIOException _) {
      // The thread or the process has ended meanwhile.
    }
    return false;
  }

  /** Sends SIGKILL, and returns where that fell. */
  Phase kill() throws InterruptedException {
    // Through the handle, since the process would also close the pipe with the last lines in it.
    process.toHandle().destroyForcibly();
    int status = process.waitFor();
    reader.join();
    if (status != KILLED && status != 0) {
      throw new AssertionError("train failed by itself:" + output);
    }
    return phase();
  }

  @Override
  public void close() {
    process.toHandle().destroyForcibly();
    process.onExit().join();
  }

  private boolean isInCallOnSpillFile(Path thread) throws IOException {
    // The call's number, then its arguments in hexadecimal; or "running".
    String[] call = Files.readString(thread.resolve("syscall")).split(" ", -1);
    if (call.length < 7 || call[1].length() > "0xffff".length()) {
      return false;
    }
    Path descriptor = proc.resolve("fd").resolve(Long.decode(call[1]).toString());
    if (!Files.readSymbolicLink(descriptor).startsWith(spillFolder)) {
      return false;
    }
    String permissions = PosixFilePermissions.toString(Files.getPosixFilePermissions(descriptor));
    if (!permissions.equals("rw-------")) {
      throw new AssertionError("a spill file is not private: " + permissions);
    }
    return true;
  }
}
