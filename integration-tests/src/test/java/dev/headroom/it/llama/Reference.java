package dev.headroom.it.llama;

import com.google.gson.Gson;
import dev.headroom.Headroom;
import dev.headroom.api.ByteSize;
import dev.headroom.it.support.Run;
import dev.headroom.llama.Chat;
import dev.headroom.llama.Llama;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/**
 * What {@code transformers} computed with a small random model; see {@code record_llamas.py}.
 *
 * @param first the logits of the first of the tokens
 * @param last those of the last
 */
record Reference(
    String text, List<Integer> prompt, List<Integer> tokens, List<Float> first, List<Float> last) {
  static final Path MODELS = Run.LLAMAS;

  static Reference of(String model) throws IOException {
    Path file = MODELS.resolve(model.replace(".gguf", "") + ".json");
    return new Gson().fromJson(Files.readString(file), Reference.class);
  }

  static Headroom.Builder runtime(String backend) {
    Run.requireBackend(backend);
    return Headroom.builder().backend(backend).deviceBudget(ByteSize.ofMebibytes(64));
  }

  static float[] read(Llama model, Chat chat, List<Integer> tokens) {
    return model.read(List.of(new Llama.Turn(chat, tokens))).getFirst();
  }

  static int[] array(List<Integer> tokens) {
    return tokens.stream().mapToInt(token -> token).toArray();
  }
}
