package dev.headroom.it.kill;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** A folder of saves as seen from outside, by the layout in docs/formats.md. */
record Folder(Path path) {
  private static final String WEIGHTS = "model.safetensors";
  private static final String STATE = "optimizer.safetensors";
  private static final String DRAFTS = ".model.safetensors.saving";

  boolean hasSave() {
    return Files.exists(path.resolve(WEIGHTS));
  }

  /** How far the save of a step has come, once its run has ended its training. */
  Phase phaseOfSave(int step) {
    // In this order, a save that moves on meanwhile is never taken to be further than it is.
    if (Files.exists(path.resolve(subfolder(step)))) {
      return Files.exists(draft(WEIGHTS)) ? Phase.SUBFOLDER : Phase.SWITCHED;
    }
    if (Files.exists(draft(STATE))) {
      return Phase.STATE;
    }
    return Files.exists(draft(WEIGHTS)) ? Phase.WEIGHTS : Phase.TRAINING;
  }

  /** Beside the last save, there may be what one unfinished save made, and no more. */
  void requireFewLeftovers() throws IOException {
    List<String> all = contents();
    long subfolders = all.stream().filter(name -> name.matches("headroom-step-[^/]*")).count();
    long saves = hasSave() ? 2 : 1;
    if (subfolders > saves
        || all.stream().filter(name -> name.endsWith(WEIGHTS)).count() > saves
        || all.stream().filter(name -> name.endsWith(STATE)).count() > saves
        || all.stream().filter(name -> name.startsWith(DRAFTS + "/")).count() > 3) {
      throw new AssertionError("leftovers pile up: " + all);
    }
  }

  void requireOnlyTheSaveOf(int step) throws IOException {
    String subfolder = subfolder(step);
    List<String> expected =
        List.of(
            "config.json", subfolder, subfolder + "/" + STATE, subfolder + "/save.json", WEIGHTS);
    if (!contents().equals(expected)) {
      throw new AssertionError("a finished save left " + contents());
    }
  }

  private List<String> contents() throws IOException {
    if (Files.notExists(path)) {
      return List.of();
    }
    try (Stream<Path> files = Files.walk(path)) {
      return files.skip(1).map(file -> path.relativize(file).toString()).sorted().toList();
    }
  }

  private Path draft(String name) {
    return path.resolve(DRAFTS).resolve(name);
  }

  private static String subfolder(int step) {
    return "headroom-step-" + step;
  }
}
