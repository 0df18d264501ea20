package dev.headroom.pool.internal.placement;

import dev.headroom.pool.Placement;
import java.util.List;
import java.util.Locale;
import java.util.ServiceLoader;
import java.util.stream.Stream;

/** Finds placements by name. */
public final class Placements {
  public static final Placement DEFAULT = new DefaultPlacement("default", false);

  // Listed, not loaded, since a ServiceLoader finds nothing under OSGi.
  private static final List<Placement> BUILT_IN =
      List.of(
          DEFAULT,
          new FirstFit(),
          new BestFit(),
          new SizeClasses(SizeClasses.DEFAULT_CAP),
          new DefaultPlacement("numa-aware", true));

  private Placements() {}

  public static List<Placement> all() {
    return stream().toList();
  }

  private static Stream<Placement> stream() {
    return Stream.concat(
        BUILT_IN.stream(),
        ServiceLoader.load(Placement.class).stream().map(ServiceLoader.Provider::get));
  }

  public static Placement named(String name) {
    return stream()
        .filter(placement -> key(placement.name()).equals(key(name)))
        .findFirst()
        .orElseThrow(
            () ->
                new IllegalArgumentException(
                    "There is no placement '%s'; choose one of %s"
                        .formatted(
                            name, String.join(", ", stream().map(Placement::name).toList()))));
  }

  private static String key(String name) {
    return name.toLowerCase(Locale.ROOT).replaceAll("[-_\\s]", "");
  }
}
