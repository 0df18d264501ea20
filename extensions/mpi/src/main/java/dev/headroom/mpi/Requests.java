package dev.headroom.mpi;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;

/**
 * Operations in flight, and the wait for them. MPI's own waits spin, which takes a core from the
 * kernels. This one spins only while that is likely to pay, and then sleeps between polls.
 */
final class Requests {
  /** About what a sleep costs in lateness: the timer's slack, and waking an idle core. */
  private static final long SPIN_NANOS = 100_000;

  /** A poll that takes this long has copied data, so the other side is at work too. */
  private static final long WORKING_POLL_NANOS = 10_000;

  /** A sleep adds at most this fraction to the time already waited. */
  private static final int SLEEP_DIVISOR = 16;

  /** A rank that waits long then uses about a hundredth of a core. */
  private static final long LONGEST_SLEEP_NANOS = 1_000_000;

  private final Library mpi;
  private final MemorySegment handles;
  private final MemorySegment done = Arena.ofAuto().allocate(JAVA_INT);
  private int count;
  private int finished;

  Requests(Library mpi, int most) {
    this.mpi = mpi;
    this.handles = Arena.ofAuto().allocate(most * mpi.handleBytes(), Long.BYTES);
  }

  /** Starts an operation whose last parameter is where it puts its request. */
  void start(Routine routine, long... arguments) {
    long[] all = Arrays.copyOf(arguments, arguments.length + 1);
    all[arguments.length] = cell(count).address();
    mpi.call(routine, all);
    count++;
  }

  /** Whether a failure has left an operation in flight, whose memory MPI may still use. */
  boolean anyPending() {
    return IntStream.range(0, count).anyMatch(i -> mpi.handleIn(cell(i)) != mpi.requestNull);
  }

  private MemorySegment cell(int index) {
    return handles.asSlice(index * mpi.handleBytes(), mpi.handleBytes());
  }

  /**
   * Waits for all. An interrupt is kept for later, since MPI cannot take a collective back and
   * would go on using its memory.
   *
   * @param bulk whether much data is on its way, and not just word from a rank that may be late
   * @param startNanos when the first was started; starting may have done most of the work
   */
  void await(boolean bulk, long startNanos) {
    boolean interrupted = false;
    long idleSince = System.nanoTime();
    long worked = bulk ? idleSince - startNanos : 0;
    try {
      for (long before = idleSince; !poll(); before = System.nanoTime()) {
        long now = System.nanoTime();
        if (bulk && now - before > WORKING_POLL_NANOS) {
          worked += now - before;
          idleSince = now;
        }
        // The others have as much to copy as this rank had, so they should end at about this time.
        if (now - idleSince > Math.clamp(worked / 2, SPIN_NANOS, LONGEST_SLEEP_NANOS)) {
          interrupted |= Thread.interrupted();
          LockSupport.parkNanos(Math.min((now - idleSince) / SLEEP_DIVISOR, LONGEST_SLEEP_NANOS));
        }
      }
      count = 0;
      finished = 0;
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  /** One by one, since MPI_Testall hides an error's code. Testing one drives the others too. */
  private boolean poll() {
    for (; finished < count; finished++) {
      mpi.call(Routine.MPI_Test, cell(finished).address(), done.address(), mpi.statusIgnore);
      if (done.get(JAVA_INT, 0) == 0) {
        return false;
      }
    }
    return true;
  }
}
