package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.RaceTrack.BLOCK;
import static dev.headroom.it.simulation.Races.call;

import dev.headroom.api.Buffer;
import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.jetbrains.lincheck.datastructures.IntGen;
import org.jetbrains.lincheck.datastructures.Operation;
import org.jetbrains.lincheck.datastructures.Param;
import org.jetbrains.lincheck.datastructures.ThreadIdGen;
import org.jetbrains.lincheck.datastructures.Validate;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/**
 * The pool answers as a count of blocks under a budget would. Kernels fill each buffer with a value
 * of its own and compare it later, so a block that is handed out twice, or too early, shows.
 */
@Tag("lincheck")
@Tag("long")
class PoolLincheckTest {
  @Test
  void fullPoolIsLinearizable() {
    races(Full.class, Count.class).checkModel(16);
  }

  @Test
  @EnabledIfSystemProperty(
      named = Races.LONG_RUN,
      matches = ".+",
      disabledReason = "scripts/check-races runs it")
  void poolThatSplitsAndMergesIsLinearizable() {
    races(Roomy.class, RoomyCount.class).checkModel(16);
  }

  @Test
  @EnabledIfSystemProperty(
      named = Races.LONG_RUN,
      matches = ".+",
      disabledReason = "scripts/check-races runs it")
  void poolIsLinearizableOnRealThreads() {
    races(Full.class, Count.class).checkOnRealThreads();
    races(Roomy.class, RoomyCount.class).checkOnRealThreads();
  }

  private static Races races(Class<?> operations, Class<?> specification) {
    Races.Call allocate = call("allocate", 1, 0);
    Races.Call count = call("pressure");
    return new Races(operations, specification)
        .race(allocate, List.of(call("allocate", 2, 0)), count)
        .race(allocate, List.of(call("setBudget", 3)), count)
        .race(allocate, List.of(call("trim")), count)
        .race(call("freeCommon"), List.of(call("freeCommon")), count)
        .race(call("freeCommon"), List.of(call("unwrapCommon", 1)), count)
        .race(call("freeCommon"), List.of(call("allocate", 2, 0)), count)
        .race(
            call("useAndFree", 1, 1),
            List.of(call("allocate", 2, 0), call("allocate", 2, 0)),
            count);
  }

  /** So few blocks fit that each is an allocation of its own, and every refusal is exact. */
  public static final class Full extends Operations {
    public Full() {
      super(0);
    }
  }

  /** The blocks share allocations, and none is refused. */
  public static final class Roomy extends Operations {
    public Roomy() {
      super(RoomyCount.SPARE_BLOCKS);
    }
  }

  /** What the threads call. */
  @Param(name = "thread", gen = ThreadIdGen.class)
  @Param(name = "stream", gen = IntGen.class, conf = "0:1")
  @Param(name = "blocks", gen = IntGen.class, conf = "2:5")
  public abstract static class Operations {
    private record Owned(Buffer buffer, int stream, int value) {}

    private final int spareBlocks;
    private final RaceTrack track;
    private final Buffer common;
    private final List<ArrayDeque<Owned>> owned =
        Stream.generate(ArrayDeque<Owned>::new).limit(Races.THREAD_IDS).toList();

    Operations(int spareBlocks) {
      this.spareBlocks = spareBlocks;
      track = new RaceTrack(spareBlocks + Count.FIRST_BUDGET);
      common = track.scope.buffer(BLOCK, track.streams.getFirst());
      // Two threads start with a buffer, and one more block is ready for the fast path.
      allocate(1, 0);
      allocate(2, 0);
      allocate(0, 0);
      useAndFree(0, 0);
    }

    @Operation(params = {"thread", "stream"})
    public final boolean allocate(int thread, int stream) {
      SimulatedStream own = track.streams.get(stream);
      Buffer buffer;
      try {
        buffer = track.scope.buffer(BLOCK, own);
      } catch (OutOfBudgetException _) {
        return false;
      }
      int value = 16 * thread + owned.get(thread).size();
      own.launch(buffer.memory(own), null, RaceTrack.filled(BLOCK, value), "a buffer");
      owned.get(thread).push(new Owned(buffer, stream, value));
      return true;
    }

    /** Has a kernel on either stream compare the thread's newest buffer, and frees that at once. */
    @Operation(params = {"thread", "stream"})
    public final void useAndFree(int thread, int stream) {
      Owned newest = owned.get(thread).poll();
      if (newest != null) {
        compare(newest, stream);
        newest.buffer.close();
      }
    }

    private void compare(Owned one, int stream) {
      SimulatedStream user = track.streams.get(stream);
      user.launch(one.buffer.memory(user), RaceTrack.filled(BLOCK, one.value), null, "a buffer");
    }

    /** However many threads close it, the block is freed once. */
    @Operation
    public void freeCommon() {
      common.close();
    }

    @Operation(params = "stream")
    public boolean unwrapCommon(int stream) {
      try {
        common.memory(track.streams.get(stream));
        return true;
      } catch (IllegalStateException _) {
        return false;
      }
    }

    /** One at a time, so that the device can be told which budget is in force. */
    @Operation(params = "blocks", nonParallelGroup = "budget")
    public boolean setBudget(int blocks) {
      long bytes = (long) (spareBlocks + blocks) * BLOCK;
      long inForce = track.device.deviceBudget;
      track.device.deviceBudget = Math.max(inForce, bytes);
      try {
        track.runtime.pool().setBudget(new ByteSize(bytes));
        inForce = bytes;
        return true;
      } catch (OutOfBudgetException _) {
        return false;
      } finally {
        track.device.deviceBudget = inForce;
        track.verdict.requireAtMost(track.device.held().deviceBytes(), inForce, "Device memory");
      }
    }

    @Operation
    public void trim() {
      track.runtime.pool().clear();
    }

    @Operation
    public double pressure() {
      return track.runtime.pool().pressure();
    }

    @Validate
    public void finish() {
      owned.forEach(all -> all.forEach(one -> compare(one, one.stream)));
      track.finish();
    }
  }

  /** The specification. */
  public static class Count {
    static final int FIRST_BUDGET = 4;

    private final int[] owned = Arrays.copyOf(new int[] {0, 1, 1}, Races.THREAD_IDS);
    private boolean hasCommon = true;
    private int budget = FIRST_BUDGET;

    int spareBlocks() {
      return 0;
    }

    private int live() {
      return Arrays.stream(owned).sum() + (hasCommon ? 1 : 0);
    }

    public boolean allocate(int thread, int stream) {
      boolean fits = live() < spareBlocks() + budget;
      owned[thread] += fits ? 1 : 0;
      return fits;
    }

    public void useAndFree(int thread, int stream) {
      owned[thread] = Math.max(0, owned[thread] - 1);
    }

    public void freeCommon() {
      hasCommon = false;
    }

    public boolean unwrapCommon(int stream) {
      return hasCommon;
    }

    public boolean setBudget(int blocks) {
      boolean fits = live() <= spareBlocks() + blocks;
      budget = fits ? blocks : budget;
      return fits;
    }

    public void trim() {}

    public double pressure() {
      return (double) live() / (spareBlocks() + budget);
    }
  }

  /** The same, with room for all. */
  public static final class RoomyCount extends Count {
    static final int SPARE_BLOCKS = 60;

    @Override
    int spareBlocks() {
      return SPARE_BLOCKS;
    }
  }
}
