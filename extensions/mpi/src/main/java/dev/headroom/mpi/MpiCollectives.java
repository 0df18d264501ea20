package dev.headroom.mpi;

import dev.headroom.shard.CollectiveException;
import dev.headroom.shard.Collectives;
import dev.headroom.shard.Transport;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import org.jspecify.annotations.Nullable;

/**
 * The {@code mpi} provider: one rank in each process that {@code mpiexec}, {@code srun} or {@code
 * aprun} starts. Any thread may call it, and there is nothing to close. MPI is finalised when the
 * JVM exits.
 *
 * <p>It loads the library that belongs to the launcher. The system property {@code headroom.mpi},
 * or else the environment variable {@code HEADROOM_MPI}, overrides that with {@code mpich}, {@code
 * openmpi} or a library's path; {@code none} makes it ignore the launcher.
 */
public final class MpiCollectives implements Collectives {
  private static @Nullable Library library;
  private static @Nullable World world;

  /** Kept, since MPI cannot be started a second time. */
  private static @Nullable String refusal;

  /** All instances share the process's one library. */
  public MpiCollectives() {}

  @Override
  public String name() {
    return "mpi";
  }

  /** Loads the library, but does not start it. */
  @Override
  public Optional<String> unavailableReason() {
    try {
      library();
      return Optional.empty();
    } catch (RuntimeException | LinkageError e) {
      return Optional.of(
          e instanceof CollectiveException ? String.valueOf(e.getMessage()) : e.toString());
    }
  }

  @Override
  public OptionalInt launchedRank() {
    return Choice.ofThisProcess().launch().stream().mapToInt(Launch::rank).findFirst();
  }

  /**
   * The name or path by which the library was loaded, for a program that calls MPI itself too.
   *
   * @throws CollectiveException if none can be loaded
   */
  public String libraryFile() {
    return library().file;
  }

  @Override
  public List<Transport> connect(int ranks) {
    if (ranks != 1) {
      throw new IllegalArgumentException(
          "Under MPI a process holds one rank, not %d. Start a process for each device, with mpiexec -n"
              .formatted(ranks));
    }
    return List.of(world().join());
  }

  private static synchronized Library library() {
    if (library == null) {
      Choice choice = Choice.ofThisProcess();
      if (choice.isOff()) {
        throw new CollectiveException("HEADROOM_MPI is none. Unset it to use MPI");
      }
      library = Library.load(choice);
    }
    return library;
  }

  private static synchronized World world() {
    if (refusal != null) {
      throw new CollectiveException(refusal);
    }
    if (world == null) {
      Library mpi = library();
      try {
        world = World.start(mpi, Choice.ofThisProcess().launch());
      } catch (CollectiveException e) {
        refusal = e.getMessage();
        throw e;
      }
    }
    return world;
  }
}
