package dev.headroom.cli;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.Budget;
import dev.headroom.api.ByteSize;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that choose a backend and its budgets. */
final class RuntimeOptions {
  private static final String HOST = "host";

  @Option(
      names = "--backend",
      paramLabel = "NAME",
      description = "cuda, opencl or host. Default: a GPU's, else host.")
  private @Nullable String backend;

  @Option(
      names = "--device-budget",
      paramLabel = "SIZE",
      description = "Such as 512MiB, 1.5GB or 80%%. Default: 90%% of what is free.")
  private @Nullable Budget deviceBudget;

  @Option(
      names = "--host-budget",
      paramLabel = "SIZE",
      description = "Pinned memory. Default: half of what is spare.")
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
      description =
          "For host and disk: none (the default), lossless, float16, bfloat16 or int8. The lossy ones apply to generate's weights alone.")
  private @Nullable String codec;

  @Option(names = "--eviction", paramLabel = "NAME", description = "schedule (the default) or lru.")
  private @Nullable String eviction;

  @Option(
      names = "--threads",
      paramLabel = "N",
      description = "Host backend: threads for kernels. Default: one for each core.")
  private @Nullable Integer threads;

  @Option(
      names = "--link-rate",
      paramLabel = "SIZE",
      description = "Host backend: simulate a link of so many bytes a second each way.")
  private @Nullable ByteSize linkRate;

  int threads() {
    return threads != null ? threads : Runtime.getRuntime().availableProcessors();
  }

  Optional<String> codec() {
    return Optional.ofNullable(codec);
  }

  boolean simulatesLink() {
    return linkRate != null;
  }

  Headroom open() {
    Headroom.Builder builder = Headroom.builder();
    chooseBackend(builder);
    Optional.ofNullable(deviceBudget).ifPresent(builder::deviceBudget);
    Optional.ofNullable(hostBudget).ifPresent(builder::hostBudget);
    Optional.ofNullable(diskBudget).ifPresent(builder::diskBudget);
    Optional.ofNullable(spillFolder).ifPresent(builder::spillFolder);
    Optional.ofNullable(codec).ifPresent(builder::codec);
    Optional.ofNullable(eviction).ifPresent(builder::eviction);
    return builder.open();
  }

  private void chooseBackend(Headroom.Builder builder) {
    if (linkRate == null && threads == null) {
      builder.backend(Backends.forGpt2(backend));
      return;
    }
    Backend chosen = Backends.named(Objects.requireNonNullElse(backend, HOST));
    if (!chosen.name().equals(HOST)) {
      throw new IllegalArgumentException(
          "%s is for the host backend; leave it out, or use --backend host"
              .formatted(linkRate != null ? "--link-rate" : "--threads"));
    }
    builder.backend(
        linkRate == null
            ? chosen
            : chosen.withOptions(Map.of("link-rate", Long.toString(linkRate.bytes()))));
  }
}
