package dev.headroom.mpi;

import static dev.headroom.mpi.Flavor.MPICH;
import static dev.headroom.mpi.Flavor.OPENMPI;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * What a launcher has told this process through its environment.
 *
 * @param flavors the libraries that can talk to it, the likeliest first
 * @param remedy what to do if the library sees another job than the launcher does
 */
record Launch(String launcher, int rank, OptionalInt size, List<Flavor> flavors, String remedy) {
  private static final String SLURM_SIZE = "SLURM_STEP_NUM_TASKS";

  private static final String MATCH_LAUNCHER =
      "Start it with that library's own mpiexec, or set HEADROOM_MPI to the launcher's library";

  private static final String MATCH_PLUGIN =
      "Use srun --mpi=pmix for Open MPI or --mpi=pmi2 for MPICH, and choose the library with"
          + " HEADROOM_MPI; for tasks that run alone, set it to none";

  /** An mpiexec inside a Slurm job leaves Slurm's variables there too, so Slurm comes last. */
  static Optional<Launch> of(Map<String, String> environment) {
    Variables variables = new Variables(environment);
    boolean inSlurm = environment.containsKey(SLURM_SIZE);
    boolean hydra = environment.containsKey("MPI_LOCALRANKID") || !inSlurm;
    return variables
        .launch("Open MPI's mpiexec", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", OPENMPI)
        .or(
            () ->
                hydra
                    ? variables.launch("MPICH's mpiexec", "PMI_RANK", "PMI_SIZE", MPICH)
                    : variables.launch("srun with PMI-2", "PMI_RANK", "PMI_SIZE", MPICH, OPENMPI))
        .or(
            () ->
                variables
                    .launch("MPICH's mpiexec", "PMI_ID", "PMI_SIZE", MPICH)
                    .filter(_ -> environment.containsKey("PMI_PORT")))
        .or(
            () ->
                variables.launch(
                    inSlurm ? "srun with PMIx" : "a PMIx launcher",
                    "PMIX_RANK",
                    SLURM_SIZE,
                    OPENMPI,
                    MPICH))
        .or(
            () ->
                // A batch script and a lone task have a rank as well, but nobody to talk to.
                variables
                    .launch("srun", "SLURM_PROCID", SLURM_SIZE, MPICH, OPENMPI)
                    .filter(launch -> launch.size.orElse(1) > 1));
  }

  /** Why a library that reports this rank and size cannot be the launcher's; empty if it can. */
  Optional<String> conflict(String library, int actualRank, int actualSize) {
    if (actualRank == rank && actualSize == size.orElse(actualSize)) {
      return Optional.empty();
    }
    return Optional.of(
        "%s does not match the launcher: it sees rank %d of %d, but %s started rank %d%s. %s"
            .formatted(
                library,
                actualRank,
                actualSize,
                launcher,
                rank,
                size.isPresent() ? " of " + size.getAsInt() : "",
                remedy));
  }

  private record Variables(Map<String, String> environment) {
    Optional<Launch> launch(String launcher, String rankName, String sizeName, Flavor... flavors) {
      String remedy = launcher.startsWith("srun") ? MATCH_PLUGIN : MATCH_LAUNCHER;
      return number(rankName).stream()
          .mapToObj(rank -> new Launch(launcher, rank, number(sizeName), List.of(flavors), remedy))
          .findFirst();
    }

    private OptionalInt number(String name) {
      String text = environment.getOrDefault(name, "");
      return text.matches("\\d{1,9}")
          ? OptionalInt.of(Integer.parseInt(text))
          : OptionalInt.empty();
    }
  }
}
