package dev.headroom.cli;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.gpt2.Config;
import dev.headroom.gpt2.Model;
import dev.headroom.gpt2.OptimizerPlace;
import dev.headroom.gpt2.Progress;
import dev.headroom.gpt2.Trainer;
import dev.headroom.gpt2.TrainingOptions;
import dev.headroom.store.TensorOptions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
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
final class TrainCommand implements Callable<Integer> {
  private static final int DEFAULT_LAYERS = 4;
  private static final int DEFAULT_WIDTH = 128;
  private static final int DEFAULT_HEADS = 4;
  private static final int DEFAULT_CONTEXT = 128;
  private static final int DEFAULT_BATCH = 4;
  private static final double DEFAULT_RATE = 1e-3;

  @Parameters(arity = "1..*", paramLabel = "TEXT", description = "Files, which are joined.")
  private List<Path> texts = List.of();

  @Option(names = "--model", paramLabel = "MODEL", description = ModelName.DESCRIPTION)
  private @Nullable String modelName;

  @Option(
      names = "--resume",
      paramLabel = "DIR",
      description = "A save to carry on from. Its settings are the defaults.")
  private @Nullable Path resumed;

  @Mixin private final SaveOptions saving = new SaveOptions();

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
      description = "Of a new model, and of dropout. Default: 0.")
  private @Nullable Long seed;

  @Option(
      names = "--batch",
      paramLabel = "N",
      description = "Rows in a step. Default: " + DEFAULT_BATCH + ".")
  private @Nullable Integer batch;

  @Option(
      names = "--context",
      paramLabel = "N",
      description =
          "Tokens in a row. Default: " + DEFAULT_CONTEXT + ", or the model's positions if fewer.")
  private @Nullable Integer context;

  @Option(
      names = "--steps",
      paramLabel = "N",
      description = "Of this run. Default: ${DEFAULT-VALUE}.")
  private int steps = 10;

  @Option(
      names = "--lr",
      paramLabel = "RATE",
      description = "AdamW's learning rate. Default: " + DEFAULT_RATE + ".")
  private @Nullable Double learningRate;

  @Option(names = "--dropout", paramLabel = "SHARE", description = "Such as 0.1. Default: 0.")
  private @Nullable Double dropout;

  @Option(
      names = "--checkpoint",
      paramLabel = "POLICY",
      completionCandidates = Choices.Checkpoints.class,
      description =
          "Which activations to keep, offload or recompute: "
              + Choices.LISTED
              + ". Some take a setting, as in every:4. Default: none.")
  private @Nullable String checkpoint;

  @Option(
      names = "--optimizer-on",
      paramLabel = "PLACE",
      description =
          "device (the default), or host: update on the CPU, and keep AdamW's state there.")
  private OptimizerPlace optimizerPlace = OptimizerPlace.DEVICE;

  @Mixin private final RuntimeOptions runtime = new RuntimeOptions();
  @Mixin private final Output output = new Output();

  private volatile int status;

  @Override
  public Integer call() {
    try (StopRequest stop = saving.listen(output)) {
      runtime.run("train", output, rank -> run(rank, stop, output.of(rank)));
    }
    return status;
  }

  private void checkOptions() {
    if (steps < 0) {
      throw new IllegalArgumentException("--steps cannot be negative: " + steps);
    }
    if (modelName != null && resumed != null) {
      throw new IllegalArgumentException("--resume has its own model; leave out --model");
    }
    if ((modelName != null || resumed != null)
        && (layers != null || width != null || heads != null)) {
      throw new IllegalArgumentException(
          "%s has its own sizes; leave out --layers, --width and --heads"
              .formatted(modelName != null ? "--model" : "--resume"));
    }
    saving.check();
  }

  private void run(RankRuntime rank, StopRequest stop, Output output) {
    checkOptions();
    String start =
        resumed != null ? "after a save" : modelName != null ? "from a model" : "from nothing";
    rank.sharded().agree("the work", "%d steps %s, and %s".formatted(steps, start, saving));
    try (Model model = openModel(rank);
        Trainer trainer = openTrainer(model);
        Saves saves = saving.open(model, trainer, rank, stop, output)) {
      runtime.begin(output);
      JsonObject result = MemoryReport.begin(output, rank, model.config(), runtime);
      result.addProperty("first_step", trainer.stepsDone());
      List<Trainer.Step> done = new ArrayList<>();
      long last = trainer.stepsDone() + steps;
      while (trainer.stepsDone() < last && saves.betweenSteps()) {
        rank.headroom().diagnostics().mark("step " + (trainer.stepsDone() + 1));
        done.add(trainer.step());
        print(done.getLast(), trainer.stepsDone(), last, output);
      }
      status = saves.finish(last);
      JsonArray json = new JsonArray();
      done.forEach(step -> json.add(toJson(step)));
      result.add("steps", json);
      MemoryReport.end(
          output,
          result,
          rank,
          done.stream().mapToDouble(Trainer.Step::stallSeconds).sum(),
          done.stream().mapToDouble(Trainer.Step::seconds).sum());
    }
  }

  private void print(Trainer.Step step, long number, long last, Output output) {
    output.line(
        "step %d/%d  loss %.4f  %.2f s  stalled %.2f s  moved %s in, %s out%s",
        number,
        last,
        step.loss(),
        step.seconds(),
        step.stallSeconds(),
        new ByteSize(step.bytesToDevice()),
        new ByteSize(step.bytesFromDevice()),
        checkpoint == null ? "" : "  recomputed %d stages".formatted(step.recomputedStages()));
  }

  private Model openModel(RankRuntime rank) {
    runtime.codec().ifPresent(codec -> requireLossless(rank.headroom(), codec));
    if (resumed != null) {
      try {
        return Model.resume(rank.sharded(), resumed, rank.threads());
      } catch (DataException e) {
        throw new DataException(
            "%s%n--resume takes a folder that --save wrote. To start from weights alone, use --model."
                .formatted(e.getMessage()),
            e);
      }
    }
    if (modelName != null) {
      return Model.open(
          rank.sharded(), ModelName.locate(modelName), rank.threads(), TensorOptions.defaults());
    }
    Config config =
        Config.ofBytes(
            Objects.requireNonNullElse(context, DEFAULT_CONTEXT),
            Objects.requireNonNullElse(layers, DEFAULT_LAYERS),
            Objects.requireNonNullElse(width, DEFAULT_WIDTH),
            Objects.requireNonNullElse(heads, DEFAULT_HEADS));
    return Model.fresh(
        rank.sharded(), config, Objects.requireNonNullElse(seed, 0L), rank.threads());
  }

  private Trainer openTrainer(Model model) {
    int longest = Math.min(DEFAULT_CONTEXT, model.config().positions());
    Progress defaults =
        model
            .savedProgress()
            .orElse(new Progress(0, 0, DEFAULT_BATCH, longest, DEFAULT_RATE, 0, 0));
    TrainingOptions options =
        TrainingOptions.defaults()
            .withOptimizerOn(optimizerPlace)
            .withDropout(
                Objects.requireNonNullElse(dropout, defaults.dropout()),
                Objects.requireNonNullElse(seed, defaults.seed()));
    if (checkpoint != null) {
      options = options.withCheckpointing(CheckpointPolicy.named(checkpoint));
    }
    return model.trainer(
        model.tokenizer().read(texts),
        Objects.requireNonNullElse(batch, defaults.batch()),
        Objects.requireNonNullElse(context, defaults.context()),
        Objects.requireNonNullElse(learningRate, defaults.learningRate()),
        options);
  }

  /**
   * As the default, a lossy codec passes over tensors that change. Named for them, it is refused.
   */
  private static void requireLossless(Headroom headroom, String codec) {
    try (Scope scope = headroom.newScope("codec check")) {
      scope.with(TensorOptions.defaults().withCodec(codec));
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "--codec %s is lossy, and training changes every tensor; use --codec lossless"
              .formatted(codec),
          e);
    }
  }

  private static JsonObject toJson(Trainer.Step step) {
    JsonObject json = new JsonObject();
    // JSON has no NaN, which is what a run that has diverged gives.
    json.addProperty("loss", Double.isFinite(step.loss()) ? Double.valueOf(step.loss()) : null);
    json.addProperty("seconds", step.seconds());
    json.addProperty("stall_seconds", step.stallSeconds());
    json.addProperty("bytes_to_device", step.bytesToDevice());
    json.addProperty("bytes_from_device", step.bytesFromDevice());
    json.addProperty("recomputed_stages", step.recomputedStages());
    return json;
  }
}
