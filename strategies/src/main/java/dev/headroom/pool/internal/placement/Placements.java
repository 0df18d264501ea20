package dev.headroom.pool.internal.placement;

import dev.headroom.internal.Providers;
import dev.headroom.pool.Placement;
import java.util.List;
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
    return Stream.concat(BUILT_IN.stream(), provided().all().stream()).toList();
  }

  public static Placement named(String name) {
    return provided().withBuiltIn(BUILT_IN).named(name);
  }

  private static Providers<Placement> provided() {
    return Providers.load(Placement.class, "placement", Placement::name, List.of());
  }
}
