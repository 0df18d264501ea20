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
 * @param localSize how many ranks are on this machine, which is all the size that PALS may give
 * @param flavors the libraries that can talk to it, the likeliest first
 */
record Launch(Launcher launcher, int rank, OptionalInt size, int localSize, List<Flavor> flavors) {
  private static final String SLURM_SIZE = "SLURM_STEP_NUM_TASKS";

  private static final String MATCH_LAUNCHER =
      "Start it with that library's own mpiexec, or set HEADROOM_MPI to the launcher's library";

  private static final String MATCH_PLUGIN =
      "Use srun --mpi=pmix for Open MPI or --mpi=pmi2 for MPICH, and choose the library with"
          + " HEADROOM_MPI";

  static final String WAY_OUT = "; for processes that run alone, set it to none";

  static Optional<Launch> of(Map<String, String> environment) {
    Variables variables = new Variables(environment);
    boolean inSlurm = environment.containsKey(SLURM_SIZE);
    // An mpiexec inside another launcher's job leaves that one's variables there too.
    return variables
        .launch(Launcher.OPEN_MPI, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", OPENMPI)
        .or(() -> variables.hydra().filter(_ -> environment.containsKey("MPI_LOCALRANKID")))
        .or(() -> inSlurm ? variables.srun() : variables.outsideSlurm())
        // A lone task has a rank as well, but nobody to talk to.
        .filter(
            launch -> !launch.launcher.isSrun() || launch.rank > 0 || launch.size.orElse(1) > 1);
  }

  /** Why a library that reports this rank and size cannot be the launcher's; empty if it can. */
  Optional<String> conflict(String library, int actualRank, int actualSize) {
    if (actualRank == rank && actualSize == size.orElse(actualSize) && actualSize >= localSize) {
      return Optional.empty();
    }
    return Optional.of(
        "%s does not match the launcher: it sees rank %d of %d, but %s started rank %d of %s. %s"
            .formatted(
                library,
                actualRank,
                actualSize,
                launcher,
                rank,
                size.isPresent()
                    ? String.valueOf(size.getAsInt())
                    : "at least " + Math.max(localSize, rank + 1),
                (launcher.isSrun() && !launcher.isCray() ? MATCH_PLUGIN : MATCH_LAUNCHER)
                    + WAY_OUT));
  }

  private record Variables(Map<String, String> environment) {
    Optional<Launch> hydra() {
      return launch(Launcher.HYDRA, "PMI_RANK", "PMI_SIZE", MPICH).or(this::hydraByPort);
    }

    private Optional<Launch> hydraByPort() {
      return launch(Launcher.HYDRA, "PMI_ID", "PMI_SIZE", MPICH)
          .filter(_ -> environment.containsKey("PMI_PORT"));
    }

    /** Cray's plugin sets PALS's variables, and in later versions PMI's too. */
    Optional<Launch> srun() {
      String size = environment.containsKey("PMI_SIZE") ? "PMI_SIZE" : SLURM_SIZE;
      return launch(Launcher.SRUN_CRAY, "PALS_RANKID", size, MPICH, OPENMPI)
          .or(() -> launch(Launcher.SRUN_PMI2, "PMI_RANK", size, MPICH, OPENMPI))
          .or(this::hydraByPort)
          .or(() -> launch(Launcher.SRUN_PMIX, "PMIX_RANK", SLURM_SIZE, OPENMPI, MPICH))
          .or(() -> launch(Launcher.SRUN, "SLURM_PROCID", SLURM_SIZE, MPICH, OPENMPI));
    }

    Optional<Launch> outsideSlurm() {
      return launch(Launcher.PALS, "PALS_RANKID", "PMI_SIZE", MPICH, OPENMPI)
          .or(() -> launch(Launcher.APRUN, "ALPS_APP_PE", "PMI_SIZE", MPICH))
          .or(this::hydra)
          .or(() -> launch(Launcher.PMIX, "PMIX_RANK", "PMI_SIZE", OPENMPI, MPICH));
    }

    Optional<Launch> launch(
        Launcher launcher, String rankName, String sizeName, Flavor... flavors) {
      int localSize = rankName.equals("PALS_RANKID") ? number("PALS_LOCAL_SIZE").orElse(1) : 1;
      return number(rankName).stream()
          .mapToObj(
              rank -> new Launch(launcher, rank, number(sizeName), localSize, List.of(flavors)))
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
