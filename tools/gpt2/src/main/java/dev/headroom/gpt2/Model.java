package dev.headroom.gpt2;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.gpt2.kernel.Kernels;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/**
 * A GPT-2 model in float32, whose parameters are tensors of a runtime. They take no memory until
 * they are used.
 *
 * <p>One thread at a time uses a model, with its trainers and generators. Its creator closes it
 * after those, and before the runtime.
 *
 * {@snippet :
 * try (Headroom headroom = Headroom.builder().deviceBudget(ByteSize.parse("64MiB")).open();
 *     Model model = Model.open(headroom, folder, threads);
 *     Trainer trainer = model.trainer(model.tokenizer().read(files), 4, 128, 1e-3)) {
 *   System.out.println(trainer.step().loss());
 * }
 * }
 */
public final class Model implements AutoCloseable {
  private final Headroom headroom;
  private final Config config;
  private final Scope scope;
  private final List<Stage> stages;
  private final Kernels kernels;

  private Model(Headroom headroom, Config config, int threads, Function<Scope, List<Stage>> chain) {
    Config.requirePositive("number of threads", threads);
    this.headroom = headroom;
    this.config = config;
    scope = headroom.newScope("gpt2 parameters");
    try {
      stages = chain.apply(scope);
      kernels = Kernels.open(headroom.device(), threads);
    } catch (RuntimeException | Error e) {
      scope.close();
      throw e;
    }
  }

  /**
   * Opens a folder as {@code transformers} writes it. The files are never changed.
   *
   * @param threads how many threads compute on the host backend
   * @throws dev.headroom.api.DataException if the model is missing, truncated or inconsistent, or
   *     asks for arithmetic other than GPT-2's
   */
  public static Model open(Headroom headroom, Path folder, int threads) {
    Config config = ConfigFile.read(folder);
    return new Model(
        headroom,
        config,
        threads,
        scope -> {
          StoredParameters parameters = new StoredParameters(folder, scope);
          List<Stage> stages = chain(parameters, config);
          parameters.requireNoOthers();
          return stages;
        });
  }

  /**
   * Creates an untrained model. The same seed gives the same parameters on every backend.
   *
   * @param threads how many threads compute on the host backend
   */
  public static Model fresh(Headroom headroom, Config config, long seed, int threads) {
    return new Model(
        headroom,
        config,
        threads,
        scope -> chain(new FreshParameters(config, seed, scope), config));
  }

  private static List<Stage> chain(Parameters parameters, Config config) {
    Embedding embedding = Embedding.of(parameters, config);
    List<Stage> stages = new ArrayList<>(List.of(embedding));
    for (int layer = 0; layer < config.layers(); layer++) {
      stages.add(Attention.of(parameters, config, layer));
      stages.add(Mlp.of(parameters, config, layer));
    }
    LayerNorm norm = LayerNorm.of(parameters, "ln_f", config);
    stages.add(new Head(config.vocabulary(), norm, embedding.tokenTable()));
    return stages;
  }

  /** Its sizes. */
  public Config config() {
    return config;
  }

  /**
   * The tokenizer for its vocabulary.
   *
   * @throws IllegalArgumentException if the vocabulary is neither bytes nor GPT-2's
   */
  public Tokenizer tokenizer() {
    return Tokenizer.forVocabulary(config.vocabulary());
  }

  /**
   * Prepares to train this model, with new optimizer state. The caller closes the trainer.
   *
   * @param text tokens, which must stay unchanged while the trainer is open
   * @param batch the sequences in each step
   * @param context the tokens in each sequence
   * @throws IllegalArgumentException if the sizes do not suit the text or the model
   * @throws dev.headroom.api.OutOfBudgetException if the device budget is too small; it gives one
   *     that is enough for every step
   */
  public Trainer trainer(int[] text, int batch, int context, double learningRate) {
    requireInVocabulary(text);
    return new Trainer(this, text, batch, context, learningRate);
  }

  /**
   * Prepares to continue a prompt. The caller closes the generator.
   *
   * @param tokens the most tokens that will be generated
   * @throws IllegalArgumentException if the prompt is empty, or the total passes the positions
   * @throws dev.headroom.api.OutOfBudgetException if the device budget is too small; it gives one
   *     that is enough for every token
   */
  public Generator generator(int[] prompt, int tokens) {
    requireInVocabulary(prompt);
    return new Generator(this, prompt, tokens);
  }

  /** Waits for its kernels, and frees its parameters. */
  @Override
  public void close() {
    try (kernels) {
      scope.close();
    }
  }

  Headroom headroom() {
    return headroom;
  }

  Kernels kernels() {
    return kernels;
  }

  List<Stage> stages() {
    return stages;
  }

  /** A kernel on a GPU would read past the embedding. */
  private void requireInVocabulary(int[] tokens) {
    for (int token : tokens) {
      if (token < 0 || token >= config.vocabulary()) {
        throw new IllegalArgumentException(
            "Token %d is outside the vocabulary of %d; use the model's own tokenizer"
                .formatted(token, config.vocabulary()));
      }
    }
  }
}
