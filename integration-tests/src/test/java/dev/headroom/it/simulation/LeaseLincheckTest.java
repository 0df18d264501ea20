package dev.headroom.it.simulation;

import static dev.headroom.it.simulation.RaceTrack.BLOCK;
import static dev.headroom.it.simulation.Races.call;

import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.store.LeaseRequest;
import dev.headroom.store.Store;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jetbrains.lincheck.datastructures.Operation;
import org.jetbrains.lincheck.datastructures.Param;
import org.jetbrains.lincheck.datastructures.ThreadIdGen;
import org.jetbrains.lincheck.datastructures.Validate;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/**
 * Leases answer as a list of readers and writers would. There are three blocks: two make one
 * tensor, and one another. Each lease's kernel compares them with what the last writer left.
 */
@Tag("lincheck")
@Tag("long")
class LeaseLincheckTest {
  /** What moves bytes once a lease is admitted, and the pool, which has tests of its own. */
  private static final String[] UNDER_THE_LOCK = {
    ".pool.",
    "Placer",
    "Loader",
    "Evictor",
    "Prefetcher",
    "Outlook",
    "Residency",
    "Pages",
    "Windows",
    "SpanSet"
  };

  private final Races.Call updateNarrow = call("tryAcquire", 1, Wish.NARROW, Access.UPDATE);
  private final Races.Call writeWide = call("tryAcquire", 3, Wish.WIDE, Access.WRITE);

  private final Races states =
      new Races(States.class, Claims.class)
          .withAtomic(UNDER_THE_LOCK)
          .race(updateNarrow, List.of(call("tryAcquire", 2, Wish.NARROW, Access.READ)), writeWide)
          .race(updateNarrow, List.of(call("evict", false)), call("evict", false))
          .race(updateNarrow, List.of(call("closeTensor", false)), call("evict", false))
          .race(
              updateNarrow,
              List.of(call("tryAcquire", 2, Wish.LOW_HALF_AND_NARROW, Access.WRITE)),
              call("tryAcquire", 3, Wish.LOW_HALF, Access.READ))
          .race(
              call("closeCommon"),
              List.of(call("tryAcquire", 2, Wish.WIDE, Access.READ), call("closeNewest", 2)),
              writeWide);

  private final Races waiting =
      new Races(Waiting.class, Counters.class)
          .withAtomic(UNDER_THE_LOCK)
          .race(
              call("lease", 1, Wish.NARROW, Access.UPDATE),
              List.of(call("lease", 2, Wish.NARROW, Access.UPDATE)),
              call("lease", 3, Wish.NARROW, Access.READ))
          .race(
              call("lease", 1, Wish.NARROW, Access.UPDATE),
              List.of(call("lease", 2, Wish.WIDE, Access.UPDATE)),
              call("lease", 3, Wish.NARROW, Access.READ));

  @Test
  void leaseStatesAreLinearizable() {
    states.checkModel(10);
  }

  /** Short, but the moment at which they can clash is too. */
  @Test
  void leaseThatTwoThreadsCloseEndsOnce() {
    new Races(States.class, Claims.class)
        .withAtomic(UNDER_THE_LOCK)
        .race(call("closeCommon"), List.of(call("closeCommon")), call("evict", true))
        .checkModel(40);
  }

  @Test
  @EnabledIfSystemProperty(
      named = Races.LONG_RUN,
      matches = ".+",
      disabledReason = "scripts/check-races runs it")
  void leasesThatWaitForTensorsAndForMemoryAreAtomic() {
    waiting.checkModel(12);
  }

  @Test
  @EnabledIfSystemProperty(
      named = Races.LONG_RUN,
      matches = ".+",
      disabledReason = "scripts/check-races runs it")
  void leasesAreLinearizableOnRealThreads() {
    states.checkOnRealThreads();
    waiting.checkOnRealThreads();
  }

  /** What a lease does. */
  public enum Access {
    READ,
    UPDATE,
    WRITE
  }

  /** What a lease asks for, with a bit for each block. */
  public enum Wish {
    LOW_HALF(0b001),
    HIGH_HALF(0b010),
    WIDE(0b011),
    NARROW(0b100),
    LOW_HALF_AND_NARROW(0b101);

    final int blocks;

    Wish(int blocks) {
      this.blocks = blocks;
    }

    static Wish allOf(boolean wide) {
      return wide ? WIDE : NARROW;
    }
  }

  /** How a call ended. */
  public enum Outcome {
    DONE,
    LEASED,
    CLOSED
  }

  /** The tensors, and what their blocks hold. Only leases keep the threads apart here. */
  private static final class Blocks {
    final RaceTrack track;
    final Store store;
    private final int[] values = new int[3];
    private final Tensor wide;
    private final Tensor narrow;
    private final List<Tensor> halves;

    Blocks(int budgetBlocks) {
      track = new RaceTrack(budgetBlocks);
      store = track.runtime.store();
      wide = track.scope.tensor("wide", ElementType.UINT8, Shape.of(2, BLOCK));
      narrow = track.scope.tensor("narrow", ElementType.UINT8, Shape.of(BLOCK));
      halves = List.of(wide.rows(0, 1), wide.rows(1, 1));
      // So that its next lease can take the fast path.
      request(0, Wish.NARROW, Access.UPDATE).acquire().close();
    }

    Tensor tensor(boolean isWide) {
      return isWide ? wide : narrow;
    }

    private List<Tensor> parts(Wish wish) {
      return switch (wish) {
        case LOW_HALF -> List.of(halves.getFirst());
        case HIGH_HALF -> List.of(halves.getLast());
        case WIDE -> List.of(wide);
        case NARROW -> List.of(narrow);
        case LOW_HALF_AND_NARROW -> List.of(halves.getFirst(), narrow);
      };
    }

    LeaseRequest<Lease> request(int thread, Wish wish, Access access) {
      LeaseRequest<Lease> request = store.lease(track.streams.get(thread % 2));
      return switch (access) {
        case READ -> request.read(parts(wish));
        case UPDATE -> request.update(parts(wish));
        case WRITE -> request.write(parts(wish));
      };
    }

    /** Launches kernels that compare and, unless they only read, add one. Returns the old sum. */
    int launch(Lease lease, Wish wish, Access access) {
      int sum = 0;
      int left = wish.blocks;
      for (Tensor part : parts(wish)) {
        byte[] before = new byte[(int) part.byteSize()];
        byte[] after = new byte[before.length];
        for (int at = 0; at < before.length; at += BLOCK, left &= left - 1) {
          int block = Integer.numberOfTrailingZeros(left);
          sum += values[block];
          System.arraycopy(RaceTrack.filled(BLOCK, values[block]), 0, before, at, BLOCK);
          if (access != Access.READ) {
            System.arraycopy(RaceTrack.filled(BLOCK, ++values[block]), 0, after, at, BLOCK);
          }
        }
        ((SimulatedStream) lease.stream())
            .launch(
                lease.memory(part),
                access == Access.WRITE ? null : before,
                access == Access.READ ? null : after,
                wish);
      }
      return sum;
    }
  }

  /** Leases that stay open between calls, with memory for all. */
  @Param(name = "thread", gen = ThreadIdGen.class)
  public static final class States {
    private final Blocks blocks = new Blocks(16);
    private final List<ArrayDeque<Lease>> owned =
        Stream.generate(ArrayDeque<Lease>::new).limit(Races.THREAD_IDS).toList();
    private final Lease common = blocks.request(0, Wish.HIGH_HALF, Access.READ).acquire();

    @Operation
    public Outcome tryAcquire(@Param(name = "thread") int thread, Wish wish, Access access) {
      Optional<Lease> lease;
      try {
        lease = blocks.request(thread, wish, access).tryAcquire();
      } catch (IllegalStateException _) {
        return Outcome.CLOSED;
      }
      if (lease.isEmpty()) {
        return Outcome.LEASED;
      }
      blocks.launch(lease.get(), wish, access);
      owned.get(thread).push(lease.get());
      return Outcome.DONE;
    }

    @Operation
    public void closeNewest(@Param(name = "thread") int thread) {
      Lease newest = owned.get(thread).poll();
      if (newest != null) {
        newest.close();
      }
    }

    /** Closes a lease that another thread acquired, and that yet another may be closing. */
    @Operation
    public void closeCommon() {
      common.close();
    }

    @Operation
    public Outcome evict(boolean wide) {
      try {
        return blocks.store.evict(blocks.tensor(wide)) ? Outcome.DONE : Outcome.LEASED;
      } catch (IllegalStateException _) {
        return Outcome.CLOSED;
      }
    }

    @Operation
    public Outcome closeTensor(boolean wide) {
      try {
        blocks.tensor(wide).close();
        return Outcome.DONE;
      } catch (IllegalStateException _) {
        return Outcome.LEASED;
      }
    }

    @Validate
    public void finish() {
      common.close();
      owned.forEach(all -> all.forEach(Lease::close));
      blocks.track.finish();
    }
  }

  /** The specification of {@link States}. */
  public static final class Claims {
    private static final int NO_THREAD = -1;

    private record Claim(int thread, int blocks, boolean excludes) {}

    private final List<Claim> open =
        new ArrayList<>(List.of(new Claim(NO_THREAD, Wish.HIGH_HALF.blocks, false)));
    private int closedBlocks;

    private Outcome outcome(Wish wish, boolean excludes) {
      if ((wish.blocks & closedBlocks) != 0) {
        return Outcome.CLOSED;
      }
      boolean conflicts =
          open.stream()
              .anyMatch(claim -> (claim.blocks & wish.blocks) != 0 && (excludes || claim.excludes));
      return conflicts ? Outcome.LEASED : Outcome.DONE;
    }

    public Outcome tryAcquire(int thread, Wish wish, Access access) {
      Outcome outcome = outcome(wish, access != Access.READ);
      if (outcome == Outcome.DONE) {
        open.addFirst(new Claim(thread, wish.blocks, access != Access.READ));
      }
      return outcome;
    }

    public void closeNewest(int thread) {
      open.stream().filter(claim -> claim.thread == thread).findFirst().ifPresent(open::remove);
    }

    public void closeCommon() {
      closeNewest(NO_THREAD);
    }

    public Outcome evict(boolean wide) {
      return outcome(Wish.allOf(wide), true);
    }

    public Outcome closeTensor(boolean wide) {
      if (evict(wide) == Outcome.LEASED) {
        return Outcome.LEASED;
      }
      closedBlocks |= Wish.allOf(wide).blocks;
      return Outcome.DONE;
    }
  }

  /** Whole leases that block, on a device that holds two of the three blocks. */
  @Param(name = "thread", gen = ThreadIdGen.class)
  public static final class Waiting {
    private final Blocks blocks = new Blocks(2);

    @Operation
    public int lease(@Param(name = "thread") int thread, Wish wish, Access access) {
      try (Lease lease = blocks.request(thread, wish, access).acquire()) {
        return blocks.launch(lease, wish, access);
      }
    }

    @Validate
    public void finish() {
      lease(0, Wish.WIDE, Access.READ);
      lease(0, Wish.NARROW, Access.READ);
      blocks.track.finish();
    }
  }

  /** The specification of {@link Waiting}. */
  public static final class Counters {
    private final int[] values = new int[3];

    public int lease(int thread, Wish wish, Access access) {
      int sum = 0;
      for (int block = 0; block < values.length; block++) {
        if ((wish.blocks >> block & 1) != 0) {
          sum += access == Access.READ ? values[block] : values[block]++;
        }
      }
      return sum;
    }
  }
}
