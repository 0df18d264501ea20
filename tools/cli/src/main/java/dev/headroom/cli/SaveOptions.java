package dev.headroom.cli;

import dev.headroom.gpt2.Model;
import dev.headroom.gpt2.SaveTarget;
import dev.headroom.gpt2.Trainer;
import java.nio.file.Path;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that say where and when {@code train} saves. */
final class SaveOptions {
  @Option(
      names = "--save",
      paramLabel = "DIR",
      description =
          "Where to save the model and the optimizer's state: after the last step, or after the step in which Ctrl-C or SIGTERM comes.")
  private @Nullable Path folder;

  @Option(names = "--save-every", paramLabel = "N", description = "Also save after every Nth step.")
  private @Nullable Integer interval;

  @Option(names = "--overwrite", description = "Let --save replace the save of another run.")
  private boolean overwrites;

  void check() {
    if (folder == null && (interval != null || overwrites)) {
      throw new IllegalArgumentException(
          "%s needs --save DIR".formatted(overwrites ? "--overwrite" : "--save-every"));
    }
    if (folder != null && folder.toString().isEmpty()) {
      throw new IllegalArgumentException("--save is empty; give a folder");
    }
    if (interval != null && interval < 1) {
      throw new IllegalArgumentException("--save-every must be at least 1, not " + interval);
    }
  }

  /** With nowhere to save, there is no reason to put a signal off. */
  StopRequest listen(Output output) {
    return folder == null ? StopRequest.never() : StopRequest.onSignal(output);
  }

  Saves open(Model model, Trainer trainer, RankRuntime rank, StopRequest stop, Output output) {
    return folder == null
        ? new Saves.None()
        : new Saves.ToFolder(
            SaveTarget.reserve(model, folder, overwrites),
            Objects.requireNonNullElse(interval, 0),
            trainer,
            rank,
            stop,
            output);
  }

  /** All that ranks must agree on. */
  @Override
  public String toString() {
    return folder == null
        ? "no save"
        : "a save%s%s"
            .formatted(
                interval == null ? "" : " every " + interval, overwrites ? " that overwrites" : "");
  }
}
