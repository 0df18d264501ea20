package dev.headroom.store.internal;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a crowd from waking at every change, which would make serving it take quadratic time.
 * Requests that wait for the same thing form a line. One leads it, and waits as usual; the next
 * takes a look when the leader leaves. Under the lock.
 *
 * <p>Only a thread without a lease may join, since the search for deadlocks does not see those that
 * follow. Followers also look by themselves now and then, as they may need less than their leader.
 */
final class Lines {
  private final Lock lock;
  private final Map<Object, Line> byWant = new HashMap<>();

  /** What requests wait for alike: the same use of the same bytes. */
  record Bytes(Request.Part part, boolean exclusive) {}

  /** The same: about as much memory of a tier, and under the same scope's limit, if any. */
  record Room(Class<?> lease, long sizeClass, @Nullable TensorScope limit) {
    static Room of(Grant grant) {
      TensorScope scope = grant.claims[0].entry().scope;
      return new Room(
          grant.getClass(),
          Long.highestOneBit(grant.byteSize()),
          scope.deviceLimit == Long.MAX_VALUE ? null : scope);
    }
  }

  private static final class Line {
    final Object want;
    final Condition turn;
    int length;
    @Nullable Place leader;

    Line(Object want, Condition turn) {
      this.want = want;
      this.turn = turn;
    }
  }

  Lines(Lock lock) {
    this.lock = lock;
  }

  /** One request's place, in at most one line. */
  final class Place {
    private @Nullable Line line;

    boolean isInLine() {
      return line != null;
    }

    int lineLength() {
      return line == null ? 1 : line.length;
    }

    /** Joins the line for something, and returns what to wait on, or null if it leads. */
    @Nullable Condition join(Object want) {
      Line joined = line;
      if (joined == null || !joined.want.equals(want)) {
        leave();
        joined = byWant.computeIfAbsent(want, _ -> new Line(want, lock.newCondition()));
        joined.length++;
        line = joined;
      }
      if (joined.leader == null) {
        joined.leader = this;
      }
      return equals(joined.leader) ? null : joined.turn;
    }

    void leave() {
      Line left = line;
      line = null;
      if (left == null) {
        return;
      }
      if (--left.length == 0) {
        byWant.remove(left.want);
      } else if (left.leader == null || equals(left.leader)) {
        left.leader = null;
        left.turn.signal();
      }
    }
  }
}
