package dev.headroom.cli.replay;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.pool.Layout;
import dev.headroom.pool.Placement;
import dev.headroom.pool.StaticPlan;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One way to run a trace, which gives the same outcome whenever it runs in the same budget.
 *
 * @param layout of the whole trace, or null to use the pool alone
 */
record Replay(Trace trace, Placement placement, boolean virtualMemory, @Nullable Layout layout) {
  /** Enough for the staging that a runtime pins, which a replay never uses. */
  private static final ByteSize HOST_BUDGET = ByteSize.ofMebibytes(1);

  private record Live(Buffer buffer, Region.Slice memory) {}

  /**
   * How a run ended.
   *
   * @param refused the number of the buffer that found no room, or a constant
   * @param counts before the runtime closed
   */
  record Outcome(long budgetBytes, int refused, SimulatedAllocator.Counts counts, long fallbacks) {
    static final int NOTHING = -1;
    static final int THE_PLAN = -2;

    boolean completed() {
      return refused == NOTHING;
    }
  }

  Outcome run(long budgetBytes) {
    SimulatedDevice device = new SimulatedDevice(budgetBytes, virtualMemory);
    Outcome outcome;
    try (Headroom headroom =
        Headroom.builder()
            .device(device)
            .deviceBudget(new ByteSize(budgetBytes))
            .hostBudget(HOST_BUDGET)
            .diskBudget(new ByteSize(0))
            .placement(placement)
            // Or the outcome would depend on the speed of this machine.
            .idleAge(ChronoUnit.FOREVER.getDuration())
            .open()) {
      outcome = play(headroom.newScope("trace"), device, budgetBytes);
    }
    Region.require(device.allocator().counts().heldBytes() == 0, "kept memory after closing");
    return outcome;
  }

  private Outcome play(Scope scope, SimulatedDevice device, long budgetBytes) {
    List<DeviceStream> streams =
        Stream.generate(device::newStream).limit(trace.streamCount).toList();
    @Nullable Live[] live = new Live[trace.bufferCount()];
    StaticPlan plan = null;
    int current = Outcome.THE_PLAN;
    try {
      plan = layout == null ? null : scope.plan(layout, streams.getFirst());
      for (int event = 0; event < trace.eventCount(); event++) {
        DeviceStream stream = streams.get(trace.stream(event));
        current = trace.buffer(event);
        if (trace.isFree(event)) {
          free(Objects.requireNonNull(live[current]), stream);
          live[current] = null;
        } else {
          long size = trace.byteSize(current);
          Buffer buffer = plan == null ? scope.buffer(size, stream) : plan.buffer(size, stream);
          Region.Slice memory = Region.Slice.of(buffer.memory(stream));
          memory.occupy();
          live[current] = new Live(buffer, memory);
        }
      }
      current = Outcome.NOTHING;
    } catch (OutOfBudgetException _) {
      // The outcome names the buffer.
    } finally {
      for (Live left : live) {
        if (left != null) {
          left.memory.vacate();
        }
      }
    }
    long fallbacks = plan == null ? 0 : plan.fallbacks();
    return new Outcome(budgetBytes, current, device.allocator().counts(), fallbacks);
  }

  /** A buffer that is freed on another stream was used there. */
  private static void free(Live live, DeviceStream stream) {
    Region.require(
        Region.Slice.of(live.buffer.memory(stream)).equals(live.memory), "moved a buffer");
    live.memory.vacate();
    live.buffer.close();
  }
}
