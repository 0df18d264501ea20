package dev.headroom.benchmarks.policies;

import dev.headroom.api.OutOfBudgetException;
import dev.headroom.benchmarks.measure.CannotRunException;
import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.measure.Unit;
import dev.headroom.benchmarks.policies.Playback.Traffic;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.ToDoubleFunction;

/**
 * The bytes that each built-in eviction policy uploads, beside Belady's bound.
 *
 * <p>Each count is of a whole run in a new runtime, at 5, 10, 20, 35, 50, 65, 80 and 95% of the
 * data. The workloads are these:
 *
 * <ul>
 *   <li>{@code sweeps} makes 12 passes over 128 matrices, which are Llama 3 8B at a sixteenth of
 *       each size, and 12 that also update them backwards.
 *   <li>{@code tiles} is the textbook product of 8 by 8, 16 by 16, and three times 10 by 10 tiles
 *       of 4 MiB. {@code declared} is the first two after {@code declareOrder}.
 *   <li>In {@code switches}, two models take ten turns of 1 to 20 tokens.
 *   <li>In {@code batching}, up to eight requests come and go over 60 steps, each with a cache of
 *       64 to 512 tokens in every layer. The last 30 steps count for its share of the weights.
 *   <li>{@code experts} sends 200 tokens through 16 layers, each with 4 of 64 experts, drawn by
 *       Zipf's law with exponents 1 and 0.5. {@code routes} takes a real model's choices from
 *       {@code --data}.
 *   <li>{@code random} makes 10,000 leases among 400 equal tensors.
 * </ul>
 */
public final class PolicyBenchmark {
  public static final List<String> NAMES =
      List.of("sweeps", "tiles", "declared", "switches", "batching", "experts", "random", "routes");

  private static final double OVER_PEERS_GOAL = 1.05;
  private static final double WASTE_GOAL = 0.02;
  private static final double DECLARED_GOAL = 1.15;
  private static final double BATCHING_GOAL = 0.56;

  private static final String DEFAULT = "schedule";
  private static final List<Integer> PERCENTS = List.of(5, 10, 20, 35, 50, 65, 80, 95);
  private static final String COLUMNS = "%7s %11s %11s %11s %11s %12s %12s";

  /** The uploads within one budget. */
  private record Row(int percent, Traffic own, long lru, long lfu, long least) {
    double overPeers() {
      return (double) own.uploadedBytes() / (double) Math.min(lru, lfu);
    }

    double overLeast() {
      return (double) own.uploadedBytes() / (double) least;
    }
  }

  private final Trial trial;

  private PolicyBenchmark(Trial trial) {
    this.trial = trial;
  }

  public static void run(Trial trial) throws IOException {
    if (trial.variant().equals("routes") && trial.options().inputs("experts").isEmpty()) {
      throw new CannotRunException("It needs recorded routes in a folder experts, under --data");
    }
    trial.simulated("the device, which counts bytes and takes no time");
    PolicyBenchmark benchmark = new PolicyBenchmark(trial);
    switch (trial.variant()) {
      case "sweeps" -> benchmark.sweeps();
      case "tiles" -> benchmark.tiles();
      case "declared" -> benchmark.declared();
      case "switches" -> benchmark.switches();
      case "batching" -> benchmark.batching();
      case "experts" -> benchmark.experts();
      case "random" -> benchmark.random();
      case "routes" -> benchmark.routes();
      default -> throw new IllegalArgumentException("There is no workload " + trial.variant());
    }
  }

  private void sweeps() {
    compare("sweep", Orders.sweep(trial.pick(12, 2)));
    compare("there and back", Orders.thereAndBack(trial.pick(12, 2)));
  }

  private void tiles() {
    compare("8 x 8 tiles", Orders.tiles(trial.pick(8, 3), 1));
    compare("16 x 16 tiles", Orders.tiles(trial.pick(16, 4), 1));
    compare("10 x 10 tiles, thrice", Orders.tiles(trial.pick(10, 3), 3));
  }

  private void declared() {
    for (int n : List.of(8, 16)) {
      String name = "%d x %d tiles, declared".formatted(n, n);
      List<Row> rows = compare(name, Orders.tiles(trial.pick(n, n / 2), 1).declared());
      addWorst(name + ": over Belady's bound", rows, Row::overLeast, DECLARED_GOAL);
    }
  }

  private void switches() {
    int[] tokens = trial.pick(new int[] {11, 5, 20, 8, 14, 20, 2, 1, 3, 9}, new int[] {2, 1, 1});
    compare("two models, one stream", Orders.turns(1, tokens));
    compare("two models, two streams", Orders.turns(2, tokens));
  }

  private void batching() {
    for (boolean leaseEach : List.of(false, true)) {
      String name = leaseEach ? "a lease for each cache" : "one lease for all caches";
      Orders.Batches batches = Orders.batches(trial.pick(60, 6), leaseEach);
      compare(name, batches.order());

      int steps = batches.stepStarts().size();
      int first = batches.stepStarts().get(steps / 2);
      long budget = Orders.MODEL_BYTES / 2;
      double weights = (double) Orders.MODEL_BYTES * (steps - steps / 2);
      long uploaded = Playback.run(batches.order(), DEFAULT, budget, first).uploadedBytes();
      long least = batches.order().bound(first, budget).fromBestStart();
      trial.add(
          Figure.ratio(name + ": a step's uploads over the weights", (double) uploaded / weights)
              .atMost(BATCHING_GOAL)
              .beside("Belady's bound", (double) least / weights, Unit.RATIO));
    }
  }

  private void experts() {
    compare("Zipf's exponent 1", Orders.experts(trial.pick(200, 4), 1));
    compare("Zipf's exponent 0.5", Orders.experts(trial.pick(200, 4), 0.5));
  }

  private void random() {
    addWorst(
        "random: wasted prefetches over the uploaded bytes",
        compare("random", Orders.random(trial.pick(10_000, 300))),
        row ->
            (double) (row.own.wastedPrefetches() * Orders.RANDOM_TENSOR_BYTES)
                / (double) row.own.uploadedBytes(),
        WASTE_GOAL);
  }

  private void routes() throws IOException {
    for (Map.Entry<String, Path> file : trial.options().inputs("experts").entrySet()) {
      compare(file.getKey(), Routes.read(file.getValue(), trial.pick(Integer.MAX_VALUE, 300)));
    }
  }

  /** Prints a row for each budget, and judges the default by its worst. */
  private List<Row> compare(String name, Order order) {
    long dataBytes = order.dataBytes();
    trial.note("%s: %,d leases of %s", name, order.requests.size(), size(dataBytes));
    trial.note(COLUMNS, "budget", DEFAULT, "lru", "lfu", "Belady", "over better", "over Belady");
    List<Integer> percents = trial.pick(PERCENTS, List.of(50));
    // Nothing is timed, so the budgets may share the cores.
    List<Row> rows =
        percents.parallelStream()
            .flatMap(percent -> measure(order, percent, dataBytes * percent / 100).stream())
            .toList();
    rows.forEach(this::print);
    if (rows.size() < percents.size()) {
      trial.unmeasured("%s in its smallest budgets".formatted(name), "a lease does not fit");
    }
    addWorst(name + ": over the better of lru and lfu", rows, Row::overPeers, OVER_PEERS_GOAL);
    return rows;
  }

  /** Empty if a lease does not fit. */
  private static Optional<Row> measure(Order order, int percent, long budgetBytes) {
    try {
      return Optional.of(
          new Row(
              percent,
              Playback.run(order, DEFAULT, budgetBytes, 0),
              Playback.run(order, "lru", budgetBytes, 0).uploadedBytes(),
              Playback.run(order, "lfu", budgetBytes, 0).uploadedBytes(),
              order.bound(0, budgetBytes).fromEmpty()));
    } catch (OutOfBudgetException e) {
      if (e.limit() == OutOfBudgetException.Limit.HOST) {
        throw e;
      }
      return Optional.empty();
    }
  }

  private void print(Row row) {
    trial.note(
        COLUMNS,
        row.percent + "%",
        size(row.own.uploadedBytes()),
        size(row.lru),
        size(row.lfu),
        size(row.least),
        Unit.RATIO.format(row.overPeers()),
        Unit.RATIO.format(row.overLeast()));
  }

  private void addWorst(String name, List<Row> rows, ToDoubleFunction<Row> value, double goal) {
    rows.stream()
        .max(Comparator.comparingDouble(value))
        .map(
            row ->
                Figure.ratio(name, value.applyAsDouble(row))
                    .atMost(goal)
                    .beside("worst at a budget of", row.percent / 100.0, Unit.RATIO)
                    .beside(DEFAULT, (double) row.own.uploadedBytes(), Unit.BYTES)
                    .beside("lru", (double) row.lru, Unit.BYTES)
                    .beside("lfu", (double) row.lfu, Unit.BYTES)
                    .beside("Belady's bound", (double) row.least, Unit.BYTES))
        .ifPresent(trial::add);
  }

  private static String size(long bytes) {
    return Unit.BYTES.format((double) bytes);
  }
}
