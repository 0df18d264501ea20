package dev.headroom.shard;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.shard.Call.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A rank: checks each call, has the ranks agree on it, and hands it to the transport.
 *
 * <p>A rank departs once, whether it closes or fails, and tells the others so as its last call.
 * That waits for them, so it runs on a thread of its own. If a failed rank has not reached them
 * within the transport's grace, the transport is aborted.
 */
final class Member implements Communicator {
  private final Transport transport;
  private final LocalRanks local;
  private final List<Integer> ranksOnThisMachine;
  private final MemorySegment values;
  private final AtomicLong sent = new AtomicLong();
  private final AtomicLong received = new AtomicLong();
  private final AtomicReference<@Nullable CollectiveException> failure = new AtomicReference<>();
  private final AtomicBoolean closed = new AtomicBoolean();
  private final AtomicBoolean departing = new AtomicBoolean();
  private final CompletableFuture<Void> departure = new CompletableFuture<>();

  /** Completes once no other rank can be left waiting for this one. */
  private final CompletableFuture<Void> othersKnow = new CompletableFuture<>();

  private final Object turn = new Object();
  private final Agreement agreement;
  private final OrderedSum sum;

  @GuardedBy("turn")
  private boolean inStep = true;

  Member(Transport transport, LocalRanks local) {
    this.transport = transport;
    this.local = local;
    this.ranksOnThisMachine = List.copyOf(transport.ranksOnThisMachine());
    this.values = Arena.ofAuto().allocate(JAVA_LONG, transport.size());
    this.agreement = new Agreement(transport);
    this.sum = new OrderedSum(transport);
  }

  @Override
  public int rank() {
    return transport.rank();
  }

  @Override
  public int size() {
    return transport.size();
  }

  @Override
  public List<Integer> ranksOnThisMachine() {
    return ranksOnThisMachine;
  }

  @Override
  public void allGather(String label, MemorySegment piece, MemorySegment all) {
    gather(label, piece, all, equalPieces(piece.byteSize()));
  }

  @Override
  public void allGather(String label, MemorySegment all) {
    gather(label, null, all, equalPieces(all.byteSize() / size()));
  }

  @Override
  public void allGather(String label, MemorySegment all, long[] pieceBytes) {
    gather(label, null, all, pieceBytes.clone());
  }

  private void gather(
      String label, @Nullable MemorySegment piece, MemorySegment all, long[] pieceBytes) {
    perform(
        label,
        check -> {
          check.requireSplit(all, pieceBytes);
          check.requireWritable(all);
          if (piece != null) {
            check.requireOwnPiece(piece, all, pieceBytes);
          }
          return new Call(Kind.ALL_GATHER, label, all.byteSize(), Arguments.describe(pieceBytes));
        },
        () -> {
          long own = pieceBytes[rank()];
          if (Arguments.areEqual(pieceBytes)) {
            transport.allGather(piece == null ? all.asSlice(rank() * own, own) : piece, all);
          } else {
            List<MemorySegment> parts = Arguments.split(all, pieceBytes);
            transport.exchange(Collections.nCopies(size(), parts.get(rank())), parts);
          }
          sent.addAndGet(own * (size() - 1));
          received.addAndGet(all.byteSize() - own);
        });
  }

  @Override
  public long[] allGather(String label, long value) {
    synchronized (turn) {
      values.setAtIndex(JAVA_LONG, rank(), value);
      allGather(label, values);
      return values.toArray(JAVA_LONG);
    }
  }

  @Override
  public void reduceScatter(String label, MemorySegment all, MemorySegment piece) {
    reduceScatter(label, all, piece, equalPieces(piece.byteSize()));
  }

  @Override
  public void reduceScatter(
      String label, MemorySegment all, MemorySegment piece, long[] pieceBytes) {
    long[] sizes = pieceBytes.clone();
    perform(
        label,
        check -> {
          check.requireSplit(all, sizes);
          check.requireOwnPiece(piece, all, sizes);
          check.requireWritable(piece);
          check.requireFloats(sizes);
          return new Call(Kind.REDUCE_SCATTER, label, all.byteSize(), Arguments.describe(sizes));
        },
        () -> {
          sum.reduceScatter(Arguments.split(all, sizes), piece);
          sent.addAndGet(all.byteSize() - piece.byteSize());
          received.addAndGet(piece.byteSize() * (size() - 1));
        });
  }

  @Override
  public void broadcast(String label, MemorySegment data, int root) {
    perform(
        label,
        check -> {
          check.requireRank(root);
          check.requireUsable(data);
          if (root != rank()) {
            check.requireWritable(data);
          }
          return new Call(Kind.BROADCAST, label, data.byteSize(), " from rank " + root);
        },
        () -> {
          transport.broadcast(data, root);
          if (root == rank()) {
            sent.addAndGet(data.byteSize() * (size() - 1));
          } else {
            received.addAndGet(data.byteSize());
          }
        });
  }

  @Override
  public void barrier(String label) {
    // Agreeing is a barrier already.
    perform(label, _ -> new Call(Kind.BARRIER, label, 0, ""), () -> {});
  }

  @Override
  public long bytesSent() {
    return sent.get();
  }

  @Override
  public long bytesReceived() {
    return received.get();
  }

  private long[] equalPieces(long bytes) {
    long[] pieceBytes = new long[size()];
    Arrays.fill(pieceBytes, bytes);
    return pieceBytes;
  }

  private void perform(String label, Function<Arguments, Call> checked, Runnable move) {
    synchronized (turn) {
      CollectiveException earlier = failure.get();
      if (earlier != null) {
        throw earlier.again();
      }
      if (closed.get()) {
        throw new IllegalStateException("Rank %d has left the job".formatted(rank()));
      }
      Call call;
      try {
        call = checked.apply(new Arguments(label, rank(), size()));
        if (Thread.currentThread().isInterrupted()) {
          throw new CollectiveException("It was interrupted before " + call.describe());
        }
      } catch (RuntimeException e) {
        abort(e);
        throw e;
      }
      CollectiveException problem = attempt(call, move);
      if (problem != null) {
        throw problem.again();
      }
    }
  }

  @GuardedBy("turn")
  private @Nullable CollectiveException attempt(Call call, Runnable move) {
    try {
      CollectiveException dispute = agreement.dispute(call);
      if (dispute == null) {
        if (call.bytes() > 0) {
          move.run();
        }
        return null;
      }
      inStep = false;
      othersKnow.complete(null);
      failure.compareAndSet(null, dispute);
    } catch (RuntimeException | Error e) {
      inStep = false;
      fail(
          e instanceof CollectiveException known
              ? known
              : new CollectiveException(Agreement.failed(rank(), Call.messageOf(e)), e));
    }
    return failure.get();
  }

  @Override
  public void abort(Throwable cause) {
    fail(
        new CollectiveException(
            Agreement.failed(rank(), Call.messageOf(cause)), cause, cause.getClass().getName()));
    depart(Call.failure(cause));
  }

  private void fail(CollectiveException latest) {
    if (othersKnow.isDone()) {
      return;
    }
    CollectiveException first = local.firstFailure(latest);
    if (!failure.compareAndSet(null, first)) {
      return;
    }
    String reason = String.valueOf(first.getMessage());
    Duration grace = transport.graceBeforeAbort();
    if (grace.isZero()) {
      transport.abort(reason);
    } else {
      var _ =
          othersKnow
              .copy()
              .orTimeout(grace.toNanos(), TimeUnit.NANOSECONDS)
              .exceptionally(
                  _ -> {
                    transport.abort(reason);
                    return null;
                  });
    }
  }

  private void depart(Call farewell) {
    if (departing.compareAndSet(false, true)) {
      Thread.ofPlatform()
          .daemon()
          .name("headroom-rank-" + rank() + "-leaving")
          .start(() -> sayFarewell(farewell));
    }
  }

  private void sayFarewell(Call farewell) {
    synchronized (turn) {
      try (transport;
          sum) {
        if (inStep) {
          attempt(farewell, () -> {});
        }
        if (inStep) {
          othersKnow.complete(null);
        }
      } catch (RuntimeException e) {
        failure.compareAndSet(null, new CollectiveException(Call.messageOf(e), e));
      } finally {
        departure.complete(null);
      }
    }
  }

  @Override
  public void close() {
    if (!closed.compareAndSet(false, true)) {
      return;
    }
    boolean hadFailed = failure.get() != null || local.hasFailed();
    depart(Call.LEAVE);
    if (local.closed(departure) && !hadFailed) {
      CollectiveException problem = failure.get();
      if (problem != null) {
        throw problem.again();
      }
    }
  }

  @Override
  public String toString() {
    return "rank %d of %d".formatted(rank(), size());
  }
}
