package dev.headroom.cli;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import dev.headroom.gpt2.Generator;
import dev.headroom.gpt2.Model;
import dev.headroom.gpt2.Tokenizer;
import dev.headroom.store.TensorOptions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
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

  /** A character has at most four bytes, so at most this many tokens can hold only part of one. */
  private static final int MOST_UNFINISHED_TOKENS = 3;

  @Option(
      names = "--model",
      required = true,
      paramLabel = "DIR",
      description = "A GPT-2 folder, as transformers writes it.")
  private Path folder = Path.of("");

  @Option(
      names = "--prompt",
      required = true,
      paramLabel = "TEXT",
      description = "The text to continue.")
  private String prompt = "";

  @Option(
      names = "--tokens",
      paramLabel = "N",
      description = "Default: " + DEFAULT_TOKENS + ", or as many as the model has room for.")
  private @Nullable Integer tokens;

  @Mixin private final RuntimeOptions runtime = new RuntimeOptions();
  @Mixin private final Output output = new Output();

  @Override
  public void run() {
    runtime.run("generate", output, rank -> run(rank, output.of(rank)));
  }

  private void run(RankRuntime rank, Output output) {
    try (Model model =
        Model.open(
            rank.sharded(), folder, rank.threads(), TensorOptions.defaults().withReadOnly(true))) {
      int[] start = model.tokenizer().encode(prompt);
      int count =
          tokens != null
              ? tokens
              : Math.clamp(model.config().positions() - start.length, 1, DEFAULT_TOKENS);
      try (Generator generator = model.generator(start, count)) {
        runtime.begin(output);
        JsonObject result = MemoryReport.begin(output, rank, model.config(), runtime);
        List<Generator.Step> steps = generate(generator, model.tokenizer(), rank, output);
        JsonArray done = new JsonArray();
        steps.forEach(step -> done.add(toJson(step)));
        result.addProperty("text", decode(steps, model.tokenizer()));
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

  private List<Generator.Step> generate(
      Generator generator, Tokenizer tokenizer, RankRuntime rank, Output output) {
    output.text(System.lineSeparator() + prompt);
    List<Generator.Step> steps = new ArrayList<>();
    int shown = 0;
    while (generator.hasNext()) {
      rank.headroom().diagnostics().mark("token " + (steps.size() + 1));
      steps.add(generator.next());
      String text = decode(steps.subList(shown, steps.size()), tokenizer);
      boolean unfinished =
          text.endsWith("\uFFFD") && steps.size() - shown <= MOST_UNFINISHED_TOKENS;
      if (!unfinished || !generator.hasNext()) {
        output.text(Output.printable(text));
        shown = steps.size();
      }
    }
    output.line("");
    return steps;
  }

  private static String decode(List<Generator.Step> steps, Tokenizer tokenizer) {
    return tokenizer.decode(steps.stream().mapToInt(Generator.Step::token).toArray());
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
