package dev.headroom.shard;

import java.lang.foreign.MemorySegment;
import java.util.List;

/**
 * One rank's handle on a {@link Job}, which closes it unless the rank has already.
 *
 * <p>Every rank must make the same calls in the same order, with equal labels and sizes. That is
 * checked before any byte moves; if they differ, each rank gets a {@link CollectiveException} that
 * says what each asked for. After any failure, a bad argument included, every call on every rank
 * throws one. Calls block until they are done. Any thread may make them, and they run one at a
 * time.
 *
 * <p>Segments are native, of any alignment, and may be empty or larger than 2 GiB.
 *
 * <p>Only Headroom implements it, so it may gain methods.
 */
public interface Communicator extends AutoCloseable {
  /** This rank, from 0. */
  int rank();

  /** How many ranks the job has. */
  int size();

  /** The ranks that share this machine, in order, with this one. */
  List<Integer> ranksOnThisMachine();

  /** This rank's place among {@link #ranksOnThisMachine}, by which it can choose a device. */
  default int localRank() {
    return ranksOnThisMachine().indexOf(rank());
  }

  /**
   * Fills {@code all} with every rank's piece, in rank order.
   *
   * @param piece apart from {@code all}, or exactly this rank's part of it
   * @param all {@link #size} times as large as the piece
   */
  void allGather(String label, MemorySegment piece, MemorySegment all);

  /** Gathers in place: this rank's part of {@code all} already holds its piece. */
  void allGather(String label, MemorySegment all);

  /** Gathers in place pieces of the given sizes, one for each rank, that lie end to end. */
  void allGather(String label, MemorySegment all, long[] pieceBytes);

  /** Returns every rank's value, in rank order. */
  long[] allGather(String label, long value);

  /**
   * Sets {@code piece} to the sum, over all ranks, of this rank's part of their {@code all}. The
   * elements are float32 in native byte order. They are added in rank order, so the result is the
   * same, bit for bit, in every run and with every provider.
   *
   * @param all {@link #size} times as large as the piece; only read
   * @param piece apart from {@code all}, or exactly this rank's part of it
   */
  void reduceScatter(String label, MemorySegment all, MemorySegment piece);

  /** The same, for pieces of the given sizes, one for each rank, that lie end to end. */
  void reduceScatter(String label, MemorySegment all, MemorySegment piece, long[] pieceBytes);

  /** Fills {@code data} on every other rank from that of {@code root}. */
  void broadcast(String label, MemorySegment data, int root);

  /** Waits for every rank. The whole label is compared, so this also checks that they share it. */
  void barrier(String label);

  /** Bytes of this rank's data that other ranks got, once for each; checks are not counted. */
  long bytesSent();

  /** Bytes of other ranks' data that this rank got; checks are not counted. */
  long bytesReceived();

  /**
   * Ends the job because this rank has failed, and returns at once. The other ranks' calls throw
   * with the cause's message. Where ranks are processes, and some make no call within a few
   * seconds, all are ended. It may be called at any time; only the first failure counts.
   */
  void abort(Throwable cause);

  /**
   * Leaves the job. Ranks that still make calls get an error. The last rank of a process to leave
   * waits for those of the other processes.
   *
   * @throws CollectiveException if it waited and the others did not leave, unless a rank of this
   *     process had failed already
   */
  @Override
  void close();
}
