package dev.headroom.cli;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.BackendUnavailableException;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Finds backends by the names that users type. */
public final class Backends {
  private Backends() {}

  public static Backend named(String name) {
    List<Backend> all = Headroom.backends();
    return all.stream()
        .filter(backend -> backend.name().equalsIgnoreCase(name.strip()))
        .findFirst()
        .orElseThrow(
            () ->
                new BackendUnavailableException(
                    "There is no backend named '%s'; choose from %s"
                        .formatted(
                            name,
                            all.stream().map(Backend::name).collect(Collectors.joining(", ")))));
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
