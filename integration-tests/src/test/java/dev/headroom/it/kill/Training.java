package dev.headroom.it.kill;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import dev.headroom.cli.Main;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** One small training run on so many ranks: its commands, and its losses when nothing stops it. */
final class Training {
  /** The second loss after a resume is the first that depends on the optimizer's state. */
  static final int STEPS = 2;

  private static final String MODEL =
      "--layers 1 --width 32 --heads 2 --context 4 --batch 3 --dropout 0.1";

  private final Path text;
  private final Path spillFolder;
  private final int ranks;
  private final List<Double> uninterrupted;

  Training(Path text, Path spillFolder, int ranks, int mostSteps) {
    this.text = text;
    this.spillFolder = spillFolder;
    this.ranks = ranks;
    uninterrupted = losses(run(command(MODEL + " --steps " + mostSteps)));
  }

  /** Carries on from the folder's save, if it has one, within budgets that make it spill. */
  List<String> saving(Folder folder) {
    List<String> command = continuing(folder);
    command.addAll(
        List.of("--device-budget", ranks == 1 ? "128k" : "96k", "--host-budget", 64 * ranks + "k"));
    command.addAll(List.of("--spill-dir", spillFolder.toString()));
    command.addAll(List.of("--save", folder.path().toString()));
    return command;
  }

  /** Runs a few steps in this process without saving, and returns the step that it began with. */
  int tryResuming(Folder folder) {
    return compare(run(continuing(folder)));
  }

  /** The same, and saves. */
  int finish(Folder folder) {
    return compare(run(saving(folder)));
  }

  private int compare(JsonObject result) {
    int first = result.get("first_step").getAsInt();
    List<Double> expected = uninterrupted.subList(first, first + STEPS);
    if (!losses(result).equals(expected)) {
      throw new AssertionError(
          "after step %d, the losses are %s and not %s".formatted(first, losses(result), expected));
    }
    return first;
  }

  private List<String> continuing(Folder folder) {
    List<String> command = command("--steps " + STEPS + (folder.hasSave() ? "" : " " + MODEL));
    if (folder.hasSave()) {
      command.addAll(List.of("--resume", folder.path().toString()));
    }
    return command;
  }

  private List<String> command(String options) {
    List<String> command = new ArrayList<>(List.of("train", text.toString()));
    command.addAll(
        List.of(
            "--json --backend host --threads 1 --devices %d %s"
                .formatted(ranks, options)
                .split(" ", -1)));
    return command;
  }

  private static JsonObject run(List<String> command) {
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    if (Main.run(command.toArray(String[]::new), new PrintWriter(out), new PrintWriter(err)) != 0) {
      throw new AssertionError("the next run failed: " + err.toString().strip());
    }
    return JsonParser.parseString(out.toString()).getAsJsonObject();
  }

  private static List<Double> losses(JsonObject result) {
    return result.getAsJsonArray("steps").asList().stream()
        .map(step -> step.getAsJsonObject().get("loss").getAsDouble())
        .toList();
  }
}
