package dev.headroom.mpi;

import java.util.List;

/** The two binary interfaces of MPI. */
enum Flavor {
  /** Also Intel MPI, MVAPICH and Cray's, which share its interface. */
  MPICH("MPICH", "mpich", "MPIR_Dup_fn", List.of("libmpich.so.12", "libmpi.so.12")),
  OPENMPI("Open MPI", "openmpi-bin", "ompi_mpi_comm_world", List.of("libmpi.so.40"));

  final String title;
  final String debianPackage;

  /** A symbol that only libraries of this kind export. */
  final String mark;

  /** With their versions, since plain {@code libmpi.so} may be either kind. */
  @SuppressWarnings("ImmutableEnumChecker") // List.of is immutable.
  final List<String> fileNames;

  Flavor(String title, String debianPackage, String mark, List<String> fileNames) {
    this.title = title;
    this.debianPackage = debianPackage;
    this.mark = mark;
    this.fileNames = fileNames;
  }
}
