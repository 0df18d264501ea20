package dev.headroom.benchmarks.measure;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import dev.headroom.cli.Main;
import java.io.File;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.stream.Stream;

/** Runs Headroom's commands in this JVM, and finds other programs. */
public final class Commands {
  private static final int OVER_BUDGET = 3;

  private Commands() {}

  /** Returns a command's JSON. The words are split at spaces, and the rest follow as they are. */
  public static JsonObject run(String words, Object... rest) {
    return tryRun(words, rest)
        .orElseThrow(() -> new IllegalStateException("The budget is too small for: " + words));
  }

  /** The same, but empty if a budget cannot be met. */
  public static Optional<JsonObject> tryRun(String words, Object... rest) {
    String[] arguments =
        Stream.concat(Stream.of((words + " --json").split(" +", -1)), Stream.of(rest))
            .map(Object::toString)
            .toArray(String[]::new);
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    int status = Main.run(arguments, new PrintWriter(out), new PrintWriter(err));
    if (status == OVER_BUDGET) {
      return Optional.empty();
    }
    if (status != 0) {
      throw new IllegalStateException(err.toString().replaceFirst("(?s).*?headroom: ", "").strip());
    }
    return Optional.of(JsonParser.parseString(out.toString()).getAsJsonObject());
  }

  public static boolean isInstalled(String program) {
    return Stream.of(System.getenv().getOrDefault("PATH", "").split(File.pathSeparator, -1))
        .anyMatch(folder -> Files.isExecutable(Path.of(folder, program)));
  }
}
