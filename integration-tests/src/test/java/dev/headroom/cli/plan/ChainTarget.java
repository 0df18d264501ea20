package dev.headroom.cli.plan;

import static dev.headroom.it.fuzz.Oracle.require;
import static dev.headroom.it.fuzz.Oracle.requireEqual;

import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.Step;
import dev.headroom.it.fuzz.Oracle;
import dev.headroom.it.fuzz.Target;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** A chain. It is in the package that hides the parser. */
public final class ChainTarget implements Target {
  private final Path folder;
  private final Path file;

  public ChainTarget(Path folder) {
    this.folder = folder;
    file = folder.resolve("chain");
  }

  /** It reads the same when it is written out plainly. */
  @Override
  public boolean accepts(byte[] input) throws IOException {
    Files.write(file, input);
    Optional<Chain> read = Oracle.read(folder, () -> ChainReader.read(file));
    if (read.isPresent()) {
      String plain = written(read.get());
      Path copy = Files.writeString(folder.resolve("copy"), plain);
      requireEqual(plain, written(ChainReader.read(copy)), "written out");
    }
    return read.isPresent();
  }

  /** Every policy plans it, and the one that is chosen fits. */
  @Override
  public void use(byte[] input) {
    String share = 100 - input.length % 64 + "%";
    Oracle.command("plan", file, "--budget", share)
        .ifPresent(
            plan ->
                require(
                    plan.get("peak_bytes").getAsLong() <= plan.get("budget_bytes").getAsLong(),
                    "a plan keeps to its budget"));
  }

  private static String written(Chain chain) {
    StringBuilder text =
        new StringBuilder("forward_flops,output_bytes,saved_bytes,scratch_bytes\n");
    for (int stage = 1; stage <= chain.length(); stage++) {
      text.append(chain.cost(stage) + "," + chain.outputBytes(stage) + ",");
      text.append(
          chain.savedBytes(stage) + "," + chain.scratchBytes(Step.Op.FORWARD, stage) + "\n");
    }
    return text.toString();
  }
}
