package dev.headroom.mpi;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** A private copy of MPI_COMM_WORLD, whose errors are returned. One thread uses it at a time. */
final class Channel {
  /** Counts are ints, so more than this goes in several messages. */
  static final long LARGEST_MESSAGE_BYTES = 1 << 30;

  /** Up to here, libraries send without waiting for the receiver. */
  private static final long SMALL_BYTES = 4096;

  private static final int TAG = 0;

  final int rank;
  final int size;

  private final Library mpi;
  private final MemorySegment cell = Arena.ofAuto().allocate(JAVA_LONG);
  private final long comm;
  private final Requests requests;

  /** Spins until every process does the same. */
  Channel(Library mpi) {
    this(mpi, mpi.commWorld);
  }

  private Channel(Library mpi, long original) {
    this.mpi = mpi;
    mpi.call(Routine.MPI_Comm_dup, original, cell.address());
    this.comm = mpi.handleIn(cell);
    mpi.call(Routine.MPI_Comm_set_errhandler, comm, mpi.errorsReturn);
    this.rank = mpi.query(Routine.MPI_Comm_rank, comm);
    this.size = mpi.query(Routine.MPI_Comm_size, comm);
    this.requests = new Requests(mpi, 2 * size);
  }

  /**
   * Another, made without a collective call on MPI_COMM_WORLD, which could cross one that the
   * program makes there. Spins until every process does the same.
   */
  Channel copy() {
    return new Channel(mpi, comm);
  }

  void checkUsable() {
    mpi.checkNotFinalised();
  }

  /** The piece has at most {@link #LARGEST_MESSAGE_BYTES}. */
  void allGather(MemorySegment piece, MemorySegment all) {
    long start = System.nanoTime();
    long bytes = piece.byteSize();
    boolean inPlace = piece.address() == all.address() + rank * bytes;
    requests.start(
        Routine.MPI_Iallgather,
        inPlace ? mpi.inPlace : piece.address(),
        bytes,
        mpi.byteType,
        all.address(),
        bytes,
        mpi.byteType,
        comm);
    requests.await(bytes > SMALL_BYTES, start);
  }

  void broadcast(MemorySegment data, int root) {
    for (long offset = 0; offset < data.byteSize(); offset += LARGEST_MESSAGE_BYTES) {
      long start = System.nanoTime();
      long bytes = Math.min(LARGEST_MESSAGE_BYTES, data.byteSize() - offset);
      long address = data.address() + offset;
      requests.start(Routine.MPI_Ibcast, address, bytes, mpi.byteType, root, comm);
      requests.await(bytes > SMALL_BYTES, start);
    }
  }

  void exchange(List<MemorySegment> send, List<MemorySegment> receive) {
    for (long offset = 0; ; offset += LARGEST_MESSAGE_BYTES) {
      long start = System.nanoTime();
      long bytes = 0;
      // Sending first lets the others begin, since a receive may copy all before it returns. Each
      // starts at its neighbour, so that they do not all turn to the same rank at once.
      for (int step = 1; step < size; step++) {
        bytes += post(Routine.MPI_Isend, send, (rank + step) % size, offset);
      }
      for (int step = 1; step < size; step++) {
        bytes += post(Routine.MPI_Irecv, receive, (rank + size - step) % size, offset);
      }
      if (bytes == 0) {
        break;
      }
      requests.await(bytes > SMALL_BYTES, start);
    }
  }

  private long post(Routine routine, List<MemorySegment> segments, int other, long offset) {
    MemorySegment segment = segments.get(other);
    long bytes = Math.clamp(segment.byteSize() - offset, 0, LARGEST_MESSAGE_BYTES);
    if (bytes > 0) {
      long address = segment.address() + offset;
      requests.start(routine, address, bytes, mpi.byteType, other, TAG, comm);
    }
    return bytes;
  }

  boolean hasPendingRequests() {
    return requests.anyPending();
  }

  void free() {
    if (!mpi.isFinalised()) {
      mpi.call(Routine.MPI_Comm_free, cell.address());
    }
  }
}
