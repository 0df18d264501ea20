package dev.headroom.mpi;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.headroom.shard.CollectiveException;
import dev.headroom.shard.Transport;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;

/**
 * MPI once it has started, which it can only once in a process. Jobs come and go within it, and it
 * is finalised when the JVM exits.
 *
 * <p>A process that exits with a job still open is not finalised. That is how a launcher knows that
 * a rank has died, and it then ends the others.
 */
final class World {
  /** MPICH's launcher ends a job at once, and can drop what a rank has only just printed. */
  private static final Duration OUTPUT_DELAY = Duration.ofMillis(200);

  private static final int THREAD_SERIALIZED = 2;

  /** MPI_MAX_PROCESSOR_NAME is 128 in MPICH, and 256 in Open MPI. */
  private static final int NAME_BYTES = 256;

  private static final String START_PROPERTY = "headroom.mpi.startSeconds";

  /** Long enough for another machine to build the checkout first. */
  private static final long START_SECONDS = 300;

  private static final byte JOINING = 1;
  private static final byte EXITING = 2;

  /** The thread that starts MPI must also finalise it, so it cannot be the caller's. */
  private static final Executor MAIN_THREAD =
      Executors.newSingleThreadExecutor(
          Thread.ofPlatform().daemon().name("headroom-mpi").factory());

  final List<Integer> ranksOnThisMachine;

  private final Library mpi;
  private final Channel control;
  private final AtomicInteger openJobs = new AtomicInteger();
  private volatile int exitedRank = -1;

  private World(Library mpi) {
    this.mpi = mpi;
    this.control = new Channel(mpi);
    this.ranksOnThisMachine = findNeighbours();
  }

  /** Starts MPI, unless the program has done so itself; it then finalises it too. */
  static World start(Library mpi, Optional<Launch> launch) {
    mpi.checkNotFinalised();
    boolean ours = mpi.query(Routine.MPI_Initialized) == 0;
    int threads = ours ? initialise(mpi) : mpi.query(Routine.MPI_Query_thread);
    if (threads < THREAD_SERIALIZED) {
      throw new CollectiveException(
          "%s allows calls from one thread only. Start it with MPI_THREAD_MULTIPLE".formatted(mpi));
    }
    if (ours) {
      // MPICH 4.0 raises a request's error there, whichever communicator the request is of.
      mpi.call(Routine.MPI_Comm_set_errhandler, mpi.commWorld, mpi.errorsReturn);
    }
    World world = new World(mpi);
    if (ours) {
      Runtime.getRuntime().addShutdownHook(new Thread(world::finish, "headroom-mpi-exit"));
    }
    Optional<String> conflict =
        launch.flatMap(
            each -> each.conflict(mpi.toString(), world.control.rank, world.control.size));
    if (conflict.isPresent()) {
      throw new CollectiveException(conflict.get());
    }
    return world;
  }

  /**
   * MPICH's launcher overlooks a process that exits before this, and the rest would wait for ever.
   */
  private static int initialise(Library mpi) {
    long seconds = Long.getLong(START_PROPERTY, START_SECONDS);
    try {
      return CompletableFuture.supplyAsync(
              () ->
                  Signals.keptDuring(
                      () -> mpi.query(Routine.MPI_Init_thread, 0, 0, THREAD_SERIALIZED)),
              MAIN_THREAD)
          .orTimeout(seconds, TimeUnit.SECONDS)
          .join();
    } catch (CompletionException e) {
      if (e.getCause() instanceof TimeoutException) {
        throw new CollectiveException(
            "Not every rank started MPI within %d s. See whether one has exited; to wait longer, set -D%s"
                .formatted(seconds, START_PROPERTY));
      }
      throw e.getCause() instanceof CollectiveException known ? known : e;
    }
  }

  private List<Integer> findNeighbours() {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment name = arena.allocate(NAME_BYTES);
      MemorySegment names = arena.allocate((long) NAME_BYTES * control.size);
      mpi.query(Routine.MPI_Get_processor_name, name.address());
      control.allGather(name, names);
      return IntStream.range(0, control.size)
          .filter(rank -> names.getString((long) NAME_BYTES * rank).equals(name.getString(0)))
          .boxed()
          .toList();
    }
  }

  /** One at a time, since both of its collective calls are on {@link #control}. */
  synchronized Transport join() {
    mpi.checkNotFinalised();
    openJobs.incrementAndGet();
    announce(JOINING);
    if (exitedRank >= 0) {
      left();
      throw new CollectiveException(
          "Rank %d has exited, so no further job can start".formatted(exitedRank));
    }
    return new MpiTransport(this, control.copy());
  }

  void left() {
    openJobs.decrementAndGet();
  }

  /** Without this, a process that joins a job would wait for ever for one that is finalising. */
  private synchronized void announce(byte intent) {
    if (exitedRank >= 0) {
      return;
    }
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment intents = arena.allocate(control.size);
      control.allGather(intents.asSlice(control.rank, 1).fill(intent), intents);
      exitedRank =
          IntStream.range(0, control.size)
              .filter(rank -> intents.get(JAVA_BYTE, rank) == EXITING)
              .findFirst()
              .orElse(-1);
    }
  }

  private void finish() {
    // Asked first without the monitor, which a thread holds while it waits to join.
    if (openJobs.get() == 0) {
      finishUnlessJoined();
    }
  }

  /** Under the monitor, so that no job starts between the check and MPI_Finalize. */
  private synchronized void finishUnlessJoined() {
    if (openJobs.get() == 0 && !mpi.isFinalised()) {
      announce(EXITING);
      CompletableFuture.runAsync(() -> mpi.call(Routine.MPI_Finalize), MAIN_THREAD).join();
    }
  }

  /** Ends every process, this one included, so nobody else can report the reason. */
  void abort(String reason) {
    System.err.println("headroom: " + reason);
    if (!mpi.isFinalised()) {
      letTheLauncherPassOutputOn();
      mpi.call(Routine.MPI_Abort, mpi.commWorld, 1);
    }
  }

  private static void letTheLauncherPassOutputOn() {
    boolean wasInterrupted = Thread.interrupted();
    try {
      Thread.sleep(OUTPUT_DELAY);
    } catch (InterruptedException _) {
      wasInterrupted = true;
    }
    if (wasInterrupted) {
      Thread.currentThread().interrupt();
    }
  }
}
