package dev.headroom.it.deployment;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.codec.Codec;
import dev.headroom.pool.Placement;
import dev.headroom.shard.Collectives;
import dev.headroom.shard.Job;
import dev.headroom.store.EvictionPolicy;
import java.util.List;
import java.util.function.Consumer;

/** A user's program that asks each SPI for providers by name, and prints what happens. */
public final class Lookups {
  static final String FOUND = "found";
  static final String TWIN = "twin";
  static final String UNKNOWN = "nowhere";

  record Spi(Class<?> type, String builtIn, Consumer<String> use) {}

  static final List<Spi> ALL =
      List.of(
          new Spi(Backend.class, "host", name -> Headroom.builder().backend(name).open().close()),
          new Spi(Placement.class, "best-fit", name -> onHost().placement(name).open().close()),
          new Spi(Codec.class, "int8", name -> onHost().codec(name).open().close()),
          new Spi(EvictionPolicy.class, "lru", name -> onHost().eviction(name).open().close()),
          new Spi(CheckpointPolicy.class, "optimal", CheckpointPolicy::named),
          new Spi(Collectives.class, "in-process", name -> Job.join(name, 1).close()));

  private Lookups() {}

  private static Headroom.Builder onHost() {
    return Headroom.builder().backend("host");
  }

  public static void main(String[] arguments) {
    System.out.println("backends=" + Headroom.backends().stream().map(Backend::name).toList());
    for (Spi spi : ALL) {
      for (String name : List.of(spi.builtIn(), TWIN, UNKNOWN)) {
        report(spi.type().getSimpleName() + " " + name, () -> spi.use().accept(name));
      }
    }
    report("the default backend", () -> Headroom.builder().open().close());
    report("the stub backend", () -> Headroom.builder().backend("stub").open().close());
    report("the launched job", () -> Job.join(1).close());
  }

  private static void report(String what, Runnable lookup) {
    try {
      lookup.run();
      System.out.println(what + "=" + FOUND);
    } catch (RuntimeException e) {
      System.out.println(what + "=" + e);
    }
  }
}
