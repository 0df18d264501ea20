package dev.headroom.it.kill;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.cli.Main;
import dev.headroom.it.support.Mpi;
import dev.headroom.it.support.Run;
import dev.headroom.safetensors.Save;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Signals its own runs of {@code train}. {@code -Dheadroom.signals=20} tries so many moments. */
@EnabledOnOs(value = OS.LINUX, disabledReason = "Other systems number their signals otherwise")
@Tag("long")
class SignalTest {
  private static final int MOMENTS = Integer.getInteger("headroom.signals", 1);
  private static final String MODEL =
      "--layers 1 --width 32 --heads 2 --context 8 --batch 3 --dropout 0.1";
  private static final String ENDLESS = " --steps 1000000000";

  enum Ranks {
    ONE,
    TWO_THREADS,
    MPICH,
    OPEN_MPI
  }

  @TempDir Path root;
  private final Random random = new Random(0);
  private Process process;
  private BufferedReader output;
  private final List<String> lines = new ArrayList<>();

  @AfterEach
  void endWhatIsLeft() {
    if (process != null) {
      process.descendants().forEach(ProcessHandle::destroyForcibly);
      process.destroyForcibly();
    }
  }

  /** Open MPI's launcher kills its ranks soon after a TERM, so there one rank is told directly. */
  @ParameterizedTest
  @CsvSource({"ONE, 143", "TWO_THREADS, 143", "MPICH,", "OPEN_MPI, 143"})
  void aSignalledRunSavesItsStepAndResumesToTheBitsOfAnUnbrokenOne(Ranks ranks, Integer status)
      throws IOException, InterruptedException {
    for (int moment = 0; moment < MOMENTS; moment++) {
      Path folder = root.resolve("stopped-" + moment);
      start(ranks, MODEL + ENDLESS + " --device-budget 128k --save-every 4 --save " + folder);
      int steps = random.nextInt(9);
      awaitLine(steps == 0 ? "GPT-2" : "step " + steps + "/");
      LockSupport.parkNanos(TimeUnit.MICROSECONDS.toNanos(random.nextInt(50_000)));
      send("TERM", ranks == Ranks.OPEN_MPI ? anyRank() : process.toHandle());
      int exited = finish();
      if (status != null) {
        assertThat(exited).as("%s", lines).isEqualTo(status);
      }

      int done = (int) lines.stream().filter(line -> line.startsWith("step ")).count();
      assertThat(lines).containsOnlyOnce("saved step %d in %s".formatted(done, folder));
      assertThat(lines).anyMatch(line -> line.startsWith("stopped; to carry on"));
      new Folder(folder).requireOnlyTheSaveOf(done);
      expectBitsOfAnUnbrokenRun(folder, done, ranks == Ranks.ONE ? 1 : 2);
    }
  }

  /** A pipe stands for a text that takes long to read. */
  @ParameterizedTest
  @CsvSource({"USR1, 138, false", "TERM, 143, true"})
  void aRunThatIsStoppedBeforeItsFirstStepReplacesNoSave(
      String signal, int status, boolean holdsSave) throws IOException, InterruptedException {
    Path folder = root.resolve("run");
    if (holdsSave) {
      train(1, MODEL + " --steps 2 --save " + folder);
    }
    Path pipe = root.resolve("text");
    assertThat(new ProcessBuilder("mkfifo", pipe.toString()).start().waitFor()).isZero();
    start(Ranks.ONE, MODEL + " --overwrite --save " + folder, pipe.toString());
    try (var text = Files.newOutputStream(pipe)) {
      send(signal, process.toHandle());
      awaitLine("SIG" + signal);
      Files.copy(Path.of(Run.TEXT), text);
    }
    assertThat(finish()).as("%s", lines).isEqualTo(status);
    expectBitsOfAnUnbrokenRun(folder, holdsSave ? 2 : 0, 1);
  }

  @Test
  void aSecondSignalStopsAtOnceAndLeavesTheLastSaveAlone()
      throws IOException, InterruptedException {
    Path folder = root.resolve("run");
    train(1, MODEL + " --steps 2 --save " + folder);
    do {
      // At a byte a second, no step ever ends. If the signal comes before it begins, try again.
      start(Ranks.ONE, "--link-rate 1 --resume %s --save %s".formatted(folder, folder));
      awaitLine("GPT-2");
      // One that follows the first too closely counts as its echo.
      while (!process.waitFor(50, TimeUnit.MILLISECONDS)) {
        process.toHandle().destroy();
      }
      assertThat(finish()).isEqualTo(143);
    } while (lines.stream().anyMatch(line -> line.startsWith("stopped before")));
    assertThat(lines.getLast()).startsWith("SIGTERM: finishing");
    new Folder(folder).requireOnlyTheSaveOf(2);
  }

  private void expectBitsOfAnUnbrokenRun(Path folder, int done, int devices) {
    try (Save save = Save.open(folder)) {
      assertThat(save.step()).isEqualTo(done);
    }
    Path unbroken = folder.resolveSibling(folder.getFileName() + "-unbroken");
    train(devices, "--steps 2 --resume %s --save %s".formatted(folder, folder));
    train(devices, "%s --steps %d --save %s".formatted(MODEL, done + 2, unbroken));
    for (String name :
        List.of("model.safetensors", "headroom-step-" + (done + 2) + "/optimizer.safetensors")) {
      assertThat(folder.resolve(name)).hasSameBinaryContentAs(unbroken.resolve(name));
    }
  }

  private static void train(int devices, String options) {
    Run run = Run.of("train --threads 1 --devices %d %s".formatted(devices, options), Run.TEXT);
    assertThat(run.status()).as(run.err()).isZero();
  }

  private void start(Ranks ranks, String options) throws IOException {
    start(ranks, options, Run.TEXT);
  }

  private void start(Ranks ranks, String options, String text) throws IOException {
    String words = "train --threads 1 --devices " + (ranks == Ranks.TWO_THREADS ? "2 " : "1 ");
    List<String> command = new ArrayList<>(Mpi.java(Main.class, (words + options).split(" ", -1)));
    command.add(1, "-XX:TieredStopAtLevel=1");
    command.add(text);
    List<String> launched =
        switch (ranks) {
          case ONE, TWO_THREADS -> command;
          case MPICH -> Mpi.MPICH.launching(2, command);
          case OPEN_MPI -> Mpi.OPEN_MPI.launching(2, command);
        };
    process = new ProcessBuilder(launched).redirectErrorStream(true).start();
    output = process.inputReader();
    lines.clear();
  }

  private ProcessHandle anyRank() {
    List<ProcessHandle> ranks = process.children().toList();
    return ranks.get(random.nextInt(ranks.size()));
  }

  private static void send(String signal, ProcessHandle target)
      throws IOException, InterruptedException {
    String command = "kill -%s %d".formatted(signal, target.pid());
    assertThat(new ProcessBuilder("sh", "-c", command).start().waitFor()).isZero();
  }

  private void awaitLine(String start) throws IOException {
    while (lines.isEmpty() || !lines.getLast().startsWith(start)) {
      String line = output.readLine();
      assertThat(line).as("a line that starts with '%s', after %s", start, lines).isNotNull();
      lines.add(line);
    }
  }

  private int finish() throws InterruptedException {
    output.lines().forEach(lines::add);
    return process.waitFor();
  }
}
