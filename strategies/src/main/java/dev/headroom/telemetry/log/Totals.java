package dev.headroom.telemetry.log;

import dev.headroom.api.Tier;
import java.util.Collections;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;

/**
 * Sums a log's events. For a whole log with nothing dropped, the sums equal the counters in its
 * {@link LogEvent.Closed} event. One thread uses it, and nobody closes it.
 */
public final class Totals {
  /** A figure that both the runtime and a log's events give. */
  public enum Counter {
    BYTES_TO_DEVICE,
    BYTES_FROM_DEVICE,
    BYTES_TO_DISK,
    BYTES_FROM_DISK,
    DEVICE_HITS,
    DEVICE_MISSES,
    DEVICE_EVICTIONS,
    DEVICE_STALL_NANOS,
    HOST_HITS,
    HOST_MISSES,
    HOST_EVICTIONS,
    HOST_STALL_NANOS,
    DISK_HITS,
    DISK_MISSES,
    DISK_STALL_NANOS,
    PEAK_DEVICE_BYTES,
    PEAK_HOST_BYTES,
    PEAK_DISK_BYTES,
    PREFETCHES_USED,
    PREFETCHES_WASTED,
    DUPLICATES_FOUND,
    ALLOCATIONS,
    FREES,
    COMPACTED_BYTES;

    /** Its name in a log, such as {@code bytes_to_device}. */
    public String key() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  private final Map<Counter, Long> sums = new EnumMap<>(Counter.class);

  /** Starts at zero. */
  public Totals() {}

  /** Counts an event. */
  public void add(LogEvent event) {
    switch (event) {
      case LogEvent.Transferred e -> add(e.route(), e.range().byteSize());
      case LogEvent.Found e -> add(e.place(), e.pieces());
      case LogEvent.Waited e -> add(e.cause(), e.nanos());
      case LogEvent.Leased e when e.stream() != LogEvent.NONE ->
          e.uses().forEach(use -> add(use.hit() ? Counter.DEVICE_HITS : Counter.DEVICE_MISSES, 1));
      case LogEvent.Evicted e ->
          add(e.tier() == Tier.DEVICE ? Counter.DEVICE_EVICTIONS : Counter.HOST_EVICTIONS, 1);
      case LogEvent.Prefetched e when e.outcome() == LogEvent.Outcome.USED ->
          add(Counter.PREFETCHES_USED, 1);
      case LogEvent.Prefetched e when e.outcome() == LogEvent.Outcome.WASTED ->
          add(Counter.PREFETCHES_WASTED, 1);
      case LogEvent.Reserved e -> sums.merge(peakOf(e.tier()), e.bytes(), Math::max);
      case LogEvent.TensorShared e when e.twin() != LogEvent.NONE ->
          add(Counter.DUPLICATES_FOUND, 1);
      case LogEvent.Allocated _ -> add(Counter.ALLOCATIONS, 1);
      case LogEvent.Freed _ -> add(Counter.FREES, 1);
      case LogEvent.Moved e -> add(Counter.COMPACTED_BYTES, e.blockBytes());
      default -> {}
    }
  }

  private void add(LogEvent.Route route, long bytes) {
    switch (route) {
      case UPLOAD -> add(Counter.BYTES_TO_DEVICE, bytes);
      case DOWNLOAD -> add(Counter.BYTES_FROM_DEVICE, bytes);
      case DISK_WRITE -> add(Counter.BYTES_TO_DISK, bytes);
      case DISK_READ -> add(Counter.BYTES_FROM_DISK, bytes);
      case SOURCE_READ -> {}
    }
  }

  private void add(LogEvent.Place place, int pieces) {
    add(place == LogEvent.Place.HOST ? Counter.HOST_HITS : Counter.HOST_MISSES, pieces);
    if (place != LogEvent.Place.HOST) {
      add(place == LogEvent.Place.DISK ? Counter.DISK_HITS : Counter.DISK_MISSES, pieces);
    }
  }

  private void add(LogEvent.Cause cause, long nanos) {
    switch (cause) {
      case LEASES -> add(Counter.DEVICE_STALL_NANOS, nanos);
      case HOST_ROOM -> add(Counter.HOST_STALL_NANOS, nanos);
      case LOADING -> add(Counter.DISK_STALL_NANOS, nanos);
      case DEVICE -> {}
    }
  }

  private void add(Counter counter, long amount) {
    sums.merge(counter, amount, Long::sum);
  }

  private static Counter peakOf(Tier tier) {
    return switch (tier) {
      case DEVICE -> Counter.PEAK_DEVICE_BYTES;
      case HOST -> Counter.PEAK_HOST_BYTES;
      case DISK -> Counter.PEAK_DISK_BYTES;
    };
  }

  /** One figure so far. */
  public long get(Counter counter) {
    return sums.getOrDefault(counter, 0L);
  }

  /** Every figure so far, by its {@linkplain Counter#key() key}. */
  public Map<String, Long> asMap() {
    Map<String, Long> all = new LinkedHashMap<>();
    for (Counter counter : Counter.values()) {
      all.put(counter.key(), get(counter));
    }
    return Collections.unmodifiableMap(all);
  }
}
