package dev.headroom.benchmarks.onnx;

import dev.headroom.benchmarks.measure.CannotRunException;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.cli.HubCache;
import java.nio.file.Path;
import java.util.List;

/**
 * ONNX Runtime on the host backend, with four sessions of the given models in turn. The budget is
 * the largest one's weights and 40 MiB. Both sides have the same settings.
 */
public final class OnnxBenchmark {
  public static final List<String> NAMES = List.of("turns", "speed", "crowd");

  private static final String USUAL_MODEL = "Xenova/all-MiniLM-L6-v2";
  private static final String USUAL_FILE = "onnx/model.onnx";

  private OnnxBenchmark() {}

  public static void run(Trial trial) {
    if (OnnxBenchmark.class.getResource("/ai/onnxruntime/OrtSession.class") == null) {
      throw new CannotRunException("ONNX Runtime's jar is missing; name it in HEADROOM_PLUGINS");
    }
    List<Path> given = trial.options().onnxModels();
    Fleet.measure(trial, given.isEmpty() ? List.of(usualModel()) : given);
  }

  private static Path usualModel() {
    return HubCache.of(System.getenv())
        .file(USUAL_MODEL, USUAL_FILE)
        .orElseThrow(
            () ->
                new CannotRunException(
                    "give --onnx-model, or run: hf download %s %s"
                        .formatted(USUAL_MODEL, USUAL_FILE)));
  }
}
