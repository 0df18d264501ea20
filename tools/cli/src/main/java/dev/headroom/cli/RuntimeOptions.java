package dev.headroom.cli;

import dev.headroom.DeviceGroup;
import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.Budget;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceInfo;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.OutOfBudgetException.Limit;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The options that choose a backend and its budgets. */
final class RuntimeOptions {
  private static final String HOST = "host";

  /** What the ranks on one GPU divide between them. The rest is for their contexts. */
  private static final double SHARED_GPU_PERCENT = 80;

  @Option(
      names = "--backend",
      paramLabel = "NAME",
      description = "cuda, opencl or host. Default: a GPU's, else host.")
  private @Nullable String backend;

  @Option(
      names = "--device-index",
      paramLabel = "INDEX",
      description =
          "As 'devices' lists it; under mpiexec, for every rank. Default: the largest discrete GPU.")
  private @Nullable Integer deviceIndex;

  @Option(
      names = "--devices",
      paramLabel = "N",
      description = "Split the model over so many devices. Under mpiexec, each rank takes one.")
  private int devices = 1;

  @Option(
      names = "--device-budget",
      paramLabel = "SIZE",
      description =
          "Such as 512MiB, 1.5GB or 80%%. Default: 90%% of what is free; less on a CPU or an integrated GPU.")
  private @Nullable Budget deviceBudget;

  @Option(
      names = "--host-budget",
      paramLabel = "SIZE",
      description = "Pinned memory. Default: up to half of what is spare.")
  private @Nullable Budget hostBudget;

  @Option(
      names = "--disk-budget",
      paramLabel = "SIZE",
      description = "The spill file; 0 for none. Default: half of the free space.")
  private @Nullable Budget diskBudget;

  @Option(
      names = "--spill-dir",
      paramLabel = "DIR",
      description = "Where to spill. Default: /var/tmp.")
  private @Nullable Path spillFolder;

  @Option(
      names = "--codec",
      paramLabel = "NAME",
      completionCandidates = Choices.Codecs.class,
      description =
          "For host and disk: "
              + Choices.LISTED
              + ". Default: none. The lossy ones apply to generate's weights alone.")
  private @Nullable String codec;

  @Option(
      names = "--eviction",
      paramLabel = "NAME",
      completionCandidates = Choices.Evictions.class,
      description = "One of " + Choices.LISTED + ". Default: schedule.")
  private @Nullable String eviction;

  @Option(
      names = "--threads",
      paramLabel = "N",
      description =
          "Host backend: each device's threads for kernels. Default: its share of the cores.")
  private @Nullable Integer threads;

  @Option(
      names = "--link-rate",
      paramLabel = "SIZE",
      description = "Host backend: simulate a link of so many bytes a second each way.")
  private @Nullable ByteSize linkRate;

  @Mixin private final Recording recording = new Recording();

  /** Runs a command's work on each of this process's ranks, with the log and report asked for. */
  void run(String command, Output output, Consumer<RankRuntime> work) {
    recording.around(
        command,
        devices(),
        output,
        () -> RankRuntime.runAll(this, rank -> namingShares(work, rank)));
  }

  /** A runtime's refusal gives its share of a budget, which is not the figure that was typed. */
  private void namingShares(Consumer<RankRuntime> work, RankRuntime rank) {
    try {
      work.accept(rank);
    } catch (RuntimeException thrown) {
      if (devices > 1
          && Failures.unwrap(thrown) instanceof OutOfBudgetException refusal
          && (refusal.limit() == Limit.HOST || refusal.limit() == Limit.DISK)) {
        OutOfBudgetException named =
            refusal
                .restate(refusal.requestedBytes())
                .remedy(
                    "These are one device's shares: --host-budget and --disk-budget are divided by "
                        + devices)
                .build(refusal.summary());
        named.addSuppressed(thrown);
        throw named;
      }
      throw thrown;
    }
  }

  /** Says that the command's input has passed its checks, and the work starts. */
  void begin(Output output) {
    recording.begin(output);
  }

  int devices() {
    if (devices < 1) {
      throw new IllegalArgumentException("--devices must be at least 1, not " + devices);
    }
    if (devices > 1 && deviceIndex != null) {
      throw new IllegalArgumentException(
          "--device-index chooses one device, and --devices %d asks for several; leave one out"
              .formatted(devices));
    }
    return devices;
  }

  /** The threads of one of so many ranks that share this process's cores. */
  int threads(int sharers) {
    return threads != null
        ? threads
        : Math.max(1, Runtime.getRuntime().availableProcessors() / sharers);
  }

  Optional<String> codec() {
    return Optional.ofNullable(codec);
  }

  boolean simulatesLink() {
    return linkRate != null;
  }

  /** Opens this process's only runtime. */
  Headroom open(Neighbours neighbours) {
    Backend chosen = chooseBackend();
    List<DeviceInfo> candidates =
        deviceIndex != null
            ? List.of(Backends.device(chosen, deviceIndex))
            : Backends.bestDevices(chosen);
    DeviceInfo device = neighbours.choose(candidates);
    Headroom.Builder builder =
        builder(chosen).deviceIndex(device.index()).processesOnMachine(neighbours.onMachine());
    int sharing = neighbours.sharing(candidates);
    if (deviceBudget == null && !device.sharesHostMemory() && sharing > 1) {
      builder.deviceBudget(Budget.ofPercent(SHARED_GPU_PERCENT / sharing));
    }
    return builder.open();
  }

  DeviceGroup openGroup() {
    return builder(chooseBackend()).openGroup(devices);
  }

  private Headroom.Builder builder(Backend chosen) {
    Headroom.Builder builder = Headroom.builder().backend(chosen);
    Optional.ofNullable(deviceBudget).ifPresent(builder::deviceBudget);
    Optional.ofNullable(hostBudget).ifPresent(builder::hostBudget);
    Optional.ofNullable(diskBudget).ifPresent(builder::diskBudget);
    Optional.ofNullable(spillFolder).ifPresent(builder::spillFolder);
    Optional.ofNullable(codec).ifPresent(builder::codec);
    Optional.ofNullable(eviction).ifPresent(builder::eviction);
    recording.log().ifPresent(builder::eventLog);
    return builder;
  }

  private Backend chooseBackend() {
    boolean needsHost = linkRate != null || threads != null;
    Backend chosen =
        needsHost
            ? Backends.named(Objects.requireNonNullElse(backend, HOST))
            : Backends.forModels(backend, deviceIndex != null);
    if (chosen.name().equals(HOST)) {
      Map<String, String> options = new HashMap<>(Map.of("devices", Integer.toString(devices)));
      if (linkRate != null) {
        options.put("link-rate", Long.toString(linkRate.bytes()));
      }
      return chosen.withOptions(options);
    }
    if (needsHost) {
      throw new IllegalArgumentException(
          "%s is for the host backend; leave it out, or use --backend host"
              .formatted(linkRate != null ? "--link-rate" : "--threads"));
    }
    return chosen;
  }
}
