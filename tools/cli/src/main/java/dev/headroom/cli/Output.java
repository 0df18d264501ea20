package dev.headroom.cli;

import com.google.errorprone.annotations.FormatMethod;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonObject;
import java.io.PrintWriter;
import java.util.Locale;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** Where a command writes: text for people, or one JSON object with the text on standard error. */
public final class Output {
  private static final Gson GSON =
      new GsonBuilder().serializeNulls().disableHtmlEscaping().setPrettyPrinting().create();

  @Option(names = "--json", description = "Print one JSON object; progress goes to standard error.")
  private boolean json;

  @Spec(Spec.Target.MIXEE)
  private @Nullable CommandSpec command;

  /** Only rank 0 prints, so the others get one that belongs to no command. */
  Output of(RankRuntime rank) {
    return rank.sharded().rank() == 0 ? this : new Output();
  }

  /** What a model wrote or a file named, in a form that cannot steer the terminal. */
  static String printable(String text) {
    return text.replaceAll("[\\p{Cc}&&[^\n\t]]", "\uFFFD");
  }

  public boolean isJson() {
    return json;
  }

  /** Prints a line for people. */
  @FormatMethod
  public void line(String format, @Nullable Object... arguments) {
    text(String.format(Locale.ROOT, format, arguments) + System.lineSeparator());
  }

  /** Prints text for people, as it is. */
  public void text(String text) {
    if (command == null) {
      return;
    }
    var commandLine = command.commandLine();
    PrintWriter writer = json ? commandLine.getErr() : commandLine.getOut();
    writer.print(text);
    writer.flush();
  }

  /** Prints the result for programs, if it was asked for. */
  public void result(JsonObject result) {
    if (json) {
      PrintWriter out = Objects.requireNonNull(command).commandLine().getOut();
      GSON.toJson(result, out);
      out.println();
    }
  }
}
