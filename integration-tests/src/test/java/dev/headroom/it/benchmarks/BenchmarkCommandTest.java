package dev.headroom.it.benchmarks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.InstanceOfAssertFactories.DOUBLE;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import dev.headroom.benchmarks.Main;
import dev.headroom.it.cuda.StandInLibrary;
import dev.headroom.it.support.Mpi;
import dev.headroom.it.support.OnnxModels;
import dev.headroom.it.support.Prerequisites;
import dev.headroom.it.support.Run;
import dev.headroom.simulated.Call;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * The command's workings, and the GPU benchmarks on the stand-in driver. No timing is looked at.
 */
@Tag("long")
class BenchmarkCommandTest {
  @TempDir Path folder;

  @Test
  void theGpuBenchmarksRunOnTheStandInAndNeverPassForHardware() throws Exception {
    Run run =
        benchmark(
            Map.of("STAND_IN_INTERPRET", "1"),
            "gpu-allocation gpu-link gpu-stream gpu-traces:resnet50 --json --python no-such-python");

    assertThat(run.err()).contains("No figure below is from a GPU").doesNotContain("violation");
    assertThat(objects(run.json().getAsJsonObject("hardware"), "devices"))
        .noneMatch(
            device -> text(device, "kind").equals("gpu") && text(device, "backend").equals("cuda"));
    assertThat(objects(run.json(), "benchmarks"))
        .hasSize(4)
        .allSatisfy(
            each -> {
              assertThat(text(each, "status")).isEqualTo("done");
              assertThat(each.get("simulated").toString()).contains("stand-in");
              assertThat(each.get("not_measured").toString()).contains("PyTorch", "no-such-python");
              assertThat(objects(each, "figures"))
                  .isNotEmpty()
                  .allMatch(figure -> figure.get("value").getAsDouble() > 0)
                  .allMatch(figure -> figure.get("met").isJsonNull());
            });
  }

  @Test
  void theModelIsHeldAgainstTheStandIn() throws Exception {
    Run run =
        benchmark(
            Map.of("STAND_IN_INTERPRET", "1"),
            "gpu-modelled:calls gpu-modelled:train-85m-varied-50 --json");

    assertThat(run.status()).as(run.err()).isZero();
    assertThat(run.err()).doesNotContain("violation");
    List<JsonObject> runs = objects(run.json(), "benchmarks");
    assertThat(runs).allMatch(each -> each.get("simulated").toString().contains("stand-in"));
    assertThat(Call.values())
        .allSatisfy(
            call ->
                assertThat(objects(runs.getFirst(), "figures"))
                    .filteredOn(
                        figure ->
                            text(figure, "name")
                                .startsWith(call.name().toLowerCase(Locale.ROOT).replace('_', ' ')))
                    .anyMatch(figure -> besideOf(figure) >= (double) call.nanos() / 1e9));
    JsonObject uploads = objects(runs.getLast(), "figures").getLast();
    assertThat(uploads.get("value").getAsDouble()).isPositive();
    assertThat(besideOf(uploads)).isPositive();
  }

  @Test
  void modelledAndFairnessRunAndCarryTheirGoals() throws Exception {
    Run run = benchmark(Map.of(), "modelled:train-85m-varied-50 fairness --smoke --json");

    assertThat(run.status()).as(run.err()).isZero();
    List<JsonObject> runs = objects(run.json(), "benchmarks");
    assertThat(runs.getFirst().get("simulated").toString()).contains("modelled");
    assertThat(runs)
        .map(BenchmarkCommandTest::goals)
        .containsExactly(List.of(30e-6, 0.0), List.of(3.0, 2e-3));
    JsonObject crowd = objects(runs.getLast(), "figures").getFirst();
    assertThat(objects(crowd, "beside").getLast().get("value").getAsDouble()).isBetween(1.0, 10.0);
  }

  @Test
  void onnxSessionsMeetEveryGoalThatIsNoTimeOrOfTheProcess() throws Exception {
    Run run =
        benchmark(
            Map.of(),
            "onnx --smoke --json --onnx-model " + OnnxModels.miniLm("model_quantized.onnx"));

    assertThat(run.status()).as(run.err()).isZero();
    List<JsonObject> runs = objects(run.json(), "benchmarks");
    assertThat(runs.stream().flatMap(one -> goals(one).stream())).hasSize(10);
    assertThat(runs.stream().flatMap(one -> objects(one, "figures").stream()))
        .filteredOn(figure -> !text(figure, "name").matches(".*(stock run|a switch|process).*"))
        .hasSize(6)
        .allSatisfy(
            figure ->
                assertThat(figure.get("value").getAsDouble())
                    .as("%s", figure)
                    .isLessThanOrEqualTo(figure.get("at_most").getAsDouble()));
  }

  @Test
  void cachesMeetEveryGoalThatIsNoTime() throws Exception {
    Run run = benchmark(Map.of(), "caches --smoke --json");

    assertThat(run.status()).as(run.err()).isZero();
    JsonObject caches = objects(run.json(), "benchmarks").getFirst();
    assertThat(goals(caches)).containsExactly(1.25, 10e-6, 1.25, 10e-6, 1.0, 1.0, 1.0, 50e-6);
    assertThat(objects(caches, "figures"))
        .filteredOn(figure -> text(figure, "unit").equals("ratio"))
        .allSatisfy(
            figure ->
                assertThat(figure.get("value").getAsDouble())
                    .isBetween(1.0, figure.get("at_most").getAsDouble()));
  }

  @Test
  void policiesRunEveryWorkloadAndNoneBeatsTheBound() throws Exception {
    StringBuilder routes =
        new StringBuilder("# layer=0 expert_bytes=3000000 dense_bytes=4000000\n");
    routes.append("turn,phase,step,layer,slot,expert\n0,0,0,0,0,99\n");
    for (int step = 1; step <= 40; step++) {
      routes.append("0,1,%d,0,0,%d\n".formatted(step, step * step % 23));
    }
    Files.writeString(
        Files.createDirectories(folder.resolve("data/experts")).resolve("tiny.csv"), routes);

    Run run = benchmark(Map.of(), "policies --smoke --json --data data");

    assertThat(run.status()).as(run.err()).isZero();
    assertThat(run.err()).contains("tiny: 80 leases").doesNotContain("not measured");
    List<JsonObject> runs = objects(run.json(), "benchmarks");
    assertThat(runs).allMatch(each -> goals(each).contains(1.05));
    assertThat(runs).flatMap(BenchmarkCommandTest::goals).contains(0.02, 1.15, 0.56);
    assertThat(runs)
        .flatMap(each -> objects(each, "figures"))
        .allSatisfy(
            figure -> {
              List<JsonObject> beside = objects(figure, "beside");
              double bound = beside.getLast().get("value").getAsDouble();
              assertThat(bound).isPositive();
              assertThat(beside)
                  .filteredOn(each -> text(each, "unit").equals("bytes"))
                  .allMatch(each -> each.get("value").getAsDouble() >= bound);
            });
  }

  @Test
  void arraysMoveEachByteOnceAndSayWhenThereIsNoNumPy() throws Exception {
    Run run =
        benchmark(
            Map.of(), "arrays --backend host --smoke --json --python no-such-python --spill-dir .");

    assertThat(run.status()).as(run.err()).isZero();
    List<JsonObject> runs = objects(run.json(), "benchmarks");
    assertThat(runs)
        .map(each -> text(each, "status"))
        .containsExactly("done", "done", "done", "skipped");
    assertThat(runs).flatMap(BenchmarkCommandTest::goals).contains(1.05, 50e-6, 1.0, 0.0);
    assertThat(values(runs.get(0), "slabs")).singleElement(DOUBLE).isBetween(0.9, 1.05);
    assertThat(values(runs.get(2), "downloaded")).containsExactly(1.0, 1.0);
    assertThat(values(runs.get(2), "spilled")).containsExactly(0.0, 0.0);
    assertThat(runs.get(2).get("not_measured").toString()).contains("NumPy", "no-such-python");
  }

  @Test
  void blocksTakeOneCopyEachBesideBothBindings() throws Exception {
    Run.requireBackend("opencl");
    Run run = benchmark(Map.of(), "arrays:opencl-blocks arrays:cuda-blocks --smoke --json");

    assertThat(run.status()).as(run.err()).isZero();
    assertThat(run.err()).contains("JOCL's Rect calls", "cuMemcpy3D").doesNotContain("violation");
    assertThat(objects(run.json(), "benchmarks"))
        .flatMap(each -> objects(each, "figures"))
        .filteredOn(figure -> text(figure, "name").contains("driver calls"))
        .hasSize(4)
        .allSatisfy(figure -> assertThat(besideOf(figure)).isBetween(1.0, 2.0));
  }

  @Test
  void theStencilAndTheProductRunOnOpenCl() throws Exception {
    Run.requireBackend("opencl");
    Prerequisites.requireClBlast();
    Run run = benchmark(Map.of(), "arrays:opencl-stencil arrays:opencl-product --smoke --json");

    assertThat(run.status()).as(run.err()).isZero();
    assertThat(objects(run.json(), "benchmarks"))
        .map(BenchmarkCommandTest::goals)
        .containsExactly(List.of(1.05), List.of(1.15));
  }

  @Test
  void theGpuGroupHasARunForEachModelledCase() throws Exception {
    List<String> names =
        objects(benchmark(Map.of(), "gpu modelled --list --json").json(), "benchmarks").stream()
            .map(each -> text(each, "name"))
            .toList();

    assertThat(names)
        .filteredOn(name -> name.startsWith("modelled:"))
        .isNotEmpty()
        .allMatch(name -> names.contains("gpu-" + name));
  }

  @Test
  void aFailureAndASkipSayWhyAndTheRestGoOnAndMarkTheirMisses() throws Exception {
    // Far costlier to recompute than the chain whose name and goals it takes.
    Files.writeString(
        Files.createDirectories(folder.resolve("more data/Chains")).resolve("gpt2.CSV"),
        "stage,name,forward_flops,output_bytes,saved_bytes\n1,a,90,1,900\n2,b,10,1,900\n");

    // Here the stand-in runs no kernel, so the streamed result is wrong.
    Run run =
        benchmark(
            Map.of(),
            "gpu-stream layout chains --json --python no-such-python --data",
            "more data");

    assertThat(run.status()).as(run.err()).isEqualTo(1);
    JsonObject json = JsonParser.parseString(run.out()).getAsJsonObject();
    List<JsonObject> runs = objects(json, "benchmarks");
    assertThat(runs).map(each -> text(each, "status")).containsExactly("failed", "skipped", "done");
    assertThat(text(runs.get(0), "reason")).contains("wrong result");
    assertThat(text(runs.get(1), "reason")).contains("minimalloc", "--data");
    assertThat(objects(runs.get(2), "figures"))
        .hasSize(8)
        .allMatch(
            figure ->
                figure.get("met").getAsBoolean() == text(figure, "name").startsWith("resnet50"));
    assertThat(run.err().substring(run.err().indexOf("Summary")))
        .contains("1 done, 1 skipped, 1 failed; goals: 4 met, 4 missed")
        .containsPattern("chains +gpt2 in 70% .* 0.900 +goal: at most 0.200, MISS");
  }

  @Test
  void theGpuBenchmarksAndTheirPeersTakeTheChosenDevice() throws Exception {
    Path python =
        Files.writeString(
            folder.resolve("python"), "#!/bin/sh\necho \"sees $CUDA_VISIBLE_DEVICES\"\n");
    assertThat(python.toFile().setExecutable(true)).isTrue();

    Run run =
        benchmark(
            Map.of("CUDA_VISIBLE_DEVICES", "4,7"),
            "gpu-allocation --device-index 1 --python",
            python.toString());

    assertThat(run.status()).as(run.err()).isZero();
    assertThat(run.out()).contains("on Stand-in 1", "sees 7").doesNotContain("Stand-in 0");
  }

  @Test
  void aDeviceThatNoBackendHasIsRefusedBeforeAnyRunStarts() throws Exception {
    Run run = benchmark(Map.of(), "chains --device-index 99");

    assertThat(run.status()).isEqualTo(2);
    assertThat(run.out()).isEmpty();
    assertThat(run.err()).contains("No backend has a device 99");
  }

  @Test
  void aRunIsStoppedAtTheTimeLimit() throws Exception {
    Run run = benchmark(Map.of(), "checkpoint --time-limit 1");

    assertThat(run.status()).isEqualTo(1);
    assertThat(run.out()).contains("FAILED checkpoint: It was stopped at the time limit");
  }

  @Test
  void aMistypedRunIsRefusedBeforeAnyStarts() throws Exception {
    Run run = benchmark(Map.of(), "chains spill:huge");

    assertThat(run.status()).isEqualTo(2);
    assertThat(run.out()).isEmpty();
    assertThat(run.err()).contains("spill:huge", "spill:standard, spill:large");
  }

  @Test
  void aMistypedSpillFolderIsRefusedBeforeAnyStarts() throws Exception {
    Run run = benchmark(Map.of(), "chains disk --spill-dir missing");

    assertThat(run.status()).isEqualTo(2);
    assertThat(run.out()).isEmpty();
    assertThat(run.err()).contains("--spill-dir names missing");
  }

  private Run benchmark(Map<String, String> environment, String words, String... rest)
      throws IOException, InterruptedException {
    List<String> command = new ArrayList<>(Mpi.java(Main.class, words.split(" ", -1)));
    command.add(1, "-Dheadroom.home=" + Run.ROOT);
    command.addAll(List.of(rest));
    Path out = folder.resolve("out");
    Path err = folder.resolve("err");
    ProcessBuilder builder = new ProcessBuilder(command).directory(folder.toFile());
    builder.environment().putAll(environment);
    builder.environment().put("LD_LIBRARY_PATH", StandInLibrary.folder().toString());
    Process process = builder.redirectOutput(out.toFile()).redirectError(err.toFile()).start();
    try {
      return new Run(process.waitFor(), Files.readString(out), Files.readString(err));
    } finally {
      process.destroy();
    }
  }

  private static List<JsonObject> objects(JsonObject json, String key) {
    return json.getAsJsonArray(key).asList().stream().map(JsonElement::getAsJsonObject).toList();
  }

  private static double besideOf(JsonObject figure) {
    return objects(figure, "beside").getFirst().get("value").getAsDouble();
  }

  private static List<Double> values(JsonObject run, String partOfName) {
    return objects(run, "figures").stream()
        .filter(figure -> text(figure, "name").contains(partOfName))
        .map(figure -> figure.get("value").getAsDouble())
        .toList();
  }

  private static List<Double> goals(JsonObject run) {
    return objects(run, "figures").stream()
        .map(figure -> figure.get("at_most"))
        .filter(goal -> !goal.isJsonNull())
        .map(JsonElement::getAsDouble)
        .toList();
  }

  private static String text(JsonObject json, String key) {
    return json.get(key).getAsString();
  }
}
