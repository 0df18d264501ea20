/**
 * Ranks as processes, connected by MPICH or Open MPI.
 *
 * <p>The first of these variables that is set tells the launcher, and so the kind of library:
 *
 * <ul>
 *   <li>{@code OMPI_COMM_WORLD_RANK} means Open MPI.
 *   <li>{@code PMI_RANK} with {@code MPI_LOCALRANKID} means MPICH.
 *   <li>{@code PALS_RANKID} and {@code ALPS_APP_PE} mean Cray's library, or else MPICH; the first
 *       also allows Open MPI.
 *   <li>{@code PMI_RANK}, or {@code PMI_ID} with {@code PMI_PORT}, means MPICH, or under {@code
 *       srun} Open MPI if that is missing.
 *   <li>{@code PMIX_RANK} means Open MPI, or else MPICH.
 *   <li>{@code SLURM_PROCID} in a step of several tasks means MPICH, or else Open MPI.
 * </ul>
 *
 * <p>The library is sought in the launcher's own installation, in {@code OMPI_LIBDIR_LOC} or under
 * {@code CRAY_MPICH_DIR}, and then wherever the system looks. With the wrong library every process
 * believes that it is rank 0 of 1, so its rank and size are compared with the launcher's.
 *
 * <p>UCX and PSM would take over signals that the JVM needs. So {@code UCX_ERROR_SIGNALS}, {@code
 * UCX_DEBUG_SIGNO}, {@code IPATH_NO_BACKTRACE} and {@code HFI_NO_BACKTRACE} are set before loading,
 * and any handler that was replaced is put back.
 *
 * <p>A program that starts MPI itself may use {@code MPI_THREAD_SERIALIZED} only if it makes no MPI
 * call while a job is open. Under MPICH 4.0 a failed message then goes to its handler of {@code
 * MPI_COMM_WORLD}, which is fatal by default. An error while other messages are in flight aborts at
 * once, since MPI would go on using their memory.
 *
 * <p>Two things are relied on that the standard does not promise: the launcher ends a job when a
 * process exits without {@code MPI_Finalize}, and {@code MPI_Comm_free} does not wait for other
 * ranks. To stop an Open MPI job with a save, version 5 passes SIGUSR1 on, and 4.1 waits longer if
 * started with {@code --mca odls_base_sigkill_timeout SECONDS}.
 */
@NullMarked
package dev.headroom.mpi;

import org.jspecify.annotations.NullMarked;
