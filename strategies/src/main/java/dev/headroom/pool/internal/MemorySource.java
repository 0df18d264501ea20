package dev.headroom.pool.internal;

import dev.headroom.api.Allocator;
import dev.headroom.api.Device;
import dev.headroom.api.VirtualMemory;
import dev.headroom.telemetry.internal.DeferredLog;
import org.jspecify.annotations.Nullable;

/**
 * Where a pool fetches its memory, given what the device offers and the settings ask for.
 *
 * @param numaProblem why the allocator is not bound to a NUMA node; null if it is
 * @param virtualMemoryProblem the reason to give whenever virtual memory is not in use
 */
record MemorySource(
    Allocator allocator,
    @Nullable VirtualMemory virtualMemory,
    @Nullable String numaProblem,
    String virtualMemoryProblem) {
  private static final System.Logger LOG = DeferredLog.of(MemorySource.class);

  static MemorySource choose(Device device, PoolSettings settings) {
    Allocator chosen = device.allocator();
    String numaProblem =
        "the placement '%s' does not ask for it".formatted(settings.placement.name());
    if (settings.placement.bindsToNumaNode()) {
      try {
        chosen = chosen.boundToNumaNode();
        numaProblem = null;
      } catch (UnsupportedOperationException e) {
        numaProblem = String.valueOf(e.getMessage());
        LOG.log(System.Logger.Level.WARNING, "Memory is not bound to a NUMA node: " + numaProblem);
      }
    }
    boolean mayMap = settings.virtualMemory && chosen.capabilities().subAllocation();
    VirtualMemory mapper = mayMap ? chosen.virtualMemory().orElse(null) : null;
    String problem;
    if (!settings.virtualMemory) {
      problem = "it was turned off";
    } else if (mapper != null) {
      problem = "the budget holds too few granules";
    } else if (numaProblem == null) {
      problem = "memory that is bound to a NUMA node has none";
    } else {
      problem =
          "the %s backend has none for this device on %s (%s)"
              .formatted(
                  device.info().backend(),
                  System.getProperty("os.name"),
                  System.getProperty("os.arch"));
    }
    return new MemorySource(chosen, mapper, numaProblem, problem);
  }
}
