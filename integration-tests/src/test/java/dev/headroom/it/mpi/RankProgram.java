package dev.headroom.it.mpi;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.headroom.mpi.MpiCollectives;
import dev.headroom.shard.CollectiveException;
import dev.headroom.shard.Communicator;
import dev.headroom.shard.Job;
import dev.headroom.shard.Transport;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.function.Function;

/**
 * What the ranks of {@link MpiJobTest} run. Each argument is a scene, played in a job of its own.
 */
final class RankProgram {
  private static final int SIGHUP = 1;
  private static final int SIGILL = 4;
  private static final int SIGBUS = 7;
  private static final int SIGFPE = 8;
  private static final int SIGKILL = 9;
  private static final int SIGSEGV = 11;

  private RankProgram() {}

  public static void main(String[] scenes) throws Throwable {
    int rank = Job.launchedRank().orElseThrow();
    boolean loadedEarly = Files.readString(Path.of("/proc/self/maps")).contains("/libmpi");
    List<Long> handlers = signalHandlers();
    for (String scene : scenes) {
      String outcome;
      try {
        outcome = play(scene, rank);
      } catch (CollectiveException | IllegalArgumentException e) {
        outcome = e.getMessage();
      }
      say("%s %d: %s".formatted(scene, rank, outcome));
    }
    say("loaded early %d: %s".formatted(rank, loadedEarly));
    say("handlers kept %d: %s".formatted(rank, handlers.equals(signalHandlers())));
  }

  /** In one write, so that the lines of ranks do not mix. */
  private static void say(String line) {
    System.out.print(line + "\n");
  }

  private static String play(String scene, int rank) throws Throwable {
    return switch (scene) {
      case "operations" -> inJob(Operations::checksum);
      case "large" -> inJob(RankProgram::moveLargePieces);
      case "disagree" -> inJob(each -> "" + each.allGather("layer " + Math.min(rank, 1), 0)[0]);
      case "two-ranks" -> Job.join(2).provider();
      case "exit" -> rank == 1 ? exit() : inJob(Communicator::toString);
      case "fail" -> inJob(each -> rank == 1 ? fail() : "" + each.allGather("loss", 0)[0]);
      case "fail-unheard" -> inJob(_ -> rank == 1 ? fail() : waitForEver());
      case "leave" -> {
        try (Job job = Job.join(1)) {
          if (rank != 1) {
            job.ranks().getFirst().barrier("step");
          }
        }
        yield "left";
      }
      case "mpi-error" -> {
        Transport transport = new MpiCollectives().connect(1).getFirst();
        transport.broadcast(Arena.global().allocate(1), transport.size());
        yield "no error";
      }
      case "error-in-flight" -> {
        // The send starts and is never received; the receive is refused for its null address.
        Transport transport = new MpiCollectives().connect(1).getFirst();
        if (rank == 1) {
          say("died at " + System.currentTimeMillis());
          transport.exchange(
              Collections.nCopies(2, Arena.global().allocate(1 << 20)),
              Collections.nCopies(2, MemorySegment.NULL.reinterpret(8)));
        }
        yield waitForEver();
      }
      case "truncate" -> {
        Transport transport = new MpiCollectives().connect(1).getFirst();
        List<MemorySegment> none = Collections.nCopies(2, MemorySegment.NULL);
        if (rank == 1) {
          transport.exchange(none, Collections.nCopies(2, Arena.global().allocate(8)));
          yield "no error";
        }
        transport.exchange(Collections.nCopies(2, Arena.global().allocate(16)), none);
        yield waitForEver();
      }
      case "finalise" -> {
        Transport transport = new MpiCollectives().connect(1).getFirst();
        mpi("MPI_Finalize").invokeWithArguments();
        transport.close();
        yield "closed";
      }
      case "start-and-finalise" -> {
        mpi("MPI_Init", ADDRESS, ADDRESS)
            .invokeWithArguments(MemorySegment.NULL, MemorySegment.NULL);
        yield "status " + mpi("MPI_Finalize").invokeWithArguments();
      }
      case "kill", "throw" -> {
        Communicator own = Job.join(1).ranks().getFirst();
        own.barrier("all are here");
        if (rank == 1) {
          say("died at " + System.currentTimeMillis());
          if (scene.equals("kill")) {
            libc("raise", FunctionDescriptor.of(JAVA_INT, JAVA_INT)).invoke(SIGKILL);
          }
          throw new IllegalStateException("Nobody catches this");
        }
        own.barrier("never");
        yield "went on";
      }
      default -> throw new AssertionError(scene);
    };
  }

  private static String inJob(Function<Communicator, String> work) {
    try (Job job = Job.join(1)) {
      return job.run(work).getFirst();
    }
  }

  private static String fail() {
    say("died at " + System.currentTimeMillis());
    throw new IllegalArgumentException("The text is empty");
  }

  private static String exit() {
    System.exit(0);
    return "";
  }

  private static String waitForEver() {
    try {
      new CountDownLatch(1).await();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    return "woke";
  }

  private static String moveLargePieces(Communicator rank) {
    long bytes = (2L << 30) + 8;
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment all = arena.allocate(2 * bytes);
      all.set(JAVA_BYTE, (rank.rank() + 1) * bytes - 1, (byte) (7 + rank.rank()));
      rank.allGather("large", all);
      all.set(JAVA_BYTE, 2 * bytes - 2, (byte) (5 + rank.rank()));
      rank.broadcast("large", all.asSlice(bytes), 1);
      return "%d %d %d"
          .formatted(
              all.get(JAVA_BYTE, bytes - 1),
              all.get(JAVA_BYTE, 2 * bytes - 1),
              all.get(JAVA_BYTE, 2 * bytes - 2));
    }
  }

  private static List<Long> signalHandlers() throws Throwable {
    MethodHandle sigaction =
        libc("sigaction", FunctionDescriptor.of(JAVA_INT, JAVA_INT, ADDRESS, ADDRESS));
    List<Long> handlers = new ArrayList<>();
    for (int signal : new int[] {SIGHUP, SIGILL, SIGBUS, SIGFPE, SIGSEGV}) {
      MemorySegment action = Arena.ofAuto().allocate(256, Long.BYTES);
      sigaction.invoke(signal, MemorySegment.NULL, action);
      handlers.add(action.get(JAVA_LONG, 0));
    }
    return handlers;
  }

  private static MethodHandle mpi(String name, MemoryLayout... parameters) {
    SymbolLookup library =
        SymbolLookup.libraryLookup(new MpiCollectives().libraryFile(), Arena.global());
    return Linker.nativeLinker()
        .downcallHandle(library.findOrThrow(name), FunctionDescriptor.of(JAVA_INT, parameters));
  }

  private static MethodHandle libc(String name, FunctionDescriptor descriptor) {
    Linker linker = Linker.nativeLinker();
    return linker.downcallHandle(linker.defaultLookup().findOrThrow(name), descriptor);
  }
}
