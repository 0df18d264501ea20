package dev.headroom.gpt2;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.tokenizer.Tokenizer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;

/** The models that PyTorch has run too, and short ways to run them. */
final class Fixtures {
  static final Path TINY = Path.of("../../data/gpt2-tiny");

  /** Written by {@code src/test/python/record_odd_model.py}. */
  static final Path ODD = Path.of("src/test/resources/odd-model");

  static final int[] TEXT =
      Tokenizer.bytes().read(List.of(Path.of("../../data/text/shakespeare.txt")));
  static final long ROOMY = 256 << 20;

  private Fixtures() {}

  static Headroom runtime(long deviceBudget) {
    return Headroom.builder().backend("host").deviceBudget(new ByteSize(deviceBudget)).open();
  }

  static JsonObject json(Path file) {
    try {
      return JsonParser.parseString(Files.readString(file)).getAsJsonObject();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static <T> T as(Class<T> type, JsonElement json) {
    return new Gson().fromJson(json, type);
  }

  static double[] losses(Model model, int[] text, int batch, int context, double rate, int steps) {
    try (Trainer trainer = model.trainer(text, batch, context, rate)) {
      return IntStream.range(0, steps).mapToDouble(_ -> trainer.step().loss()).toArray();
    }
  }

  static void save(Model model, Trainer trainer, Path folder) {
    try (SaveTarget target = SaveTarget.reserve(model, folder, false)) {
      trainer.save(target);
    }
  }

  static int[] tokens(Model model, String prompt, int count) {
    try (Generator generator = model.generator(model.tokenizer().encode(prompt), count)) {
      return IntStream.range(0, count).map(_ -> generator.next().token()).toArray();
    }
  }
}
