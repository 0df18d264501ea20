package dev.headroom.llama;

import dev.headroom.Scope;
import dev.headroom.api.DataException;
import dev.headroom.api.Tensor;
import dev.headroom.safetensors.Safetensors;
import dev.headroom.store.TensorOptions;
import dev.headroom.tokenizer.Tokenizer;
import dev.headroom.workload.Settings;
import java.nio.file.Path;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** Reads a folder as {@code transformers} writes it. Absent settings mean what they mean there. */
final class FolderReader {
  private FolderReader() {}

  static Contents read(Path folder, Scope scope) {
    Settings settings = Settings.ofFolder(folder);
    String architecture = settings.requireOneOf("model_type", "llama", "qwen2", "qwen3");
    refuseOtherArithmetic(settings, architecture);
    Settings older = settings.section("rope_scaling");
    Settings newer = settings.section("rope_parameters");
    Settings rope = older.isEmpty() ? newer : older;
    Config config = config(settings, architecture, rope);
    Rotary rotary = rotary(settings, rope, config.headWidth());
    if (!newer.isEmpty() && !newer.saysTheSameAs(rope)) {
      throw settings.fault("rope_scaling", "hides rope_parameters; move its keys into that");
    }
    Set<Part> biased = biased(settings, architecture);

    Map<String, Tensor> tensors =
        new LinkedHashMap<>(
            Safetensors.open(folder, scope.with(TensorOptions.defaults().withReadOnly(true))));
    // Older files hold each layer's frequencies, which follow from the settings.
    tensors.keySet().removeIf(name -> name.endsWith(".rotary_emb.inv_freq"));
    return new Contents(
        config,
        rotary,
        new Parameters(folder, tensors, Part::inFolder, biased::contains),
        settings.flag("tie_word_embeddings"),
        Settings.endTokens(folder).orElse(architecture.equals("llama") ? Set.of(2) : Set.of()),
        repetitionPenalty(Settings.forGeneration(folder)),
        () ->
            Tokenizer.open(folder)
                .orElseThrow(
                    () -> new DataException(folder + " has no tokenizer; add its tokenizer.json")));
  }

  private static void refuseOtherArithmetic(Settings settings, String architecture) {
    // With tied embeddings, a classifier's or an embedder's weights could pass for a generator's.
    settings.requireEachToEndWith("architectures", "ForCausalLM");
    settings.requireOneOf("hidden_act", "silu", "swish");
    settings.requireOneOf("is_causal", "true");
    settings.requireOneOf("rope_interleaved", "false");
    settings.requireOneOf("partial_rotary_factor", "1.0", "1");
    settings.requireOneOf("use_sliding_window", "false");
    if (architecture.equals("llama")) {
      // Only Qwen's window has that switch.
      settings.requireUnset("sliding_window");
    }
    settings.requireEach("layer_types", "full_attention");
    settings.requireUnset("attention_chunk_size");
    settings.requireUnset("quantization_config");
    settings.requireUnset("per_layer_config");
    settings.requireUnset("auto_map");
  }

  /** Refuses every other setting that would change a greedy choice. */
  private static float repetitionPenalty(Settings generation) {
    generation.requireOneOf("num_beams", "1");
    for (String key : List.of("no_repeat_ngram_size", "min_length", "min_new_tokens")) {
      generation.requireOneOf(key, "0");
    }
    Stream.of(
            "bad_words_ids",
            "begin_suppress_tokens",
            "exponential_decay_length_penalty",
            "forced_bos_token_id",
            "forced_eos_token_id",
            "guidance_scale",
            "penalty_alpha",
            "sequence_bias",
            "stop_strings",
            "suppress_tokens",
            "watermarking_config")
        .forEach(generation::requireUnset);
    return generation.repetitionPenalty();
  }

  private static Config config(Settings settings, String architecture, Settings rope) {
    int width = settings.count("hidden_size");
    int heads = settings.count("num_attention_heads");
    int positions = settings.count("max_position_embeddings");
    if (scaling(rope).equals("yarn")) {
      // Qwen's users add YaRN to a file and leave its positions as they were.
      positions = Math.max(positions, (int) (rope.positive("factor") * context(settings, rope)));
    }
    return new Config(
        architecture,
        settings.count("vocab_size"),
        positions,
        settings.count("num_hidden_layers"),
        width,
        settings.count("intermediate_size"),
        heads,
        settings.count("num_key_value_heads", heads),
        settings.count("head_dim", architecture.equals("qwen3") ? 128 : width / heads),
        settings.real("rms_norm_eps").orElse(1e-6).floatValue());
  }

  private static Rotary rotary(Settings settings, Settings rope, int headWidth) {
    double base = rope.positive("rope_theta", settings.positive("rope_theta", Rotary.DEFAULT_BASE));
    Rotary rotary = new Rotary(base, headWidth, false);
    switch (scaling(rope)) {
      case "linear" -> rotary.slow(_ -> rope.positive("factor"));
      case "llama3" -> {
        double low = rope.positive("low_freq_factor");
        double high = rope.positive("high_freq_factor");
        if (high < low) {
          throw rope.fault("high_freq_factor", "is below low_freq_factor");
        }
        rotary.scaleAsLlama3(rope.positive("factor"), context(settings, rope), low, high);
      }
      case "yarn" ->
          rotary.scaleAsYarn(
              rope.positive("factor"),
              context(settings, rope),
              rope.positive("beta_slow", Rotary.YARN_LOW),
              rope.positive("beta_fast", Rotary.YARN_HIGH),
              !rope.isSet("truncate") || rope.flag("truncate"),
              rope.positive("attention_factor", Rotary.yarnGain(rope.positive("factor"))));
      default -> {}
    }
    rope.requireOneOf("partial_rotary_factor", "1.0", "1");
    rope.requireNoOthers();
    return rotary;
  }

  private static String scaling(Settings rope) {
    String older = rope.requireOneOf("type", "default", "linear", "llama3", "yarn");
    return rope.isSet("rope_type")
        ? rope.requireOneOf("rope_type", "default", "linear", "llama3", "yarn")
        : older;
  }

  /** The positions before scaling. */
  private static int context(Settings settings, Settings rope) {
    String key = "original_max_position_embeddings";
    return settings.count(key, rope.count(key, settings.count("max_position_embeddings")));
  }

  private static Set<Part> biased(Settings settings, String architecture) {
    if (architecture.equals("qwen2")) {
      return EnumSet.of(Part.QUERIES, Part.KEYS, Part.VALUES);
    }
    Set<Part> parts = EnumSet.noneOf(Part.class);
    if (settings.flag("attention_bias")) {
      parts.addAll(List.of(Part.QUERIES, Part.KEYS, Part.VALUES, Part.ATTENTION_OUTPUT));
    }
    if (settings.flag("mlp_bias")) {
      parts.addAll(List.of(Part.GATE, Part.UP, Part.DOWN));
    }
    return parts;
  }
}
