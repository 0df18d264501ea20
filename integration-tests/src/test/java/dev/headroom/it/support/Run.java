package dev.headroom.it.support;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.cli.Main;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** One run of the command line, in this process. */
public record Run(int status, String out, String err) {
  public static final Path ROOT = Path.of("..").toAbsolutePath().normalize();
  public static final String TEXT = ROOT.resolve("data/text/shakespeare.txt").toString();
  public static final String TINY = ROOT.resolve("data/gpt2-tiny").toString();
  public static final Path LLAMAS = ROOT.resolve("integration-tests/src/test/resources/llama");

  /** Runs a command. The words are split at spaces, and the rest follow as they are. */
  public static Run of(String words, String... rest) {
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    String[] arguments =
        Stream.concat(Stream.of(words.split(" ", -1)), Stream.of(rest)).toArray(String[]::new);
    int status = Main.run(arguments, new PrintWriter(out), new PrintWriter(err));
    return new Run(status, out.toString(), err.toString());
  }

  public JsonObject json() {
    assertThat(status).as(err).isZero();
    return JsonParser.parseString(out).getAsJsonObject();
  }

  public List<JsonElement> eachStep(String key) {
    return json().getAsJsonArray("steps").asList().stream()
        .map(step -> step.getAsJsonObject().get(key))
        .toList();
  }

  public static void requireBackend(String name) {
    Backend backend =
        Headroom.backends().stream()
            .filter(each -> each.name().equals(name))
            .findFirst()
            .orElseThrow();
    Prerequisites.require(
        backend.availability().isAvailable(), backend.availability().reason().orElse(""));
  }
}
