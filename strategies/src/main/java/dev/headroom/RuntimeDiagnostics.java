package dev.headroom;

import dev.headroom.pool.PoolStatistics;
import dev.headroom.store.StoreStatistics;
import dev.headroom.telemetry.Diagnostics;
import dev.headroom.telemetry.Holding;
import dev.headroom.telemetry.LeakListener;
import dev.headroom.telemetry.LeakReport;
import dev.headroom.telemetry.internal.Leftovers;
import dev.headroom.telemetry.internal.Recorder;
import dev.headroom.telemetry.log.Totals.Counter;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** A runtime's diagnostics. */
final class RuntimeDiagnostics implements Diagnostics {
  private final OpenRuntime runtime;
  private final Recorder recorder;

  RuntimeDiagnostics(OpenRuntime runtime, Recorder recorder) {
    this.runtime = runtime;
    this.recorder = recorder;
  }

  @Override
  public void mark(String label) {
    recorder.marked(Objects.requireNonNull(label));
  }

  @Override
  public LeakReport held() {
    return new Leftovers(LeakReport.Occasion.ASKED, holdings());
  }

  List<Holding> holdings() {
    return runtime.openScopes().stream().flatMap(scope -> scope.holdings().stream()).toList();
  }

  @Override
  public void addLeakListener(LeakListener listener) {
    recorder.leaks.listeners.add(Objects.requireNonNull(listener));
  }

  @Override
  public void removeLeakListener(LeakListener listener) {
    recorder.leaks.listeners.remove(Objects.requireNonNull(listener));
  }

  @Override
  public void checkMemory() {
    runtime.pool().checkMemory();
  }

  @Override
  public long droppedEvents() {
    return recorder.droppedEvents();
  }

  /** Ends the recording, once the pool and the store have closed. */
  void close() {
    StoreStatistics store = runtime.store().statistics();
    PoolStatistics pool = runtime.pool().statistics();
    Map<String, Long> counters = new LinkedHashMap<>();
    for (Counter counter : Counter.values()) {
      counters.put(counter.key(), valueOf(counter, store, pool));
    }
    recorder.close(counters);
  }

  private static long valueOf(Counter counter, StoreStatistics store, PoolStatistics pool) {
    return switch (counter) {
      case BYTES_TO_DEVICE -> store.bytesToDevice();
      case BYTES_FROM_DEVICE -> store.bytesFromDevice();
      case BYTES_TO_DISK -> store.bytesToDisk();
      case BYTES_FROM_DISK -> store.bytesFromDisk();
      case DEVICE_HITS -> store.device().hits();
      case DEVICE_MISSES -> store.device().misses();
      case DEVICE_EVICTIONS -> store.device().evictions();
      case DEVICE_STALL_NANOS -> store.device().stallTime().toNanos();
      case HOST_HITS -> store.host().hits();
      case HOST_MISSES -> store.host().misses();
      case HOST_EVICTIONS -> store.host().evictions();
      case HOST_STALL_NANOS -> store.host().stallTime().toNanos();
      case DISK_HITS -> store.disk().hits();
      case DISK_MISSES -> store.disk().misses();
      case DISK_STALL_NANOS -> store.disk().stallTime().toNanos();
      case PEAK_DEVICE_BYTES -> store.device().peakReservedBytes();
      case PEAK_HOST_BYTES -> store.host().peakReservedBytes();
      case PEAK_DISK_BYTES -> store.disk().peakReservedBytes();
      case PREFETCHES_USED -> store.prefetchesUsed();
      case PREFETCHES_WASTED -> store.prefetchesWasted();
      case DUPLICATES_FOUND -> store.duplicatesFound();
      case ALLOCATIONS -> pool.allocations();
      case FREES -> pool.frees();
      case COMPACTED_BYTES -> pool.compactedBytes();
    };
  }
}
