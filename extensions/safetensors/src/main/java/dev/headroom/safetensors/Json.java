package dev.headroom.safetensors;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Strictness;
import com.google.gson.stream.JsonReader;
import com.google.gson.stream.JsonToken;
import com.google.gson.stream.MalformedJsonException;
import dev.headroom.api.DataException;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.Reader;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.LongStream;

/** Reads one strict JSON object as a stream, with errors that name the file and the place. */
final class Json {
  /** The formats need three levels; the rest is for fields that other tools add. */
  static final int DEEPEST_NESTING = 64;

  /**
   * In one object. The largest public models have a few hundred thousand tensors, and a header of
   * nothing but short names would otherwise take twenty times its size of heap.
   */
  static final int MOST_NAMES = 1 << 20;

  private final JsonReader reader;
  private final Path file;

  /** Reads the value of one member of an object. */
  interface Member {
    void read(Json json, String key) throws IOException;
  }

  private Json(Reader text, Path file) {
    this.file = file;
    reader = new JsonReader(text);
    reader.setStrictness(Strictness.STRICT);
    reader.setNestingLimit(DEEPEST_NESTING);
  }

  static void parse(OpenFile file, long start, long byteSize, String what, Member member) {
    parse(
        new InputStreamReader(file.stream(start, byteSize), UTF_8.newDecoder()),
        file.path(),
        what,
        member);
  }

  static void parse(Reader text, Path file, String what, Member member) {
    Json json = new Json(text, file);
    try {
      json.object(what, member);
      json.expect(JsonToken.END_DOCUMENT, what, "one JSON object");
    } catch (CharacterCodingException e) {
      throw new DataException("%s: %s is not UTF-8 text".formatted(file, what), e);
    } catch (MalformedJsonException | EOFException e) {
      // Gson's own message advises a programmer to be lenient, and quotes without bound.
      String fault =
          String.valueOf(e.getMessage()).startsWith("Nesting limit")
              ? "is nested deeper than %d levels".formatted(DEEPEST_NESTING)
              : "is not valid JSON";
      throw new DataException(
          "%s: %s %s, near %s".formatted(file, what, fault, Faults.quote(json.reader.getPath())),
          e);
    } catch (IOException e) {
      throw Faults.unreadable(file, e);
    }
  }

  void object(String what, Member member) throws IOException {
    expect(JsonToken.BEGIN_OBJECT, what, "a JSON object");
    reader.beginObject();
    Set<String> keys = new HashSet<>();
    while (reader.hasNext()) {
      String key = reader.nextName();
      if (!keys.add(key)) {
        throw Faults.in(file, "%s names %s twice".formatted(what, Faults.quote(key)));
      }
      if (keys.size() > MOST_NAMES) {
        throw Faults.in(file, "%s is past the limit of %d names".formatted(what, MOST_NAMES));
      }
      member.read(this, key);
    }
    reader.endObject();
  }

  /** Reads an object of strings, or a null, which stands for an empty one. */
  Map<String, String> strings(String what) throws IOException {
    Map<String, String> strings = new LinkedHashMap<>();
    if (reader.peek() == JsonToken.NULL) {
      reader.nextNull();
    } else {
      object(what, (_, key) -> strings.put(key, string(Faults.quote(key) + " in " + what)));
    }
    return strings;
  }

  String string(String what) throws IOException {
    expect(JsonToken.STRING, what, "a string");
    return reader.nextString();
  }

  /** Reads a list of at most so many whole numbers, none negative. */
  long[] counts(String what, int most) throws IOException {
    expect(JsonToken.BEGIN_ARRAY, what, "a list of numbers");
    reader.beginArray();
    LongStream.Builder counts = LongStream.builder();
    for (int index = 0; reader.hasNext(); index++) {
      if (index == most) {
        throw Faults.in(file, "%s has more than %d numbers".formatted(what, most));
      }
      expect(JsonToken.NUMBER, what, "a list of numbers");
      counts.add(count(what, reader.nextString()));
    }
    reader.endArray();
    return counts.build().toArray();
  }

  /** Reads a number, or passes over any other value and gives 0. */
  double numberOrZero() throws IOException {
    if (reader.peek() == JsonToken.NUMBER) {
      return Double.parseDouble(reader.nextString());
    }
    skip();
    return 0;
  }

  /** Gson's own skipping lets through strings that other readers refuse. */
  void skip() throws IOException {
    switch (reader.peek()) {
      case BEGIN_OBJECT -> {
        reader.beginObject();
        while (reader.hasNext()) {
          var _ = reader.nextName();
          skip();
        }
        reader.endObject();
      }
      case BEGIN_ARRAY -> {
        reader.beginArray();
        while (reader.hasNext()) {
          skip();
        }
        reader.endArray();
      }
      case STRING -> {
        var _ = reader.nextString();
      }
      default -> reader.skipValue();
    }
  }

  /** Refuses to write what could not be read back. One name is kept for the format's own use. */
  static void requireRoom(Path target, int count, String things) {
    if (count >= MOST_NAMES) {
      throw Faults.in(
          target, "cannot hold %d %s; the limit is %d".formatted(count, things, MOST_NAMES - 1));
    }
  }

  private long count(String what, String number) {
    try {
      long count = Long.parseLong(number);
      if (count >= 0) {
        return count;
      }
    } catch (NumberFormatException _) {
      // Reported below.
    }
    throw Faults.in(
        file,
        "%s holds %s, which is not a whole number from 0 to 2^63 - 1"
            .formatted(what, Faults.quote(number)));
  }

  private void expect(JsonToken token, String what, String kind) throws IOException {
    if (reader.peek() != token) {
      throw Faults.in(file, "%s must be %s".formatted(what, kind));
    }
  }
}
