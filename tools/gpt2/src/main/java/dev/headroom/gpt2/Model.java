package dev.headroom.gpt2;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.DataException;
import dev.headroom.api.Tensor;
import dev.headroom.safetensors.Listing;
import dev.headroom.safetensors.Safetensors;
import dev.headroom.safetensors.Save;
import dev.headroom.shard.ShardedStore;
import dev.headroom.store.TensorOptions;
import dev.headroom.tokenizer.Tokenizer;
import dev.headroom.workload.Plan;
import dev.headroom.workload.Prompts;
import dev.headroom.workload.Settings;
import dev.headroom.workload.Sizes;
import dev.headroom.workload.kernel.Kernels;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/**
 * A GPT-2 model in float32, whose parameters are tensors of a runtime. They take no memory until
 * they are used.
 *
 * <p>One thread at a time uses a model, with its trainers and generators. Its creator closes it
 * after those, and before the runtime.
 *
 * <p>Opened with a {@link ShardedStore}, it is one rank's part of a model whose parameters and
 * optimizer state are split over all ranks. Every rank then makes the same calls, on the store's
 * thread, and closes the model before the store.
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
  private final Ranks ranks;
  private final int threads;
  private final Config config;
  private final Scope scope;
  private final TensorSet tensors;
  private final @Nullable Path source;
  private final List<Stage> stages = new ArrayList<>();
  private final Head head;
  private final Kernels kernels;
  private @Nullable Save save;
  private @Nullable Tokenizer tokenizer;

  private Model(
      Ranks ranks,
      Config config,
      @Nullable Path source,
      int threads,
      TensorOptions options,
      BiFunction<Scope, TensorSet, Parameters> origin) {
    Sizes.requirePositive("number of threads", threads);
    ranks.agree("the model", config);
    this.ranks = ranks;
    this.threads = threads;
    this.config = config;
    this.source = source;
    scope = ranks.headroom().newScope("gpt2 parameters");
    try {
      tensors = new TensorSet(ranks, scope.with(options));
      Parameters parameters = origin.apply(scope, tensors);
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
      kernels = Kernels.open(ranks.headroom().device(), threads);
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
    return open(Ranks.alone(headroom), folder, threads, options);
  }

  /** Opens this rank's part of a folder's model, and reads no other. */
  public static Model open(ShardedStore sharded, Path folder, int threads, TensorOptions options) {
    return open(Ranks.of(sharded), folder, threads, options);
  }

  private static Model open(Ranks ranks, Path folder, int threads, TensorOptions options) {
    return new Model(
        ranks,
        ConfigFile.read(folder),
        folder,
        threads,
        options,
        (scope, tensors) -> {
          Listing listing = Safetensors.list(folder);
          scope.attach(listing);
          return new StoredParameters(listing, tensors);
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
    return resume(Ranks.alone(headroom), folder, threads);
  }

  /** Opens this rank's part of a save, which any number of ranks may have written. */
  public static Model resume(ShardedStore sharded, Path folder, int threads) {
    return resume(Ranks.of(sharded), folder, threads);
  }

  private static Model resume(Ranks ranks, Path folder, int threads) {
    Save save = ranks.openSave(folder);
    try {
      Model model =
          new Model(
              ranks,
              ConfigFile.read(folder),
              folder,
              threads,
              TensorOptions.defaults(),
              (_, tensors) -> new StoredParameters(save.weights(), tensors));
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
    return fresh(Ranks.alone(headroom), config, seed, threads);
  }

  /** Creates this rank's part of an untrained model, which is the same on any number of ranks. */
  public static Model fresh(ShardedStore sharded, Config config, long seed, int threads) {
    return fresh(Ranks.of(sharded), config, seed, threads);
  }

  private static Model fresh(Ranks ranks, Config config, long seed, int threads) {
    ranks.agree("the seed", seed);
    return new Model(
        ranks,
        config,
        null,
        threads,
        TensorOptions.defaults(),
        (_, tensors) -> new FreshParameters(config, seed, tensors));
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
   * Its folder's tokenizer or, if that has none, the one that its vocabulary's size implies.
   *
   * @throws DataException if the folder's is damaged or of another kind, or none is implied
   */
  public Tokenizer tokenizer() {
    if (tokenizer == null) {
      tokenizer =
          Optional.ofNullable(source).flatMap(Tokenizer::open).orElseGet(this::impliedTokenizer);
    }
    return tokenizer;
  }

  /**
   * The tokens with which it ends a text.
   *
   * @throws DataException if its folder names them wrongly
   */
  public Set<Integer> endTokens() {
    return source == null ? Set.of() : ConfigFile.endTokens(source);
  }

  /**
   * Prepares to train this model, with new optimizer state unless it was resumed. The caller closes
   * the trainer.
   *
   * @param text tokens, which must stay unchanged while the trainer is open
   * @param batch the sequences in each step, of all ranks together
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
    return new Trainer(this, text, batch, context, learningRate, options);
  }

  /**
   * Prepares to continue a prompt. The caller closes the generator.
   *
   * @param tokens how many will be generated
   * @throws IllegalArgumentException if the prompt is empty, or the total passes the positions
   * @throws dev.headroom.api.OutOfBudgetException if the device budget is too small; it gives one
   *     that is enough for every token
   */
  public Generator generator(int[] prompt, int tokens) {
    return generator(prompt, tokens, Set.of());
  }

  /** Like {@link #generator(int[], int)}, and stops early after any of some tokens. */
  public Generator generator(int[] prompt, int tokens, Set<Integer> endTokens) {
    requireInVocabulary(prompt);
    return new Generator(this, prompt, tokens, endTokens);
  }

  /** Waits for its kernels, and frees its parameters. */
  @Override
  public void close() {
    try (kernels) {
      ranks.awaitIdle();
      scope.close();
    }
  }

  float repetitionPenalty() {
    return source == null ? 1 : Settings.forGeneration(source).repetitionPenalty();
  }

  Headroom headroom() {
    return ranks.headroom();
  }

  Ranks ranks() {
    return ranks;
  }

  int threads() {
    return threads;
  }

  Kernels kernels() {
    return kernels;
  }

  Plan newPlan() {
    return new Plan(headroom(), kernels, "gpt2 pass", ranks::lease, ranks::awaitIdle);
  }

  List<Stage> stages() {
    return stages;
  }

  Head head() {
    return head;
  }

  List<Tensor> parameters() {
    return tensors.all();
  }

  /** The folder that it came from, unless it is fresh. */
  @Nullable Path source() {
    return source;
  }

  /** The save that it carries on from. */
  @Nullable Save save() {
    return save;
  }

  private Tokenizer impliedTokenizer() {
    return switch (config.vocabulary()) {
      case Tokenizer.BYTE_VOCABULARY -> Tokenizer.bytes();
      case StockTokenizer.VOCABULARY -> new StockTokenizer();
      default ->
          throw new DataException(
              "%s has no tokenizer for its %d tokens; add its tokenizer.json, or its vocab.json and merges.txt"
                  .formatted(source == null ? "A new model" : source, config.vocabulary()));
    };
  }

  private void requireInVocabulary(int[] tokens) {
    Prompts.requireInVocabulary(tokens, config.vocabulary(), tokenizer);
  }
}
