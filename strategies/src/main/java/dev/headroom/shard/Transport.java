package dev.headroom.shard;

import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

/**
 * How one rank moves bytes: what a {@link Collectives} provider implements. Programs use a {@link
 * Communicator}, which owns and closes this.
 *
 * <p>Calls come one at a time, from any thread; only {@link #abort} may overlap another. Every rank
 * makes the same calls with matching sizes, since that has been checked. Segments are native, and
 * may be empty or larger than 2 GiB. A call returns once it has no more use for its segments. The
 * wait for other ranks can be long, and should leave the processor to others.
 */
public interface Transport extends AutoCloseable {
  /** This rank, from 0. */
  int rank();

  /** How many ranks the job has. */
  int size();

  /** The ranks that share this machine, in order, with this one. */
  List<Integer> ranksOnThisMachine();

  /**
   * Sends {@code send.get(r)} to each other rank r, and fills {@code receive.get(r)} from it. The
   * entries for this rank itself are ignored.
   */
  void exchange(List<MemorySegment> send, List<MemorySegment> receive);

  /**
   * Fills {@code all} with each rank's piece, in rank order.
   *
   * @param piece either this rank's own part of {@code all}, or apart from it
   */
  default void allGather(MemorySegment piece, MemorySegment all) {
    long bytes = piece.byteSize();
    List<MemorySegment> parts = new ArrayList<>(size());
    for (int rank = 0; rank < size(); rank++) {
      parts.add(all.asSlice(rank * bytes, bytes));
    }
    if (piece.address() != parts.get(rank()).address()) {
      parts.get(rank()).copyFrom(piece);
    }
    exchange(Collections.nCopies(size(), piece), parts);
  }

  /** Fills {@code data} on every other rank from that of {@code root}. */
  default void broadcast(MemorySegment data, int root) {
    exchange(
        Collections.nCopies(size(), rank() == root ? data : MemorySegment.NULL),
        IntStream.range(0, size()).mapToObj(r -> r == root ? data : MemorySegment.NULL).toList());
  }

  /** Makes the calls of every rank fail, now and later, or else ends the job's processes. */
  void abort(String reason);

  /**
   * How long a failed rank first tries to tell the others through {@link #allGather}. A transport
   * whose {@link #abort} ends processes allows some time, so that programs see an exception.
   */
  default Duration graceBeforeAbort() {
    return Duration.ZERO;
  }

  /** Frees what this rank holds. It must not wait for ranks that have failed. */
  @Override
  void close();
}
