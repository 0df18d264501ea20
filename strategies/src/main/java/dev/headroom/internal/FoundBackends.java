package dev.headroom.internal;

import dev.headroom.api.Availability;
import dev.headroom.api.Backend;
import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceInfo;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The backends that ServiceLoader finds. Whatever is wrong with one only makes it unavailable. */
public final class FoundBackends {
  private static final String FALLBACK = "host";

  private final Providers<Backend> providers =
      Providers.load(Backend.class, "backend", Backend::name, List.of());

  /** Those that loaded, by name, and then those that did not, under their classes' names. */
  public List<Backend> all() {
    return Stream.concat(
            providers.loaded().map(Providers.Named::name).distinct().map(this::listed),
            providers
                .failures()
                .map(
                    failure ->
                        new Unusable(
                            failure.className(),
                            "It failed to load (%s); mend or remove its jar"
                                .formatted(failure.reason()))))
        .toList();
  }

  /** The one with a name, which need not be available. */
  public Backend named(String name) {
    try {
      Backend backend = providers.named(name);
      return new Guarded(backend.name(), backend);
    } catch (IllegalArgumentException e) {
      throw new BackendUnavailableException(String.valueOf(e.getMessage()), e);
    }
  }

  /** The first with a discrete GPU, else as {@link #forIndexes()}. */
  public Backend preferred() {
    return Backend.firstWithDiscreteGpu(guarded().toList())
        .map(backend -> named(backend.name()))
        .orElseGet(this::forIndexes);
  }

  /** The one that a bare index refers to: the first with a GPU, else the host's, else any. */
  public Backend forIndexes() {
    Predicate<Availability> hasGpu =
        found -> found.devices().stream().anyMatch(device -> device.kind() == DeviceInfo.Kind.GPU);
    // Choosing by name reports a clash, where passing over both would silently lose a GPU.
    return first(backend -> hasGpu.test(backend.availability()))
        .or(() -> first(backend -> backend.name().equals(FALLBACK) && isAvailable(backend)))
        .or(() -> first(FoundBackends::isAvailable))
        .map(backend -> named(backend.name()))
        .orElseThrow(this::noneHasADevice);
  }

  private Optional<Backend> first(Predicate<Backend> wanted) {
    return guarded().filter(wanted).findFirst();
  }

  private Stream<Backend> guarded() {
    return providers.loaded().map(each -> new Guarded(each.name(), each.provider()));
  }

  private static boolean isAvailable(Backend backend) {
    return backend.availability().isAvailable();
  }

  private BackendUnavailableException noneHasADevice() {
    String reasons =
        guarded()
            .map(
                each -> " (%s: %s)".formatted(each.name(), each.availability().reason().orElse("")))
            .collect(Collectors.joining());
    boolean hasFallback = guarded().anyMatch(each -> each.name().equals(FALLBACK));
    return new BackendUnavailableException(
        "No backend has a device"
            + reasons
            + providers.describeFailures()
            + (hasFallback ? "" : ". Add headroom-backend-host, which needs no driver"));
  }

  private Backend listed(String name) {
    try {
      return named(name);
    } catch (BackendUnavailableException clash) {
      return new Unusable(name, String.valueOf(clash.getMessage()));
    }
  }

  private record Unusable(String name, String reason) implements Backend {
    @Override
    public Availability availability() {
      return Availability.unavailable(reason);
    }

    @Override
    public Device open(int index) {
      throw new BackendUnavailableException(
          "The %s backend is unavailable: %s".formatted(name, reason));
    }
  }

  /** Keeps the promise that probing never throws, for a backend that does not. */
  private record Guarded(String name, Backend backend) implements Backend {
    @Override
    public Availability availability() {
      try {
        Availability found = backend.availability();
        return found != null ? found : Availability.unavailable("Its probe returned null");
      } catch (Throwable e) {
        return Availability.unavailable(
            "Its probe failed (%s); mend or remove the jar of %s"
                .formatted(Providers.reason(e), backend.getClass().getName()));
      }
    }

    @Override
    public Device open(int index) {
      availability().require(name, index);
      try {
        return backend.open(index);
      } catch (LinkageError e) {
        throw new BackendUnavailableException(
            "The %s backend failed to load (%s); mend or remove its jar"
                .formatted(name, Providers.reason(e)),
            e);
      }
    }

    @Override
    public Backend withOptions(Map<String, String> options) {
      return new Guarded(name, backend.withOptions(options));
    }
  }
}
