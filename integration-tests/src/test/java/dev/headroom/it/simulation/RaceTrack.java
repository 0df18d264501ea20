package dev.headroom.it.simulation;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.ByteSize;
import dev.headroom.pool.Placement;
import dev.headroom.pool.PoolStatistics;
import dev.headroom.store.Deduplication;
import dev.headroom.store.EvictionPolicy;
import dev.headroom.telemetry.AllocationStacks;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;

/**
 * A runtime on a simulated device, for one of Lincheck's executions. None of its own threads runs
 * meanwhile, so Lincheck alone decides how calls interleave.
 */
final class RaceTrack {
  static final int BLOCK = 1024;

  private static final EvictionPolicy LRU = Node.POLICIES.getFirst();
  private static final Placement PLACEMENT = Placement.named("default");

  final Verdict verdict = new Verdict();
  final SimulatedDevice device =
      new SimulatedDevice(
          new Machine(0, new Faults(0), verdict, Integer.MAX_VALUE),
          0,
          new SimulatedDevice.Traits(
              true, 256, 1, 1L << 30, 0, 1L << 30, 0, SimulatedDevice.Peers.DIRECT));
  final List<SimulatedStream> streams = List.of(device.newStream(), device.newStream());
  final Headroom runtime;
  final Scope scope;

  RaceTrack(int budgetBlocks) {
    device.deviceBudget = (long) budgetBlocks * BLOCK;
    runtime =
        Headroom.builder()
            .device(device)
            .deviceBudget(new ByteSize(device.deviceBudget))
            .hostBudget(new ByteSize(96 * BLOCK))
            .diskBudget(new ByteSize(0))
            .placement(PLACEMENT)
            .eviction(LRU)
            .codecLookup(new Plugins(device.machine)::codec)
            .deduplication(Deduplication.OFF)
            .allocationStacks(AllocationStacks.NONE)
            .pressureInterval(Duration.ofDays(1))
            .open();
    scope = runtime.newScope("race");
    // Starts the pool's thread, which then sleeps through the execution.
    streams.forEach(stream -> scope.buffer(BLOCK, stream).close());
  }

  static byte[] filled(long length, int value) {
    byte[] bytes = new byte[(int) length];
    Arrays.fill(bytes, (byte) value);
    return bytes;
  }

  /** Runs all kernels, checks the ledger, and shows that everything comes back. */
  void finish() {
    streams.forEach(SimulatedStream::synchronize);
    PoolStatistics pool = runtime.pool().statistics();
    verdict.requireEqual(pool.reservedBytes(), device.held().deviceBytes(), "The ledger");
    verdict.requireAtMost(pool.liveBytes(), pool.reservedBytes(), "What is live");
    scope.close();
    verdict.require(runtime.pool().pressure() == 0, "Something is live in the end");
    runtime.close();
    streams.forEach(SimulatedStream::close);
    device.close();
    if (verdict.failure() != null) {
      throw verdict.failure();
    }
  }
}
