/** Ranks as processes, connected by MPICH or Open MPI. */
@NullMarked
package dev.headroom.mpi;

import org.jspecify.annotations.NullMarked;
