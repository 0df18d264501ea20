package dev.headroom.cli;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Finds backends by the names that users type. */
public final class Backends {
  private Backends() {}

  public static Backend named(String name) {
    return Headroom.backend(name);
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
