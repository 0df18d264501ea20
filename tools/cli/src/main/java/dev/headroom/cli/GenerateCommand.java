package dev.headroom.cli;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import dev.headroom.gpt2.Generator;
import dev.headroom.gpt2.Model;
import dev.headroom.store.TensorOptions;
import dev.headroom.tokenizer.Decoder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "generate",
    sortOptions = false,
    abbreviateSynopsis = true,
    description = "Continues a prompt with GPT-2's likeliest tokens.")
final class GenerateCommand implements Runnable {
  private static final int DEFAULT_TOKENS = 40;

  @Option(
      names = "--model",
      required = true,
      paramLabel = "MODEL",
      description = ModelName.DESCRIPTION)
  private String modelName = "";

  @Option(
      names = "--prompt",
      required = true,
      paramLabel = "TEXT",
      description = "The text to continue.")
  private String prompt = "";

  @Option(
      names = "--tokens",
      paramLabel = "N",
      description =
          "The most to make. Default: "
              + DEFAULT_TOKENS
              + ", or as many as the model has room for.")
  private @Nullable Integer tokens;

  @Option(names = "--ignore-eos", description = "Go on past the model's end token.")
  private boolean ignoresEnd;

  @Mixin private final RuntimeOptions runtime = new RuntimeOptions();
  @Mixin private final Output output = new Output();

  @Override
  public void run() {
    runtime.run("generate", output, rank -> run(rank, output.of(rank)));
  }

  private void run(RankRuntime rank, Output output) {
    Path folder = ModelName.locate(modelName);
    try (Model model =
        Model.open(
            rank.sharded(), folder, rank.threads(), TensorOptions.defaults().withReadOnly(true))) {
      int[] start = model.tokenizer().encode(prompt);
      Set<Integer> ends = ignoresEnd ? Set.of() : model.endTokens();
      int count =
          tokens != null
              ? tokens
              : Math.clamp(model.config().positions() - start.length, 1, DEFAULT_TOKENS);
      try (Generator generator = model.generator(start, count, ends)) {
        runtime.begin(output);
        JsonObject result = MemoryReport.begin(output, rank, model.config(), runtime);
        StringBuilder text = new StringBuilder();
        output.text(System.lineSeparator() + prompt);
        List<Generator.Step> steps =
            generate(
                generator,
                model.tokenizer().decoder(),
                rank,
                piece -> {
                  text.append(piece);
                  output.text(Output.printable(piece));
                });
        output.line("");
        JsonArray done = new JsonArray();
        steps.forEach(step -> done.add(toJson(step)));
        result.addProperty("text", text.toString());
        result.addProperty("ended", generator.hasEnded());
        result.add("steps", done);
        MemoryReport.end(
            output,
            result,
            rank,
            steps.stream().mapToDouble(Generator.Step::stallSeconds).sum(),
            steps.stream().mapToDouble(Generator.Step::seconds).sum());
      }
    }
  }

  /** Hands over the text as it comes, without an end token. */
  private static List<Generator.Step> generate(
      Generator generator, Decoder decoder, RankRuntime rank, Consumer<String> text) {
    List<Generator.Step> steps = new ArrayList<>();
    while (generator.hasNext()) {
      rank.headroom().diagnostics().mark("token " + (steps.size() + 1));
      steps.add(generator.next());
      if (!generator.hasEnded()) {
        text.accept(decoder.next(steps.getLast().token()));
      }
    }
    text.accept(decoder.finish());
    return steps;
  }

  private static JsonObject toJson(Generator.Step step) {
    JsonObject json = new JsonObject();
    json.addProperty("token", step.token());
    json.addProperty("seconds", step.seconds());
    json.addProperty("stall_seconds", step.stallSeconds());
    json.addProperty("bytes_to_device", step.bytesToDevice());
    return json;
  }
}
