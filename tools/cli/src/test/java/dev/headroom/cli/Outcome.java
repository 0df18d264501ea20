package dev.headroom.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Path;

/** What a command printed, and its exit status. */
public record Outcome(int status, String out, String err) {
  /** Runs a command on a file, with options that are separated by spaces. */
  public static Outcome of(String command, Path file, String options) {
    String[] arguments = (command + " FILE " + options).strip().split(" ", -1);
    arguments[1] = file.toString();
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    int status = Main.run(arguments, new PrintWriter(out), new PrintWriter(err));
    return new Outcome(status, out.toString(), err.toString());
  }

  public long figure(String key) {
    return json().get(key).getAsLong();
  }

  public JsonObject json() {
    assertThat(status).as(err).isZero();
    return JsonParser.parseString(out).getAsJsonObject();
  }
}
