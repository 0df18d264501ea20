package dev.headroom.tokenizer;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** What {@code src/test/python/record_tokenizers.py} wrote: many tokenizers of one vocabulary. */
record Recorded(String text, JsonObject model, List<Case> cases) {
  static final Recorded ALL = read();

  record Case(String name, Map<String, JsonObject> files, List<Integer> ids) {
    /** Lays out its files, and returns the folder. */
    Path writeTo(Path folder) throws IOException {
      for (Map.Entry<String, JsonObject> file : files.entrySet()) {
        JsonObject contents = file.getValue().deepCopy();
        if (file.getKey().equals("tokenizer.json")) {
          JsonObject model = ALL.model.deepCopy();
          if (contents.has("model")) {
            model.asMap().putAll(contents.getAsJsonObject("model").asMap());
          }
          contents.add("model", model);
        }
        Files.writeString(folder.resolve(file.getKey()), contents.toString());
      }
      if (!files.containsKey("tokenizer.json")) {
        Files.writeString(folder.resolve("vocab.json"), ALL.model.get("vocab").toString());
        Files.writeString(
            folder.resolve("merges.txt"),
            ALL.model.getAsJsonArray("merges").asList().stream()
                .map(JsonElement::getAsJsonArray)
                .map(pair -> pair.get(0).getAsString() + " " + pair.get(1).getAsString())
                .collect(Collectors.joining("\n", "#version: 0.2\n", "\n")));
      }
      return folder;
    }

    Tokenizer openIn(Path folder) throws IOException {
      return Tokenizer.open(writeTo(folder)).orElseThrow();
    }

    @Override
    public String toString() {
      return name;
    }
  }

  static Case named(String name) {
    return ALL.cases.stream().filter(each -> each.name.equals(name)).findAny().orElseThrow();
  }

  private static Recorded read() {
    try {
      return new Gson()
          .fromJson(Files.readString(Path.of("src/test/resources/recorded.json")), Recorded.class);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
