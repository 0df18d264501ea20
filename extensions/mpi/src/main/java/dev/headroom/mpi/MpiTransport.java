package dev.headroom.mpi;

import dev.headroom.shard.Transport;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.time.Duration;
import java.util.List;

/** This process's one rank in a job. */
final class MpiTransport implements Transport {
  /** With the seconds that a launcher takes to end the others, this stays well within 30. */
  private static final Duration GRACE = Duration.ofSeconds(5);

  /**
   * Up to here, ranks send straight to each other. That is one round, where the library's gather
   * has several, in each of which a sleeping rank may have to wake and pass data on.
   */
  private static final int MOST_RANKS_DIRECT = 8;

  private final World world;
  private final Channel channel;

  /** Stays set if a call throws, after which MPI promises nothing. */
  private boolean unfinished;

  MpiTransport(World world, Channel channel) {
    this.world = world;
    this.channel = channel;
  }

  @Override
  public int rank() {
    return channel.rank;
  }

  @Override
  public int size() {
    return channel.size;
  }

  @Override
  public List<Integer> ranksOnThisMachine() {
    return world.ranksOnThisMachine;
  }

  @Override
  public void exchange(List<MemorySegment> send, List<MemorySegment> receive) {
    move(() -> channel.exchange(send, receive));
  }

  @Override
  public void allGather(MemorySegment piece, MemorySegment all) {
    if (size() <= MOST_RANKS_DIRECT || all.byteSize() > Channel.LARGEST_MESSAGE_BYTES) {
      Transport.super.allGather(piece, all);
      return;
    }
    move(() -> channel.allGather(piece, all));
  }

  @Override
  public void broadcast(MemorySegment data, int root) {
    move(() -> channel.broadcast(data, root));
  }

  private void move(Runnable operation) {
    try {
      unfinished = true;
      channel.checkUsable();
      operation.run();
      unfinished = false;
    } catch (RuntimeException e) {
      // The caller may free its segments once this throws, and MPI cannot be made to let go of
      // them: a collective cannot be cancelled, and a send need not be.
      if (channel.hasPendingRequests()) {
        world.abort("Rank %d failed with messages in flight: %s".formatted(rank(), e.getMessage()));
      }
      throw e;
    } finally {
      // MPI is given bare addresses, which would not keep an automatic arena alive.
      Reference.reachabilityFence(operation);
    }
  }

  @Override
  public void abort(String reason) {
    world.abort(reason);
  }

  @Override
  public Duration graceBeforeAbort() {
    return GRACE;
  }

  @Override
  public void close() {
    if (!unfinished) {
      channel.free();
      world.left();
    }
  }
}
