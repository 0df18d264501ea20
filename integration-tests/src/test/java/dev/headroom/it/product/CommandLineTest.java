package dev.headroom.it.product;

import static dev.headroom.it.support.Run.TEXT;
import static dev.headroom.it.support.Run.TINY;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import dev.headroom.it.support.Run;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class CommandLineTest {
  private static final String SMALL =
      "train --backend host --layers 2 --width 24 --heads 3 --context 16 --steps 2";

  private static JsonObject reference(String part) throws IOException {
    return JsonParser.parseString(Files.readString(Path.of(TINY, "reference.json")))
        .getAsJsonObject()
        .getAsJsonObject(part);
  }

  @ParameterizedTest
  @ValueSource(strings = {"host", "opencl"})
  void trainingAndGeneratingMatchPyTorchUnderABudget(String backend) throws IOException {
    Run.requireBackend(backend);
    Run train =
        Run.of("train --json --device-budget 1MiB --backend " + backend, TEXT, "--model", TINY);
    List<JsonElement> expected = reference("train").getAsJsonArray("losses").asList();
    List<JsonElement> losses = train.eachStep("loss");
    assertThat(losses).hasSameSizeAs(expected);
    for (int i = 0; i < losses.size(); i++) {
      assertThat(losses.get(i).getAsDouble())
          .isCloseTo(expected.get(i).getAsDouble(), within(1e-3));
    }
    assertThat(train.json().get("peak_device_bytes").getAsLong()).isLessThanOrEqualTo(1 << 20);
    assertThat(train.json().keySet()).contains("peak_host_bytes", "peak_disk_bytes");
    assertThat(train.json().getAsJsonArray("steps").get(0).getAsJsonObject().keySet())
        .contains(
            "seconds",
            "stall_seconds",
            "bytes_to_device",
            "bytes_from_device",
            "recomputed_stages");
    assertThat(train.err())
        .contains("step 10/10", "memory needed", "memory used", "bytes moved", "time stalled");

    JsonObject continuation = reference("generate");
    Run generate =
        Run.of(
            "generate --json --device-budget 400KiB --backend " + backend,
            "--model",
            TINY,
            "--prompt",
            continuation.get("prompt").getAsString());
    assertThat(generate.eachStep("token"))
        .isEqualTo(continuation.getAsJsonArray("tokens").asList());
    assertThat(generate.json().get("text")).isEqualTo(continuation.get("text"));
  }

  @Test
  void noBudgetPolicyOrLosslessCodecChangesALoss(@TempDir Path spill) {
    List<JsonElement> free = Run.of(SMALL + " --json", TEXT).eachStep("loss");
    for (String options :
        List.of("--eviction lru", "--link-rate 1GB --threads 1", "--codec lossless")) {
      Run tight =
          Run.of(
              SMALL + " --json --device-budget 96KiB --host-budget 96KiB " + options,
              TEXT,
              "--spill-dir",
              spill.toString());
      assertThat(tight.eachStep("loss")).isEqualTo(free);
      assertThat(tight.json().get("peak_disk_bytes").getAsLong()).isPositive();
      assertThat(tight.json().get("peak_host_bytes").getAsLong()).isLessThanOrEqualTo(96 << 10);
    }
    assertThat(spill).isEmptyDirectory();
  }

  @Test
  void aResumedRunCarriesOnWithTheSameLosses(@TempDir Path folder) {
    String save = folder.resolve("save").toString();
    List<JsonElement> losses =
        new ArrayList<>(Run.of(SMALL + " --json", TEXT, "--save", save).eachStep("loss"));
    losses.addAll(
        Run.of(
                "train --json --backend host --steps 2 --device-budget 96k",
                TEXT,
                "--resume",
                save,
                "--save",
                save)
            .eachStep("loss"));
    assertThat(losses)
        .isEqualTo(Run.of(SMALL.replace("--steps 2", "--steps 4 --json"), TEXT).eachStep("loss"));
    assertThat(
            Run.of(
                    "generate --json --backend host --codec int8 --tokens 3 --prompt A --model",
                    save)
                .eachStep("token"))
        .hasSize(3);
  }

  @Test
  void aBudgetTooSmallExits3AndNamesOneThatWorks() {
    Run refused = Run.of(SMALL + " --device-budget 1k", TEXT);
    assertThat(refused.status()).isEqualTo(3);
    String advised = refused.err().strip().replaceAll(".*raise it to (.*) or more", "$1");
    assertThat(Run.of(SMALL, TEXT, "--device-budget", advised).status()).isZero();

    Run full = Run.of(SMALL + " --device-budget 96KiB --host-budget 64KiB --disk-budget 0", TEXT);
    assertThat(full.status()).isEqualTo(3);
    assertThat(full.err()).contains("host budget of 64 KiB");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "--device-budget lots|not a size",
        "--device-budget 1,5GB|comma",
        "--backend metal|cuda, host, opencl",
        "--backend opencl --link-rate 1GB|for the host backend",
        "--eviction fifo|lru, schedule",
        "--codec zip|none",
        "--codec float16|lossless",
        "--resume nowhere|nowhere",
        "--steps -1|--steps",
        "--save-every 2|--save-every needs --save",
        "--overwrite|--overwrite needs --save",
        "--save-every 0 --save nowhere|at least 1",
        "--heads 7|do not divide",
        "--model nowhere|nowhere",
        "--model nowhere --width 8|own sizes",
        "missing.txt|missing.txt",
        "--colour|--colour"
      })
  void badInputExits2InALineOrTwo(String arguments, String cause) {
    Run run = Run.of("train --json " + arguments, TEXT);
    assertThat(run.status()).isEqualTo(2);
    assertThat(run.out()).isEmpty();
    assertThat(run.err()).contains(cause);
    assertThat(run.err().lines()).hasSizeBetween(1, 2);
  }

  @Test
  void aTruncatedModelIsNamed(@TempDir Path model) throws IOException {
    Files.copy(Path.of(TINY, "config.json"), model.resolve("config.json"));
    Path weights = model.resolve("model.safetensors");
    Files.write(
        weights, Arrays.copyOf(Files.readAllBytes(Path.of(TINY, "model.safetensors")), 500_000));
    Run run = Run.of("generate --backend host --prompt x --model", model.toString());
    assertThat(run.status()).isEqualTo(2);
    assertThat(run.err()).contains(weights.toString());
  }

  @Test
  void eachBackendHasDevicesOrAReasonThatItsUseRepeats() {
    List<JsonElement> backends =
        Run.of("devices --json").json().getAsJsonArray("backends").asList();
    assertThat(backends)
        .map(each -> each.getAsJsonObject().get("name").getAsString())
        .containsExactly("cuda", "host", "opencl", "tornado");
    for (JsonElement element : backends) {
      JsonObject backend = element.getAsJsonObject();
      boolean available = backend.get("available").getAsBoolean();
      assertThat(backend.getAsJsonArray("devices").isEmpty()).isNotEqualTo(available);
      if (!available) {
        Run run = Run.of("check --backend " + backend.get("name").getAsString());
        assertThat(run.status()).isEqualTo(2);
        assertThat(run.err()).contains(backend.get("reason").getAsString());
      }
    }
  }
}
