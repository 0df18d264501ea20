package dev.headroom.gpt2;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Tensor;
import dev.headroom.gpt2.kernel.Kernels;
import dev.headroom.safetensors.Listing;
import dev.headroom.safetensors.Safetensors;
import dev.headroom.safetensors.Save;
import dev.headroom.safetensors.SaveFolder;
import dev.headroom.store.TensorOptions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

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
  private final @Nullable Path source;
  private final List<Stage> stages = new ArrayList<>();
  private final Head head;
  private final Kernels kernels;
  private @Nullable Save save;

  private Model(
      Headroom headroom,
      Config config,
      @Nullable Path source,
      int threads,
      Function<Scope, Parameters> origin) {
    Config.requirePositive("number of threads", threads);
    this.headroom = headroom;
    this.config = config;
    this.source = source;
    scope = headroom.newScope("gpt2 parameters");
    try {
      Parameters parameters = origin.apply(scope);
      Embedding embedding = Embedding.of(parameters, config);
      stages.add(embedding);
      for (int layer = 0; layer < config.layers(); layer++) {
        stages.add(Attention.of(parameters, config, layer));
        stages.add(Mlp.of(parameters, config, layer));
      }
      head =
          new Head(
              config.vocabulary(), LayerNorm.of(parameters, "ln_f", config), embedding.tiles());
      parameters.requireNoOthers();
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
    return open(headroom, folder, threads, TensorOptions.defaults());
  }

  /**
   * Like {@link #open(Headroom, Path, int)}, with options for the parameters. Read-only ones take a
   * lossy codec, and cannot be trained.
   */
  public static Model open(Headroom headroom, Path folder, int threads, TensorOptions options) {
    return new Model(
        headroom,
        ConfigFile.read(folder),
        folder,
        threads,
        scope -> {
          Listing listing = Safetensors.list(folder);
          scope.attach(listing);
          return new StoredParameters(listing, scope.with(options));
        });
  }

  /**
   * Opens what {@link Trainer#save} wrote. Its trainers start from the saved step and optimizer
   * state.
   *
   * @param threads how many threads compute on the host backend
   * @throws dev.headroom.api.DataException if the folder holds no save, a damaged one, or one in a
   *     newer format
   */
  public static Model resume(Headroom headroom, Path folder, int threads) {
    Save save = Save.open(folder);
    try {
      Model model =
          new Model(
              headroom,
              ConfigFile.read(folder),
              folder,
              threads,
              scope -> new StoredParameters(save.weights(), scope));
      model.scope.attach(save);
      model.save = save;
      return model;
    } catch (RuntimeException | Error e) {
      save.close();
      throw e;
    }
  }

  /**
   * Creates an untrained model. The same seed gives the same parameters on every backend.
   *
   * @param threads how many threads compute on the host backend
   */
  public static Model fresh(Headroom headroom, Config config, long seed, int threads) {
    return new Model(
        headroom, config, null, threads, scope -> new FreshParameters(config, seed, scope));
  }

  /** For a resumed model, how far its run had come. */
  public Optional<Progress> savedProgress() {
    return Optional.ofNullable(save).map(Progress::of);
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
   * Prepares to train this model, with new optimizer state unless it was resumed. The caller closes
   * the trainer.
   *
   * @param text tokens, which must stay unchanged while the trainer is open
   * @param batch the sequences in each step
   * @param context the tokens in each sequence
   * @throws IllegalArgumentException if the sizes do not suit the text or the model
   * @throws dev.headroom.api.OutOfBudgetException if the device budget is too small; it gives one
   *     that is enough for every step
   */
  public Trainer trainer(int[] text, int batch, int context, double learningRate) {
    return trainer(text, batch, context, learningRate, TrainingOptions.defaults());
  }

  /** Like {@link #trainer(int[], int, int, double)}, with further settings. */
  public Trainer trainer(
      int[] text, int batch, int context, double learningRate, TrainingOptions options) {
    requireInVocabulary(text);
    return new Trainer(this, save, text, batch, context, learningRate, options);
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

  Head head() {
    return head;
  }

  List<Tensor> parameters() {
    return scope.tensors();
  }

  /** Reserves a folder for its parameters, and their two moments. */
  SaveFolder reserve(Path folder) {
    return SaveFolder.reserve(
        folder, Companions.of(config, source), 3 * Float.BYTES * config.parameterCount());
  }

  /** No tile would embed such a token. */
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
