package dev.headroom.it.fuzz;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonObject;
import com.google.gson.Strictness;
import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DataException;
import dev.headroom.backend.host.HostBackend;
import dev.headroom.cli.Main;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;
import java.util.zip.GZIPOutputStream;

/** What every target checks. It uses no test library, since the long run has none. */
public final class Oracle {
  /** Room for two paths, and for a few names that were cut short. */
  private static final int LONGEST_MESSAGE = 1500;

  private static final Gson STRICT = new GsonBuilder().setStrictness(Strictness.STRICT).create();

  private Oracle() {}

  /** What a parser made of a file, or nothing if it refused the file as it should. */
  public static <T> Optional<T> read(Path folder, Supplier<T> parser) {
    try {
      return Optional.of(parser.get());
    } catch (DataException refusal) {
      if (!refusal.getMessage().contains(folder.toString())) {
        throw new AssertionError("The refusal names no file", refusal);
      }
      requirePlain(refusal);
      return Optional.empty();
    }
  }

  /** What a parser made of a typed value, or nothing if it refused in words of its own. */
  public static <T> Optional<T> parse(Supplier<T> parser) {
    try {
      return Optional.of(parser.get());
    } catch (IllegalArgumentException refusal) {
      if (refusal.getClass() != IllegalArgumentException.class || refusal.getMessage() == null) {
        throw refusal;
      }
      return Optional.empty();
    }
  }

  /** A file's contents must not flood the terminal, nor steer it. */
  public static void requirePlain(RuntimeException refusal) {
    String message = refusal.getMessage();
    if (message.length() > LONGEST_MESSAGE || message.chars().anyMatch(Character::isISOControl)) {
      throw new AssertionError("The refusal is not one short, plain line", refusal);
    }
  }

  /** Runs a command, which must print one JSON object or refuse with status 2 or 3. */
  public static Optional<JsonObject> command(Object... words) {
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    String[] arguments =
        Stream.concat(Stream.of(words), Stream.of("--json"))
            .map(String::valueOf)
            .toArray(String[]::new);
    int status = Main.run(arguments, new PrintWriter(out), new PrintWriter(err));
    require(status == 0 || status == 2 || status == 3, "a command explains its failure: " + err);
    require(
        err.toString().chars().noneMatch(c -> Character.isISOControl(c) && c != '\n' && c != '\t'),
        "a command prints no control character");
    return status == 0 ? Optional.of(json(out.toString())) : Optional.empty();
  }

  /** A second reading of strict JSON, as a tree. */
  public static JsonObject json(String text) {
    return STRICT.fromJson(text, JsonObject.class);
  }

  /** A small runtime on the host. */
  public static Headroom runtime() {
    return Headroom.builder()
        .backend(new HostBackend())
        .deviceBudget(ByteSize.ofMebibytes(8))
        .hostBudget(ByteSize.ofMebibytes(8))
        .diskBudget(new ByteSize(0))
        .open();
  }

  public static void require(boolean holds, String what) {
    if (!holds) {
      throw new AssertionError("It should hold that " + what);
    }
  }

  public static void requireEqual(Object expected, Object actual, String what) {
    if (!Objects.equals(expected, actual)) {
      throw new AssertionError("%s: expected %s, but got %s".formatted(what, expected, actual));
    }
  }

  public static byte[] gzipped(byte[] bytes) throws IOException {
    ByteArrayOutputStream packed = new ByteArrayOutputStream();
    try (GZIPOutputStream out = new GZIPOutputStream(packed)) {
      out.write(bytes);
    }
    return packed.toByteArray();
  }
}
