package dev.headroom.micrometer;

import dev.headroom.Headroom;
import dev.headroom.api.DeviceInfo;
import dev.headroom.api.Tier;
import dev.headroom.pool.PoolStatistics;
import dev.headroom.store.StoreStatistics;
import dev.headroom.store.TierStatistics;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tag;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.BaseUnits;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/**
 * The meters of one runtime, tagged with its {@code backend} and {@code device}. They read its
 * statistics when they are asked, so they cost nothing in between, and they do not keep it alive.
 *
 * <p>Any thread may use it. Its creator closes it, which removes the meters.
 *
 * {@snippet :
 * HeadroomMetrics metrics = new HeadroomMetrics(headroom);
 * metrics.bindTo(registry);
 * }
 */
public final class HeadroomMetrics implements MeterBinder, AutoCloseable {
  private final Headroom headroom;
  private final Tags tags;
  private final List<Runnable> removals = new ArrayList<>();

  /** Meters for a runtime. */
  public HeadroomMetrics(Headroom headroom) {
    this(headroom, Tags.empty());
  }

  /** Meters with further tags, such as one that tells two runtimes on one device apart. */
  public HeadroomMetrics(Headroom headroom, Iterable<Tag> moreTags) {
    this.headroom = headroom;
    DeviceInfo device = headroom.device().info();
    tags =
        Tags.of("backend", device.backend(), "device", Integer.toString(device.index()))
            .and(moreTags);
  }

  /**
   * Registers the meters. They replace any with the same tags, such as those of an earlier runtime.
   */
  @Override
  public synchronized void bindTo(MeterRegistry registry) {
    Meters meters = new Meters(registry, tags);

    bindTier(meters, Tier.DEVICE, StoreStatistics::device);
    bindTier(meters, Tier.HOST, StoreStatistics::host);
    bindTier(meters, Tier.DISK, StoreStatistics::disk);
    bindTraffic(meters);
    bindPool(meters);
  }

  private static void bindTier(
      Meters all, Tier tier, Function<StoreStatistics, TierStatistics> of) {
    Meters meters = all.with("tier", tier.name().toLowerCase(Locale.ROOT));
    Function<Headroom, TierStatistics> figures = runtime -> of.apply(runtime.store().statistics());
    meters.bytes(
        "memory.budget",
        "The most that the tier may hold",
        from(figures, TierStatistics::budgetBytes));
    meters.bytes(
        "memory.reserved",
        "What counts against the budget",
        from(figures, TierStatistics::reservedBytes));
    meters.bytes(
        "memory.peak",
        "The most that has been reserved",
        from(figures, TierStatistics::peakReservedBytes));
    meters.bytes(
        "memory.stored",
        "The tensors' bytes, as stored",
        from(figures, TierStatistics::storedBytes));
    meters
        .with("result", "hit")
        .count("lookups", "Looks for contents", null, from(figures, TierStatistics::hits));
    meters
        .with("result", "miss")
        .count("lookups", "Looks for contents", null, from(figures, TierStatistics::misses));
    meters.count(
        "evictions", "What was taken off the tier", null, from(figures, TierStatistics::evictions));
    meters.count(
        "stall",
        "The time that callers were blocked",
        "seconds",
        from(figures, one -> one.stallTime().toNanos() / 1e9));
  }

  private static void bindTraffic(Meters meters) {
    bindRoute(meters, "upload", StoreStatistics::bytesToDevice);
    bindRoute(meters, "download", StoreStatistics::bytesFromDevice);
    bindRoute(meters, "disk_write", StoreStatistics::bytesToDisk);
    bindRoute(meters, "disk_read", StoreStatistics::bytesFromDisk);
    meters
        .with("outcome", "used")
        .count(
            "prefetches", "Tensors fetched ahead", null, ofStore(StoreStatistics::prefetchesUsed));
    meters
        .with("outcome", "wasted")
        .count(
            "prefetches",
            "Tensors fetched ahead",
            null,
            ofStore(StoreStatistics::prefetchesWasted));
  }

  private static void bindRoute(
      Meters meters, String route, ToDoubleFunction<StoreStatistics> bytes) {
    meters
        .with("route", route)
        .count("transferred", "What has moved between tiers", BaseUnits.BYTES, ofStore(bytes));
  }

  // Few, since each of the pool's statistics walks its blocks.
  private static void bindPool(Meters meters) {
    meters.gauge(
        "pool.pressure",
        "The live share of the device budget",
        null,
        runtime -> runtime.pool().pressure());
    meters.bytes("pool.live", "The blocks in use", ofPool(PoolStatistics::liveBytes));
    meters.gauge(
        "pool.fragmentation",
        "The free share outside the longest run",
        null,
        ofPool(PoolStatistics::fragmentation));
    meters.count(
        "pool.allocations", "The blocks handed out", null, ofPool(PoolStatistics::allocations));
  }

  private static ToDoubleFunction<Headroom> ofStore(ToDoubleFunction<StoreStatistics> figure) {
    return from(runtime -> runtime.store().statistics(), figure);
  }

  private static ToDoubleFunction<Headroom> ofPool(ToDoubleFunction<PoolStatistics> figure) {
    return from(runtime -> runtime.pool().statistics(), figure);
  }

  private static <S> ToDoubleFunction<Headroom> from(
      Function<Headroom, S> snapshot, ToDoubleFunction<S> figure) {
    return runtime -> figure.applyAsDouble(snapshot.apply(runtime));
  }

  /** Removes its meters from every registry. Closing twice does nothing. */
  @Override
  public synchronized void close() {
    removals.forEach(Runnable::run);
    removals.clear();
  }

  /** Registers meters with some tags. */
  private final class Meters {
    private static final String PREFIX = "headroom.";

    private final MeterRegistry registry;
    private final Tags own;

    Meters(MeterRegistry registry, Tags own) {
      this.registry = registry;
      this.own = own;
    }

    Meters with(String key, String value) {
      return new Meters(registry, own.and(key, value));
    }

    void bytes(String name, String meaning, ToDoubleFunction<Headroom> figure) {
      gauge(name, meaning, BaseUnits.BYTES, figure);
    }

    void gauge(
        String name, String meaning, @Nullable String unit, ToDoubleFunction<Headroom> figure) {
      vacate(name, Meter.Type.GAUGE);
      keep(
          Gauge.builder(PREFIX + name, headroom, figure)
              .description(meaning)
              .baseUnit(unit)
              .tags(own)
              .register(registry));
    }

    void count(
        String name, String meaning, @Nullable String unit, ToDoubleFunction<Headroom> figure) {
      vacate(name, Meter.Type.COUNTER);
      keep(
          FunctionCounter.builder(PREFIX + name, headroom, figure)
              .description(meaning)
              .baseUnit(unit)
              .tags(own)
              .register(registry));
    }

    /** A registry would hand back the meter that it has, which reads another binder's runtime. */
    private void vacate(String name, Meter.Type type) {
      registry.removeByPreFilterId(new Meter.Id(PREFIX + name, own, null, null, type));
    }

    private void keep(Meter meter) {
      removals.add(() -> removeUnlessReplaced(meter));
    }

    @SuppressWarnings("ReferenceEquality") // Meters with one id are equal.
    private void removeUnlessReplaced(Meter meter) {
      if (registry.getMeters().stream().anyMatch(present -> present == meter)) {
        registry.remove(meter);
      }
    }
  }
}
