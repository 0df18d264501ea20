package dev.headroom.store.admit;

import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.Tier;
import dev.headroom.store.move.Journal;
import dev.headroom.store.table.Entry;
import dev.headroom.store.table.Owner;
import dev.headroom.store.table.Table;
import dev.headroom.telemetry.internal.DeferredLog;
import dev.headroom.telemetry.internal.Threads;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The one loop in which requests wait. A ticket claims all its tensors at once, and if it then
 * finds the memory taken, gives them all up before it sleeps.
 *
 * <p>Tickets are served in order of arrival. One passes another only if it takes nothing that the
 * other needs, or if the other is waiting for a lease of its thread's. Each is woken alone, so
 * serving a crowd takes time in proportion to it.
 */
public final class Admission {
  private static final System.Logger LOG = DeferredLog.of(Admission.class);

  /** Freeing a buffer tells no one, to stay fast, so a wait for memory looks again this often. */
  private static final long MEMORY_POLL_NANOS = 20_000_000;

  /** A lease that was never closed would block others for ever, and nothing would say why. */
  private static final long LONG_WAIT_NANOS = 60_000_000_000L;

  /** The same, once the thread that acquired it has ended. Another may still close it. */
  private static final long ORPHAN_WAIT_NANOS = 1_000_000_000;

  private final Monitor monitor;
  private final Table table;
  private final Journal journal;
  private final OpenLeases open;
  private final Queues queues = new Queues();
  private final Map<Object, Line> lines = new ConcurrentHashMap<>();
  private final Set<Ticket> waiting = new HashSet<>();
  private final Map<Thread, Ticket> sleepingHolders = new HashMap<>();
  private long tickets;
  private boolean isClosed;

  /** How many leases and copies have ended while someone waited. */
  private long releases;

  /** Why nothing is admitted any more, once the store's scopes are moving. */
  private volatile @Nullable String refusal;

  Admission(Monitor monitor, Table table, Journal journal, OpenLeases open) {
    this.monitor = monitor;
    this.table = table;
    this.journal = journal;
    this.open = open;
  }

  boolean isAnyoneWaiting() {
    return !waiting.isEmpty();
  }

  /** Whether anyone waits for device memory. Needs no lock. */
  boolean isDeviceAwaited() {
    return lines.containsKey(Tier.DEVICE);
  }

  /** Lists a lease that was served with no one waiting. */
  void admitted(Grant lease) {
    lease.servedAt = ++tickets;
    open.add(lease);
  }

  /** Gives a ticket its place in the order, before a thread starts to wait for it. */
  void arrive(Ticket ticket) {
    ticket.number = ++tickets;
    enqueue(ticket);
    if (ticket.tier() != null && Arrays.stream(ticket.claims).noneMatch(Claim::isBlocked)) {
      join(ticket, ticket.tier());
    }
  }

  void cancel(Ticket ticket) {
    Waiter waiter = Objects.requireNonNull(ticket.waiter);
    waiter.isCancelled = true;
    monitor.signal();
    waiter.wake();
  }

  /** Serves a ticket. False if other leases were still in the way when the time was up. */
  boolean admit(Ticket ticket, long timeoutNanos) {
    ticket.number = ticket.number != 0 ? ticket.number : ++tickets;
    boolean isServed = false;
    boolean hasLookedAgain = false;
    try {
      while (true) {
        Waiter.Obstacle obstacle = obstacle(ticket);
        if (obstacle == null && attempt(ticket)) {
          ticket.servedAt = ++tickets;
          isServed = true;
          return true;
        }
        if (obstacle == null) {
          obstacle = Waiter.Obstacle.MEMORY;
          // A buffer of someone who has passed it may be gone again by its turn.
          boolean isInLine = ticket.waiter != null && ticket.waiter.line != null;
          if (!(isInLine || ticket.couldEverFit()) || !open.othersHoldMemory(ticket)) {
            OutOfBudgetException shortage = ticket.shortage();
            if (hasLookedAgain || !dev.headroom.pool.internal.Shortages.isOutdated(shortage)) {
              throw shortage;
            }
            hasLookedAgain = true;
            continue;
          }
          Owner owner = ticket.overdrawn();
          join(ticket, owner != null ? owner : Objects.requireNonNull(ticket.tier()))
              .noteFailure(releases);
        }
        if (!sleep(ticket, obstacle, timeoutNanos)) {
          return false;
        }
      }
    } finally {
      stopWaiting(ticket);
      if (!isServed && ticket.waiter != null) {
        settlePassing(ticket.waiter);
        queues.wakeBehind(ticket, false, releases);
      }
    }
  }

  /** Whether a ticket that has found no place should push everything out before it waits. */
  boolean isLastResort(Ticket ticket) {
    Waiter waiter = ticket.waiter;
    return (waiter != null && waiter.waitedNanos >= MEMORY_POLL_NANOS)
        || !open.othersHoldMemory(ticket)
        || open.stream().anyMatch(lease -> lease != ticket && lease.holder == ticket.holder);
  }

  /** Ends a ticket's place in the order, since its memory is certain. */
  void stopWaiting(Ticket ticket) {
    Waiter waiter = ticket.waiter;
    if (waiter != null) {
      leaveLine(ticket, waiter);
      if (waiter.isQueued) {
        waiter.isQueued = false;
        queues.remove(ticket);
        waiting.remove(ticket);
      }
      if (waiting.isEmpty()) {
        open.rest();
      }
    }
  }

  /** Ends a lease or a copy. */
  void release(Ticket ticket) {
    withdraw(ticket);
    if (ticket.waiter != null) {
      settlePassing(ticket.waiter);
    }
    if (!waiting.isEmpty()) {
      releases++;
      wakeBehind(ticket, true);
    }
  }

  /** Has those who wait for a tensor look again, as it is closed. */
  public void noteClosed(Entry entry) {
    if (!waiting.isEmpty()) {
      queues.wakeAll(entry);
    }
  }

  /** Fails all who wait, and all who come. */
  public void close() {
    isClosed = true;
    waiting.forEach(ticket -> Objects.requireNonNull(ticket.waiter).wake());
  }

  /** Refuses all new requests and those that wait, with a message; null admits them again. */
  public void refuse(@Nullable String message) {
    refusal = message;
    waiting.forEach(ticket -> Objects.requireNonNull(ticket.waiter).wake());
  }

  /** Needs no lock. */
  public boolean isRefusing() {
    return refusal != null;
  }

  /** Needs no lock. */
  public void requireNoRefusal() {
    String message = refusal;
    if (message != null) {
      throw new BackendUnavailableException(message);
    }
  }

  private Waiter.@Nullable Obstacle obstacle(Ticket ticket) {
    ticket.requireWanted();
    if (isClosed) {
      throw new IllegalStateException("The runtime is closed");
    }
    boolean isBlocked = false;
    for (Claim claim : ticket.claims) {
      claim.requireOpen();
      isBlocked |= claim.isBlocked();
    }
    if (isBlocked || (!waiting.isEmpty() && isBehindAClaim(ticket))) {
      leaveLine(ticket, enqueue(ticket));
      return isBlocked ? Waiter.Obstacle.CONFLICT : Waiter.Obstacle.TURN;
    }
    return lines.isEmpty() || mayGoOn(ticket) ? null : Waiter.Obstacle.TURN;
  }

  private boolean isBehindAClaim(Ticket ticket) {
    Queues.Ahead ahead = queues.ahead(ticket, tickets);
    if (ahead == null) {
      return false;
    }
    Set<Grant> held = open.heldBeside(ticket);
    boolean waitsForMemory = Objects.requireNonNull(ahead.ticket().waiter).line != null;
    return held.isEmpty() || !(waitsForMemory || held.stream().anyMatch(queues::waitFor));
  }

  /** Whether a ticket may take memory while others wait for some. If not, it joins their line. */
  private boolean mayGoOn(Ticket ticket) {
    Tier tier = ticket.tier();
    if (tier == null) {
      return true;
    }
    Set<Line> ahead = new LinkedHashSet<>();
    Stream.concat(
            tier == Tier.DEVICE
                ? Arrays.stream(ticket.claims).map(claim -> claim.root.owner())
                : Stream.empty(),
            Stream.of(tier))
        .map(lines::get)
        .filter(line -> line != null && !line.hasNoneBefore(ticket))
        .forEach(ahead::add);
    if (ahead.isEmpty() || ticket.weight() == 0 || !ticket.couldEverFit()) {
      return true;
    }
    Waiter waiter = weighed(ticket);
    for (Line line : ahead) {
      long capacity =
          line.key instanceof Owner owner
              ? owner.deviceLimit() - owner.keptBytes()
              : ticket.capacity();
      if (!line.hasRoomBeside(waiter, capacity)
          && !(waiter.heldWeight > 0
              && (line.needsWhatWaitersHold(waiter, capacity) || areAllHoldersAsleep(ticket)))
          && line.gate.nanosShut(tickets) > 0) {
        join(ticket, line.key);
        return false;
      }
    }
    settlePassing(waiter);
    for (Line line : ahead) {
      waiter.passed.add(line);
      line.countPassed(waiter.weight);
    }
    return true;
  }

  private boolean areAllHoldersAsleep(Ticket ticket) {
    return open.stream()
        .allMatch(
            lease ->
                lease.tier() != ticket.tier()
                    || lease.holder == ticket.holder
                    || sleepingHolders.containsKey(lease.holder));
  }

  private static void settlePassing(Waiter waiter) {
    waiter.passed.forEach(line -> line.countPassed(-waiter.weight));
    waiter.passed.clear();
  }

  private boolean attempt(Ticket ticket) {
    for (Claim claim : ticket.claims) {
      claim.hold(table.tiles());
    }
    if (ticket instanceof Grant lease) {
      open.add(lease);
    }
    long unlocks = monitor.unlocks();
    boolean isServed = false;
    ticket.isPreparing = true;
    try {
      isServed = ticket.attempt();
      return isServed;
    } finally {
      ticket.isPreparing = false;
      if (!isServed) {
        withdraw(ticket);
        // If no one saw what it held, waking others would only have two waiters wake each other.
        if (monitor.unlocks() != unlocks && ticket instanceof Grant) {
          wakeBehind(ticket, false);
        }
      }
    }
  }

  private void withdraw(Ticket ticket) {
    ticket.abandon();
    ticket.endAttempt();
    if (ticket instanceof Grant lease) {
      open.remove(lease);
    }
    for (Claim claim : ticket.claims) {
      claim.letGo();
      table.settle(claim.root);
    }
  }

  private void wakeBehind(Ticket gone, boolean wasOpen) {
    queues.wakeBehind(gone, wasOpen, releases);
    if (gone.tier() != null) {
      for (Line line : lines.values()) {
        if (wasOpen) {
          line.gate.noteClosed(gone);
        }
        line.wake(releases);
      }
    }
    sleepingHolders
        .values()
        .forEach(ticket -> Objects.requireNonNull(ticket.waiter).wakeIfHopeful(releases));
  }

  private Waiter waiterOf(Ticket ticket) {
    ticket.waiter = ticket.waiter != null ? ticket.waiter : new Waiter(monitor.newTurn());
    return ticket.waiter;
  }

  private Waiter weighed(Ticket ticket) {
    Waiter waiter = waiterOf(ticket);
    if (waiter.line == null && waiter.passed.isEmpty()) {
      waiter.weight = Math.min(ticket.weight(), ticket.capacity());
      waiter.heldWeight =
          open.heldBeside(ticket).stream()
              .filter(lease -> lease.tier() == ticket.tier())
              .mapToLong(lease -> Math.max(1, lease.byteSize()))
              .sum();
    }
    return waiter;
  }

  private Waiter enqueue(Ticket ticket) {
    Waiter waiter = waiterOf(ticket);
    if (!waiter.isQueued) {
      waiter.isQueued = true;
      queues.add(ticket);
      waiting.add(ticket);
    }
    return waiter;
  }

  private Waiter join(Ticket ticket, Object key) {
    Waiter waiter = enqueue(ticket);
    settlePassing(waiter);
    if (waiter.line == null || !waiter.line.key.equals(key)) {
      leaveLine(ticket, waiter);
      Line line = lines.computeIfAbsent(key, Line::new);
      line.add(ticket, weighed(ticket));
      waiter.line = line;
    }
    return waiter;
  }

  private void leaveLine(Ticket ticket, Waiter waiter) {
    Line line = waiter.line;
    if (line != null) {
      waiter.line = null;
      line.remove(ticket, waiter);
      line.wake(releases);
      if (line.isEmpty()) {
        lines.remove(line.key);
      }
    }
  }

  /** False if the ticket's time is up. */
  private boolean sleep(Ticket ticket, Waiter.Obstacle obstacle, long timeoutNanos) {
    Waiter waiter = Objects.requireNonNull(ticket.waiter);
    long left = timeoutNanos - waiter.waitedNanos;
    if (left <= 0 && obstacle != Waiter.Obstacle.MEMORY) {
      return false;
    }
    Thread holder = open.heldBeside(ticket).isEmpty() ? null : ticket.holder;
    waiter.obstacle = obstacle;
    long start = System.nanoTime();
    try {
      if (holder != null) {
        sleepingHolders.put(holder, ticket);
        refuseDeadlock(ticket, obstacle);
      }
      if (left <= 0) {
        return false;
      }
      requireNoRefusal();
      warnIfStuck(ticket, waiter);
      if (obstacle != Waiter.Obstacle.CONFLICT) {
        journal.tried(OutOfBudgetException.Step.WAITING, 0);
      }
      try {
        monitor.await(
            waiter.turn, Math.min(left, nanosUntilNextLook(ticket, waiter, holder != null)));
      } finally {
        waiter.waitedNanos += System.nanoTime() - start;
        journal.stalled(Tier.DEVICE, start);
      }
    } finally {
      waiter.obstacle = null;
      sleepingHolders.remove(holder);
    }
    requireNoRefusal();
    return true;
  }

  private long nanosUntilNextLook(Ticket ticket, Waiter waiter, boolean holdsLeases) {
    if (waiter.obstacle == Waiter.Obstacle.MEMORY
        || (holdsLeases && waiter.obstacle == Waiter.Obstacle.TURN)) {
      return MEMORY_POLL_NANOS;
    }
    Queues.Ahead ahead = waiter.line == null ? queues.ahead(ticket, tickets) : null;
    Gate gate = waiter.line != null ? waiter.line.gate : ahead == null ? null : ahead.gate();
    return waiter.obstacle == Waiter.Obstacle.TURN
        ? (gate == null ? 0 : gate.nanosShut(tickets))
        : ORPHAN_WAIT_NANOS;
  }

  private void refuseDeadlock(Ticket ticket, Waiter.Obstacle obstacle) {
    if (new Deadlocks(open, sleepingHolders).canEnd(ticket)) {
      return;
    }
    if (obstacle == Waiter.Obstacle.MEMORY) {
      OutOfBudgetException plain = ticket.shortage();
      long bytes = ticket instanceof Grant lease ? lease.byteSize() : ticket.weight();
      throw plain
          .restate(bytes)
          .retriable(true)
          .remedy("Close this thread's leases and try again, or raise the budget")
          .build(
              "%s more do not fit in %s while other threads hold leases and wait for memory too"
                  .formatted(new ByteSize(bytes), new ByteSize(plain.budgetBytes())));
    }
    for (Grant own : open.heldBeside(ticket)) {
      Claim blocked = Deadlocks.conflict(ticket, own);
      if (blocked != null) {
        throw new IllegalStateException(
            "This thread would wait for its own lease on the %s; close that first"
                .formatted(blocked.view));
      }
    }
    throw new IllegalStateException(
        "The %s is leased by a thread that waits for this one; ask for all tensors in one lease"
            .formatted(
                Arrays.stream(ticket.claims)
                    .filter(Claim::isBlocked)
                    .findFirst()
                    .orElseThrow()
                    .view));
  }

  private void warnIfStuck(Ticket ticket, Waiter waiter) {
    if (waiter.hasWarned
        || waiter.waitedNanos < ORPHAN_WAIT_NANOS
        || waiter.obstacle == Waiter.Obstacle.TURN) {
      return;
    }
    Predicate<Grant> inTheWay =
        waiter.obstacle == Waiter.Obstacle.CONFLICT
            ? lease -> Deadlocks.conflict(ticket, lease) != null
            : lease -> lease.tier() == ticket.tier();
    if (open.stream()
        .filter(
            lease ->
                !lease.isPreparing
                    && (waiter.waitedNanos >= LONG_WAIT_NANOS || !lease.asker.isAlive()))
        .anyMatch(inTheWay)) {
      waiter.hasWarned = true;
      LOG.log(
          System.Logger.Level.WARNING,
          "Thread '%s' has waited %d s for leases to be closed: %s"
              .formatted(
                  Threads.nameOf(Thread.currentThread()),
                  TimeUnit.NANOSECONDS.toSeconds(waiter.waitedNanos),
                  String.join("; ", open.describeHolders(inTheWay))));
    }
  }
}
