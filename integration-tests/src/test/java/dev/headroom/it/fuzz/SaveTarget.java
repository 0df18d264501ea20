package dev.headroom.it.fuzz;

import static dev.headroom.it.fuzz.Oracle.require;
import static dev.headroom.it.fuzz.Oracle.requireEqual;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import dev.headroom.Headroom;
import dev.headroom.gpt2.Config;
import dev.headroom.gpt2.Model;
import dev.headroom.gpt2.Progress;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.zip.CRC32C;

/**
 * A save of a tiny GPT-2, in which the input replaces one part. Its first byte chooses the
 * configuration, the manifest, the notes, or the header of the weights or of the state. The other
 * parts are made to agree with it, checksums included.
 */
final class SaveTarget implements Target {
  private static final String SUBFOLDER = "headroom-step-2";
  private static final String CONFIG =
      "{\"vocab_size\":256,\"n_positions\":4,\"n_layer\":1,\"n_embd\":1,\"n_head\":1}";
  private static final String NOTES =
      "{\"batch\":\"2\",\"context\":\"4\",\"learning_rate\":\"0.05\",\"step\":\"2\"}";

  /** Each parameter's name and dimensions. */
  private static final String PARAMETERS =
      """
      wte.weight 256 1,wpe.weight 4 1,h.0.ln_1.weight 1,h.0.ln_1.bias 1,\
      h.0.attn.c_attn.weight 1 3,h.0.attn.c_attn.bias 3,h.0.attn.c_proj.weight 1 1,\
      h.0.attn.c_proj.bias 1,h.0.ln_2.weight 1,h.0.ln_2.bias 1,h.0.mlp.c_fc.weight 1 4,\
      h.0.mlp.c_fc.bias 4,h.0.mlp.c_proj.weight 4 1,h.0.mlp.c_proj.bias 1,ln_f.weight 1,ln_f.bias 1\
      """;

  private static final String WEIGHTS =
      "{\"__metadata__\":{\"headroom.save\":\"" + SUBFOLDER + "\"}," + tensors("");
  private static final String MOMENTS = tensors(".exp_avg", ".exp_avg_sq");
  private static final String WEIGHT_CHECKSUMS = checksums(WEIGHTS);
  private static final String MOMENT_CHECKSUMS = checksums("{" + MOMENTS);

  private record Resumed(Config config, Progress progress) {}

  private final Headroom headroom = Oracle.runtime();
  private final Path folder;
  private final Path save;
  private Resumed resumed;

  SaveTarget(Path folder) throws IOException {
    this.folder = folder;
    save = folder.resolve("save");
    Files.createDirectories(save.resolve(SUBFOLDER));
    Files.writeString(folder.resolve("text"), "Room for one more, said the host.");
  }

  @Override
  public boolean accepts(byte[] input) throws IOException {
    if (input.length == 0) {
      return false;
    }
    write(input[0], new String(input, 1, input.length - 1, ISO_8859_1));
    Optional<Resumed> read = Oracle.read(folder, () -> resume(save));
    if (read.isPresent()) {
      resumed = read.get();
      Progress progress = resumed.progress();
      require(
          progress.steps() >= 0 && progress.batch() > 0 && progress.context() > 0,
          "a save's counts make sense");
      require(
          progress.learningRate() >= 0 && progress.dropout() >= 0 && progress.dropout() < 1,
          "a save's rates make sense");
    }
    return read.isPresent();
  }

  private Resumed resume(Path from) {
    try (Model model = Model.resume(headroom, from, 1)) {
      return new Resumed(model.config(), model.savedProgress().orElseThrow());
    }
  }

  /** One or two ranks train on from it, and what they save is the same model, a step further. */
  @Override
  public void use(byte[] input) throws IOException {
    Path next = folder.resolve("next");
    List<Object> words = new ArrayList<>(List.of("train", folder.resolve("text")));
    words.addAll(List.of("--resume", save, "--save", next, "--devices", 1 + input.length % 2));
    words.addAll(List.of("--threads", 1, "--steps", 1, "--device-budget", "4MiB"));
    words.addAll(List.of("--host-budget", "8MiB", "--disk-budget", 0));
    if (Oracle.command(words.toArray()).isPresent()) {
      Resumed later = resume(next);
      requireEqual(resumed.config(), later.config(), "the saved model");
      requireEqual(resumed.progress().steps() + 1, later.progress().steps(), "the saved step");
    }
    ModelFiles.remove(next);
  }

  private void write(byte part, String text) throws IOException {
    String notes = part == 'n' ? text : NOTES;
    String manifest =
        "{\"format_version\":1,\"notes\":%s,\"weights_crc32c\":%s,\"optimizer_crc32c\":%s}"
            .formatted(
                notes,
                part == 'w' ? checksums(text) : WEIGHT_CHECKSUMS,
                part == 's' ? checksums(text) : MOMENT_CHECKSUMS);
    if (part == 'm') {
      // Placeholders keep the input short, so that changes fall on its structure.
      manifest = text.replace("$W", WEIGHT_CHECKSUMS).replace("$S", MOMENT_CHECKSUMS);
    }
    String state = part == 's' ? text : "{\"__metadata__\":" + notes + "," + MOMENTS;
    boolean isConfig = "nmws".indexOf(part) < 0;
    Files.writeString(save.resolve("config.json"), isConfig ? text : CONFIG, ISO_8859_1);
    Files.writeString(save.resolve(SUBFOLDER + "/save.json"), manifest, ISO_8859_1);
    Files.write(save.resolve("model.safetensors"), framed(part == 'w' ? text : WEIGHTS));
    Files.write(save.resolve(SUBFOLDER + "/optimizer.safetensors"), framed(state));
  }

  private static byte[] framed(String header) {
    return ModelFiles.framed(header.getBytes(ISO_8859_1));
  }

  /** A header's members for each parameter with each suffix, and its closing brace. */
  private static String tensors(String... suffixes) {
    JsonObject header = new JsonObject();
    long end = 0;
    for (String parameter : PARAMETERS.split(",", -1)) {
      List<String> words = Arrays.asList(parameter.split(" ", -1));
      List<Long> shape = words.stream().skip(1).map(Long::valueOf).toList();
      long byteSize = shape.stream().reduce((long) Float.BYTES, Math::multiplyExact);
      for (String suffix : suffixes) {
        header.add(
            "transformer." + words.getFirst() + suffix,
            Oracle.json(
                "{\"dtype\":\"F32\",\"shape\":%s,\"data_offsets\":%s}"
                    .formatted(shape, List.of(end, end + byteSize))));
        end += byteSize;
      }
    }
    return header.toString().substring(1);
  }

  /** Those of a header's tensors, which hold zeros; none if the header is too broken to tell. */
  private static String checksums(String header) {
    JsonObject checksums = new JsonObject();
    try {
      JsonObject tensors = Oracle.json(header);
      tensors.remove("__metadata__");
      for (Map.Entry<String, JsonElement> tensor : tensors.entrySet()) {
        JsonArray offsets = tensor.getValue().getAsJsonObject().getAsJsonArray("data_offsets");
        CRC32C crc = new CRC32C();
        crc.update(new byte[(char) (offsets.get(1).getAsInt() - offsets.get(0).getAsInt())]);
        checksums.addProperty(tensor.getKey(), HexFormat.of().toHexDigits((int) crc.getValue()));
      }
      return checksums.toString();
    } catch (RuntimeException _) {
      return "{}";
    }
  }

  @Override
  public void close() {
    headroom.close();
  }
}
