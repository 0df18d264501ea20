package dev.headroom.it.ranks;

import static dev.headroom.it.support.Run.TEXT;
import static dev.headroom.it.support.Run.TINY;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import dev.headroom.cli.Main;
import dev.headroom.it.support.Mpi;
import dev.headroom.it.support.Run;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The command line on several devices, and under both MPIs. */
@Tag("long")
class TrainOnRanksTest {
  /** The second loss depends on every gather, sum and update, and the third on the moments. */
  private static final int STEPS = 3;

  private static final String TRAIN = "train --json --context 64 --steps " + STEPS;
  private static final long PARAMETERS_AND_MOMENTS = 3 * 4 * 220_544;

  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({"OPEN_MPI,1,opencl", "MPICH,2,host", "OPEN_MPI,3,opencl", "MPICH,4,opencl"})
  void processesGiveTheReferenceLosses(Mpi mpi, int ranks, String backend) throws IOException {
    Run.requireBackend(backend);
    Run run = mpi.run(ranks, Map.of(), command(backend, TRAIN, TEXT, "--model", TINY));
    expectReference(run, ranks);
    assertThat(run.err()).containsOnlyOnce("step 1/");
  }

  @Test
  void twoHostDevicesGiveTheReferenceLosses() throws IOException {
    Run run =
        Run.of(TRAIN + " --backend host --devices 2 --host-budget 8MiB", TEXT, "--model", TINY);
    expectReference(run, 2);
    assertThat(each(run, "device_index")).containsExactly(0L, 1L);
    assertThat(each(run, "host_budget_bytes")).containsOnly(4L << 20);
    assertThat(run.err()).containsOnlyOnce("step 1/");
  }

  @Test
  void twoOpenClDevicesGiveTheReferenceLosses() throws IOException, InterruptedException {
    Run.requireBackend("opencl");
    ProcessBuilder builder =
        new ProcessBuilder(
                command(
                    "opencl", TRAIN + " --devices 2 --optimizer-on host", TEXT, "--model", TINY))
            .redirectOutput(folder.resolve("out").toFile())
            .redirectError(folder.resolve("err").toFile());
    builder.environment().put("POCL_DEVICES", "pthread pthread");
    Process process = builder.start();
    try {
      assertThat(process.waitFor(2, TimeUnit.MINUTES)).isTrue();
    } finally {
      process.destroyForcibly();
    }
    Run run =
        new Run(
            process.exitValue(),
            Files.readString(folder.resolve("out")),
            Files.readString(folder.resolve("err")));
    expectReference(run, 2);
    assertThat(each(run, "device_index")).containsExactly(0L, 1L);
  }

  @Test
  void whatThreeDevicesSaveTwoProcessesResumeAndGenerateFrom() throws IOException {
    Path saved = folder.resolve("saved");
    Path again = folder.resolve("again");
    Run.of(
            TRAIN + " --backend host --devices 3 --optimizer-on HOST",
            TEXT,
            "--model",
            TINY,
            "--save",
            saved.toString())
        .json();
    Run resumed =
        Mpi.OPEN_MPI.headroom(
            2,
            "train --json --backend host --steps 0",
            TEXT,
            "--resume",
            saved.toString(),
            "--save",
            again.toString());
    assertThat(resumed.json().get("first_step").getAsInt()).isEqualTo(STEPS);
    for (String file : List.of("model.safetensors", "headroom-step-3/optimizer.safetensors")) {
      assertThat(Files.mismatch(saved.resolve(file), again.resolve(file))).isEqualTo(-1);
    }
    String generate = "generate --json --backend host --prompt ROMEO: --tokens 6 --model";
    assertThat(Run.of(generate, again.toString(), "--devices", "2").eachStep("token"))
        .isEqualTo(Run.of(generate, again.toString()).eachStep("token"));
  }

  @ParameterizedTest
  @CsvSource({
    "MPICH, --width 16, 2, disagree on the model",
    "OPEN_MPI, --batch 5, 2, 'the batch: rank 0 has 4, and rank 1 has 5'",
    "MPICH, --device-budget 4k, 3, Rank 1 failed: A device budget of 4 KiB is too small"
  })
  void aRankThatDiffersIsReportedOnce(Mpi mpi, String difference, int status, String message) {
    String small = "train --layers 1 --context 8 ";
    List<String> both = new ArrayList<>(command("host", small.strip(), TEXT));
    both.addAll(List.of(":", "-n", "1"));
    both.addAll(command("host", small + difference, TEXT));
    Run run = mpi.run(1, Map.of(), both);
    assertThat(run.status()).as(run.err()).isEqualTo(status);
    assertThat(run.err()).containsOnlyOnce("headroom: ").contains(message);
  }

  @ParameterizedTest
  @CsvSource({
    "--devices 0, 2, --devices must be at least 1",
    "--devices 2000, 2, from 1 to 1024",
    "--devices 2 --optimizer-on disk, 2, --optimizer-on",
    "--devices 2 --context 100000 --model ../data/gpt2-tiny, 2, positions",
    "--devices 3 --device-budget 64k, 3, raise it to"
  })
  void badInputOnSeveralDevicesIsReportedOnce(String options, int status, String message) {
    Run run = Run.of("train --backend host " + options, TEXT);
    assertThat(run.status()).as(run.err()).isEqualTo(status);
    assertThat(run.err()).containsOnlyOnce("headroom: ").contains(message);
  }

  /** OpenCL's kernels need no optimising compiler, which saves each process seconds. */
  static List<String> command(String backend, String words, String... rest) {
    List<String> command = new ArrayList<>(Mpi.java(Main.class, words.split(" ", -1)));
    if (backend.equals("opencl")) {
      command.add(1, "-XX:TieredStopAtLevel=1");
    }
    command.addAll(List.of("--backend", backend));
    command.addAll(List.of(rest));
    return command;
  }

  private static void expectReference(Run run, int ranks) throws IOException {
    JsonObject reference =
        JsonParser.parseString(Files.readString(Path.of(TINY, "reference.json"))).getAsJsonObject();
    List<JsonElement> losses = reference.getAsJsonObject("train").getAsJsonArray("losses").asList();
    assertThat(doubles(run.eachStep("loss")))
        .containsExactly(doubles(losses.subList(0, STEPS)), within(1e-4));
    assertThat(each(run, "tensor_bytes"))
        .hasSize(ranks)
        .allMatch(bytes -> bytes <= 1.1 * PARAMETERS_AND_MOMENTS / ranks);
  }

  private static double[] doubles(List<JsonElement> numbers) {
    return numbers.stream().mapToDouble(JsonElement::getAsDouble).toArray();
  }

  private static List<Long> each(Run run, String key) {
    return run.json().getAsJsonArray("ranks").asList().stream()
        .map(rank -> rank.getAsJsonObject().get(key).getAsLong())
        .toList();
  }
}
