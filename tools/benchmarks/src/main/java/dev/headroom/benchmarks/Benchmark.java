package dev.headroom.benchmarks;

import dev.headroom.benchmarks.allocation.AllocationBenchmark;
import dev.headroom.benchmarks.arrays.ArraysBenchmark;
import dev.headroom.benchmarks.codec.CodecBenchmark;
import dev.headroom.benchmarks.gpu.GpuAllocationBenchmark;
import dev.headroom.benchmarks.gpu.GpuLinkBenchmark;
import dev.headroom.benchmarks.gpu.GpuModelledBenchmark;
import dev.headroom.benchmarks.gpu.GpuStreamBenchmark;
import dev.headroom.benchmarks.gpu.GpuTraceBenchmark;
import dev.headroom.benchmarks.measure.Options;
import dev.headroom.benchmarks.measure.Trial;
import dev.headroom.benchmarks.modelled.ModelledBenchmark;
import dev.headroom.benchmarks.modelled.Workload;
import dev.headroom.benchmarks.onnx.OnnxBenchmark;
import dev.headroom.benchmarks.policies.PolicyBenchmark;
import dev.headroom.benchmarks.replay.LayoutBenchmark;
import dev.headroom.benchmarks.replay.RepeatBenchmark;
import dev.headroom.benchmarks.replay.TraceBenchmark;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;

/** A benchmark, and the runs that it has on a machine. */
record Benchmark(String name, String title, Function<Options, List<Variant>> variants, Body body) {
  interface Body {
    void run(Trial trial) throws IOException;
  }

  /**
   * In the order that they run: those for a GPU first, since its time is dear, and the long last.
   */
  static final List<Benchmark> ALL =
      List.of(
          new Benchmark(
              "gpu-allocation",
              "freeing and allocating device memory",
              Variants::cuda,
              GpuAllocationBenchmark::run),
          new Benchmark(
              "gpu-link",
              "the link, each way and both at once",
              Variants::cuda,
              GpuLinkBenchmark::run),
          new Benchmark(
              "gpu-stream",
              "streaming weights through an eighth of their size",
              Variants::cuda,
              GpuStreamBenchmark::run),
          new Benchmark(
              "gpu-traces",
              "a trace's smallest budget on device memory",
              options -> Variants.cuda(options, options.inputs("traces").keySet()),
              GpuTraceBenchmark::run),
          new Benchmark(
              "gpu-modelled",
              "the model's costs and steps beside a GPU's",
              options -> Variants.cuda(options, GpuModelledBenchmark.names()),
              GpuModelledBenchmark::run),
          new Benchmark(
              "link",
              "evicting a tensor and leasing it again",
              Variants::everyBackend,
              LinkBenchmark::run),
          once("lease", "taking and closing a lease on a resident tensor", LeaseBenchmark::run),
          once("caches", "key-value caches that grow, fork and page", CacheBenchmark::run),
          once("fairness", "waiting for leases among other threads", FairnessBenchmark::run),
          new Benchmark(
              "codec",
              "one thread's encoding and decoding",
              _ ->
                  List.of(
                      Variant.named("vector"),
                      Variant.named("scalar").without("jdk.incubator.vector")),
              CodecBenchmark::run),
          once("chains", "the extra work of optimal checkpointing", PlanBenchmark::chains),
          new Benchmark(
              "plan",
              "the time to plan long chains",
              _ -> List.of(Variant.ONLY.with("-Xmx1g")),
              PlanBenchmark::run),
          once("traces", "the pool's memory for recorded traces", TraceBenchmark::run),
          once("repeat", "backend calls in repeated steps", RepeatBenchmark::run),
          once("layout", "static layouts of minimalloc's problems", LayoutBenchmark::run),
          once("sweep", "sweeping weights of which half fit", SweepBenchmark::run),
          once("disk", "streaming spilled tensors", DiskBenchmark::run),
          new Benchmark(
              "spill",
              "resident memory while training spills",
              _ -> Variants.named("standard", "large"),
              SpillBenchmark::run),
          once("staged", "a staged copy between two devices", StagedCopyBenchmark::run),
          once("assignment", "placing allocations on eight devices", AssignmentBenchmark::run),
          new Benchmark(
              "gather", "all-gather on two ranks", Variants::gather, GatherBenchmark::run),
          new Benchmark(
              "modelled",
              "a program of real size on a modelled GPU",
              _ -> Workload.names().stream().map(Variant::named).toList(),
              ModelledBenchmark::run),
          new Benchmark(
              "policies",
              "the uploads of each eviction policy",
              _ -> PolicyBenchmark.NAMES.stream().map(Variant::named).toList(),
              PolicyBenchmark::run),
          new Benchmark(
              "arrays",
              "arrays larger than the budget",
              options -> ArraysBenchmark.names(options).stream().map(Variant::named).toList(),
              ArraysBenchmark::run),
          new Benchmark(
              "onnx",
              "ONNX Runtime sessions in a budget that holds one",
              _ -> OnnxBenchmark.NAMES.stream().map(Variant::named).toList(),
              OnnxBenchmark::run),
          once("report", "the page of a million events", ReportBenchmark::run),
          once("predict", "the report's predictions of traffic", PredictionBenchmark::run),
          new Benchmark(
              "train",
              "the standard run in an eighth of its memory",
              Variants::everyBackend,
              TrainingBenchmark::budgeted),
          once("paced", "the budgeted standard run over a slow link", TrainingBenchmark::paced),
          new Benchmark(
              "logging", "the cost of the event log", Variants::hostAndGpus, LoggingBenchmark::run),
          new Benchmark("ranks", "the standard run on ranks", Variants::ranks, RanksBenchmark::run),
          new Benchmark(
              "allocation",
              "freeing and allocating on the host backend",
              _ -> List.of(Variant.ONLY.with("--sun-misc-unsafe-memory-access=allow")),
              AllocationBenchmark::run),
          once(
              "checkpoint", "auto beside the other checkpoint policies", CheckpointBenchmark::run));

  private static Benchmark once(String name, String title, Body body) {
    return new Benchmark(name, title, Variants::only, body);
  }

  static List<String> names() {
    return ALL.stream().map(Benchmark::name).toList();
  }

  /** The one of that name, or all for the word {@code gpu}. */
  static List<Benchmark> named(String typed) {
    String name = typed.toLowerCase(Locale.ROOT);
    List<Benchmark> found =
        ALL.stream()
            .filter(each -> each.name.equals(name) || each.name.startsWith(name + "-"))
            .toList();
    if (found.isEmpty()) {
      throw new IllegalArgumentException(
          "There is no benchmark '%s'. Choose from: %s"
              .formatted(typed, String.join(", ", names())));
    }
    return found;
  }

  /** Whether it measures the job that it finds itself in, under a launcher. */
  boolean runsOnRanks() {
    return name.equals("gather") || name.equals("ranks");
  }

  String id(Variant variant) {
    return variant.name().isEmpty() ? name : name + ":" + variant.name();
  }
}
