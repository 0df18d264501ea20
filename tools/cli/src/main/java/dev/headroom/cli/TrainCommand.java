package dev.headroom.cli;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.gpt2.Config;
import dev.headroom.gpt2.Model;
import dev.headroom.gpt2.Trainer;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "train",
    sortOptions = false,
    abbreviateSynopsis = true,
    description = "Trains GPT-2 on text, within a memory budget.")
final class TrainCommand implements Runnable {
  private static final int DEFAULT_LAYERS = 4;
  private static final int DEFAULT_WIDTH = 128;
  private static final int DEFAULT_HEADS = 4;
  private static final int DEFAULT_CONTEXT = 128;

  @Parameters(arity = "1..*", paramLabel = "TEXT", description = "Files, which are joined.")
  private List<Path> texts = List.of();

  @Option(
      names = "--model",
      paramLabel = "DIR",
      description = "A GPT-2 folder to start from, as transformers writes it.")
  private @Nullable Path folder;

  @Option(
      names = "--layers",
      paramLabel = "N",
      description = "Of a new model. Default: " + DEFAULT_LAYERS + ".")
  private @Nullable Integer layers;

  @Option(
      names = "--width",
      paramLabel = "N",
      description = "Of a new model. Default: " + DEFAULT_WIDTH + ".")
  private @Nullable Integer width;

  @Option(
      names = "--heads",
      paramLabel = "N",
      description = "Of a new model. Default: " + DEFAULT_HEADS + ".")
  private @Nullable Integer heads;

  @Option(
      names = "--seed",
      paramLabel = "N",
      description = "Of a new model. Default: ${DEFAULT-VALUE}.")
  private long seed;

  @Option(
      names = "--batch",
      paramLabel = "N",
      description = "Rows in a step. Default: ${DEFAULT-VALUE}.")
  private int batch = 4;

  @Option(
      names = "--context",
      paramLabel = "N",
      description =
          "Tokens in a row. Default: " + DEFAULT_CONTEXT + ", or the model's positions if fewer.")
  private @Nullable Integer context;

  @Option(names = "--steps", paramLabel = "N", description = "Default: ${DEFAULT-VALUE}.")
  private int steps = 10;

  @Option(
      names = "--lr",
      paramLabel = "RATE",
      description = "AdamW's learning rate. Default: ${DEFAULT-VALUE}.")
  private double learningRate = 1e-3;

  @Mixin private final RuntimeOptions runtime = new RuntimeOptions();
  @Mixin private final Output output = new Output();

  @Override
  public void run() {
    if (steps < 0) {
      throw new IllegalArgumentException("--steps cannot be negative: " + steps);
    }
    if (folder != null && (layers != null || width != null || heads != null)) {
      throw new IllegalArgumentException(
          "--model has its own sizes; leave out --layers, --width and --heads");
    }
    try (Headroom headroom = runtime.open();
        Model model = openModel(headroom);
        Trainer trainer =
            model.trainer(
                model.tokenizer().read(texts), batch, context(model.config()), learningRate)) {
      JsonObject result = MemoryReport.begin(output, headroom, model.config(), runtime);
      JsonArray done = new JsonArray();
      double seconds = 0;
      double stallSeconds = 0;
      for (int number = 1; number <= steps; number++) {
        Trainer.Step step = trainer.step();
        output.line(
            "step %d/%d  loss %.4f  %.2f s  stalled %.2f s  moved %s in, %s out",
            number,
            steps,
            step.loss(),
            step.seconds(),
            step.stallSeconds(),
            new ByteSize(step.bytesToDevice()),
            new ByteSize(step.bytesFromDevice()));
        seconds += step.seconds();
        stallSeconds += step.stallSeconds();
        done.add(toJson(step));
      }
      result.add("steps", done);
      MemoryReport.end(output, result, headroom.store().statistics(), stallSeconds, seconds);
    }
  }

  private Model openModel(Headroom headroom) {
    if (folder != null) {
      return Model.open(headroom, folder, runtime.threads());
    }
    Config config =
        Config.ofBytes(
            Objects.requireNonNullElse(context, DEFAULT_CONTEXT),
            Objects.requireNonNullElse(layers, DEFAULT_LAYERS),
            Objects.requireNonNullElse(width, DEFAULT_WIDTH),
            Objects.requireNonNullElse(heads, DEFAULT_HEADS));
    return Model.fresh(headroom, config, seed, runtime.threads());
  }

  private int context(Config config) {
    return context != null ? context : Math.min(DEFAULT_CONTEXT, config.positions());
  }

  private static JsonObject toJson(Trainer.Step step) {
    JsonObject json = new JsonObject();
    // JSON has no NaN, which is what a run that has diverged gives.
    json.addProperty("loss", Double.isFinite(step.loss()) ? Double.valueOf(step.loss()) : null);
    json.addProperty("seconds", step.seconds());
    json.addProperty("stall_seconds", step.stallSeconds());
    json.addProperty("bytes_to_device", step.bytesToDevice());
    json.addProperty("bytes_from_device", step.bytesFromDevice());
    // Every activation is kept, on one tier or another.
    json.addProperty("recomputed_stages", 0);
    return json;
  }
}
