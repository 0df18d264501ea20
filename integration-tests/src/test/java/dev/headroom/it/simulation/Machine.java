package dev.headroom.it.simulation;

import dev.headroom.api.DeviceException;
import dev.headroom.it.simulation.Faults.Site;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.SplittableRandom;
import java.util.TreeMap;

/**
 * The work of all simulated devices. It has no thread: work runs when someone waits for it, and
 * otherwise at random, in any order that streams and events allow. Vector clocks tell which work is
 * ordered, and which the host has seen finish, so a race is found even where it did no harm. Its
 * monitor guards all devices.
 */
final class Machine {
  private static final int MOST_STREAMS = 128;

  final Faults faults;
  final Verdict verdict;

  /** How far the host has seen each queue get. Work that has run unseen may as well be running. */
  private final int[] seen = new int[MOST_STREAMS];

  private final List<Queue> queues = new ArrayList<>();
  private final NavigableMap<Long, Uses> pinned = new TreeMap<>();
  private final SplittableRandom random;
  private final int callsPerWork;

  /** The debug mode reads into plain host memory, and waits for each such transfer. */
  volatile boolean allowsUnpinned;

  private long callsUntilLoss = Long.MAX_VALUE;
  private volatile boolean lost;

  /** A stream's work. Once that stream is closed, the next one takes it over. */
  final class Queue {
    final int index = queues.size();

    /** The work of each queue that this one's next work comes after. */
    final int[] clock = new int[MOST_STREAMS];

    private final ArrayDeque<Work> waiting = new ArrayDeque<>();
    private int finished;
    private boolean taken;

    /** The point from which its work is skipped. */
    private int failsAt = Integer.MAX_VALUE;

    int[] copyOfClock() {
      return Arrays.copyOf(clock, queues.size());
    }

    boolean fails(int point) {
      return failsAt < point;
    }

    boolean hasFailed() {
      return fails(finished);
    }

    void release() {
      taken = false;
      failsAt = Integer.MAX_VALUE;
    }
  }

  /** Either an action, or a wait for a point of another queue. */
  private record Work(Runnable action, Queue awaited, int point) {}

  Machine(long seed, Faults faults, Verdict verdict, int callsPerWork) {
    this.faults = faults;
    this.verdict = verdict;
    this.callsPerWork = callsPerWork;
    random = new SplittableRandom(seed);
  }

  /** Makes every device fail for good at a later call, as after a kernel's illegal address. */
  synchronized void loseAfter(long calls) {
    callsUntilLoss = calls;
  }

  boolean isLost() {
    return lost;
  }

  /** Starts a call that fails only if the devices are lost. */
  void enter() {
    lost |= callsUntilLoss-- <= 0;
    if (lost) {
      throw new DeviceException(Faults.MARK + ": the device is lost");
    }
    if (!queues.isEmpty() && random.nextInt(callsPerWork) == 0) {
      Queue queue = queues.get(random.nextInt(queues.size()));
      runThrough(queue, queue.finished + random.nextInt(queue.waiting.size() + 1));
    }
  }

  /** Starts a call that may also fail once, having done nothing. */
  void enter(Site site) {
    enter();
    if (faults.strikes(site)) {
      throw new DeviceException(Faults.message(site));
    }
  }

  Queue takeQueue() {
    Queue queue = queues.stream().filter(one -> !one.taken).findFirst().orElse(null);
    if (queue == null) {
      queue = new Queue();
      queues.add(queue);
    }
    queue.taken = true;
    return queue;
  }

  /** Enqueues an action, whose uses of memory have just been noted. */
  void enqueue(Queue queue, Runnable action) {
    queue.clock[queue.index]++;
    queue.waiting.add(new Work(action, null, 0));
  }

  void enqueueFailure(Queue queue) {
    queue.failsAt = Math.min(queue.failsAt, queue.clock[queue.index]);
    enqueue(queue, () -> {});
  }

  void enqueueWait(Queue queue, Queue other, int[] clock) {
    queue.waiting.add(new Work(null, other, clock[other.index]));
    merge(queue.clock, clock);
    queue.clock[queue.index]++;
  }

  /** Whether a queue has got as far as a clock says. If so, the host has now seen that. */
  boolean poll(Queue queue, int[] clock) {
    boolean done = queue.finished >= clock[queue.index];
    if (done) {
      merge(seen, clock);
    }
    return done;
  }

  /** Runs what a wait of the host needs, and nothing else. */
  void await(Queue queue, int[] clock) {
    if (!lost) {
      runThrough(queue, clock[queue.index]);
      merge(seen, clock);
    }
  }

  private void runThrough(Queue queue, int point) {
    while (queue.finished < point) {
      Work work = queue.waiting.remove();
      if (work.action == null) {
        runThrough(work.awaited, work.point);
      } else if (!queue.hasFailed()) {
        work.action.run();
      }
      queue.finished++;
    }
  }

  private void merge(int[] into, int[] from) {
    for (int i = 0; i < Math.min(queues.size(), from.length); i++) {
      into[i] = Math.max(into[i], from[i]);
    }
  }

  void addPinned(MemorySegment segment) {
    pinned.put(segment.address(), new Uses("pinned memory", segment.byteSize()));
  }

  void removePinned(MemorySegment segment) {
    pinned.remove(segment.address()).use(null, Rows.of(0, segment.byteSize()), true, "Freeing");
  }

  /** Notes a use of host memory by a queue's next work or, with none, by the host right now. */
  void useHost(Queue queue, MemorySegment bytes, boolean writes, String user) {
    useHost(queue, bytes, Rows.of(0, bytes.byteSize()), writes, user);
  }

  synchronized void useHost(
      Queue queue, MemorySegment bytes, Rows rows, boolean writes, String user) {
    Objects.checkFromToIndex(rows.start(), rows.end(), bytes.byteSize());
    Map.Entry<Long, Uses> slab = bytes.isNative() ? pinned.floorEntry(bytes.address()) : null;
    if (slab != null && bytes.address() < slab.getKey() + slab.getValue().byteSize) {
      slab.getValue().use(queue, rows.shifted(bytes.address() - slab.getKey()), writes, user);
    } else if (queue != null && rows.rowBytes() > 0 && !allowsUnpinned) {
      verdict.fail(user + " uses host memory that is not pinned", null);
    }
  }

  private record Use(Rows rows, boolean writes, int queue, int point, String user) {}

  /** The work that may still be using one allocation. */
  final class Uses {
    private final List<Use> uses = new ArrayList<>();
    private final String what;
    private final long byteSize;

    Uses(String what, long byteSize) {
      this.what = what;
      this.byteSize = byteSize;
    }

    /** Notes a use by a queue's next work or, with none, by the host right now. */
    void use(Queue queue, Rows rows, boolean writes, String user) {
      if (rows.rowBytes() == 0 || lost) {
        return;
      }
      int kept = 0;
      for (int i = 0; i < uses.size(); i++) {
        Use use = uses.get(i);
        if (use.point <= seen[use.queue]) {
          continue;
        }
        boolean ordered = queue != null && use.point <= queue.clock[use.queue];
        if (!ordered && (writes || use.writes) && rows.overlaps(use.rows)) {
          verdict.fail(
              "%s's use of %s at %s is not ordered after %s".formatted(user, what, rows, use),
              null);
        }
        boolean superseded = ordered && (writes || !use.writes) && rows.covers(use.rows);
        if (!superseded) {
          uses.set(kept++, use);
        }
      }
      while (uses.size() > kept) {
        uses.removeLast();
      }
      if (queue != null) {
        uses.add(new Use(rows, writes, queue.index, queue.clock[queue.index] + 1, user));
      }
    }
  }
}
