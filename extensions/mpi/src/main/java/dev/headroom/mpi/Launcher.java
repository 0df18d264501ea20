package dev.headroom.mpi;

/** The programs that are known to start ranks. */
enum Launcher {
  OPEN_MPI("Open MPI's mpiexec"),
  HYDRA("MPICH's mpiexec"),
  SRUN_CRAY("srun with Cray's plugin"),
  SRUN_PMI2("srun with PMI-2"),
  SRUN_PMIX("srun with PMIx"),
  SRUN("srun"),
  PALS("Cray's PALS"),
  APRUN("Cray's aprun"),
  PMIX("a PMIx launcher");

  private final String title;

  Launcher(String title) {
    this.title = title;
  }

  boolean isCray() {
    return this == SRUN_CRAY || this == PALS || this == APRUN;
  }

  boolean isSrun() {
    return this == SRUN_CRAY || this == SRUN_PMI2 || this == SRUN_PMIX || this == SRUN;
  }

  @Override
  public String toString() {
    return title;
  }
}
