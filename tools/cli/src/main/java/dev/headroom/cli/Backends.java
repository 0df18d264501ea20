package dev.headroom.cli;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.DeviceInfo;
import dev.headroom.gpt2.SupportedBackends;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds backends by the names that users type. */
public final class Backends {
  private Backends() {}

  /** Every backend that was found, and TornadoVM's even if it was not built. */
  static List<Backend> all() {
    List<Backend> found = Headroom.backends();
    return found.stream().anyMatch(backend -> backend.name().equals(UnbuiltTornado.NAME))
        ? found
        : Stream.concat(found.stream(), Stream.of(new UnbuiltTornado())).toList();
  }

  public static Backend named(String name) {
    return all().stream()
        .filter(backend -> backend instanceof UnbuiltTornado)
        .filter(backend -> backend.name().equalsIgnoreCase(name.strip()))
        .findFirst()
        .orElseGet(() -> Headroom.backend(name));
  }

  /** The named backend, which must have GPT-2's kernels, or with no name the default. */
  static Backend forGpt2(@Nullable String name) {
    Backend backend = name != null ? named(name) : defaultForGpt2(Headroom.backends());
    SupportedBackends.require(backend.name());
    return backend;
  }

  /**
   * The first with kernels and a GPU, else the host. It is one backend, so a card that several
   * backends see is used once; those without kernels are not even probed.
   */
  static Backend defaultForGpt2(List<Backend> found) {
    return SupportedBackends.names().stream()
        .flatMap(name -> found.stream().filter(backend -> backend.name().equals(name)))
        .filter(
            backend ->
                backend.availability().devices().stream()
                    .anyMatch(device -> device.kind() == DeviceInfo.Kind.GPU))
        .findFirst()
        .orElseGet(() -> Headroom.backend("host"));
  }

  /** The named backend, which must be available, or with no name all that are. */
  public static List<Backend> available(@Nullable String name) {
    if (name == null) {
      return Headroom.backends().stream()
          .filter(backend -> backend.availability().isAvailable())
          .toList();
    }
    Backend backend = named(name);
    backend.availability().require(backend.name(), 0);
    return List.of(backend);
  }
}
