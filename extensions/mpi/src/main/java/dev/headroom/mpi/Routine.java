package dev.headroom.mpi;

/** The functions of MPI that are used. Each returns an error code. */
@SuppressWarnings("IdentifierName") // They are named as in C.
enum Routine {
  MPI_Initialized("p"),
  MPI_Finalized("p"),
  MPI_Init_thread("ppip"),
  MPI_Query_thread("p"),
  MPI_Finalize(""),
  MPI_Abort("hi"),
  MPI_Error_string("ipp"),
  MPI_Comm_rank("hp"),
  MPI_Comm_size("hp"),
  MPI_Comm_dup("hp"),
  MPI_Comm_free("p"),
  MPI_Comm_set_errhandler("hh"),
  MPI_Get_processor_name("pp"),
  MPI_Iallgather("pihpihhp"),
  MPI_Ibcast("pihihp"),
  MPI_Isend("pihiihp"),
  MPI_Irecv("pihiihp"),
  MPI_Test("ppp");

  /** A letter for each parameter: int, pointer or handle. */
  final String parameters;

  Routine(String parameters) {
    this.parameters = parameters;
  }
}
