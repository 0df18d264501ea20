package dev.headroom.store.internal;

import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.OutOfBudgetException.Step;
import dev.headroom.telemetry.internal.DeferredLog;
import dev.headroom.telemetry.internal.Efforts;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.locks.Condition;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Decides when a lease or copy may go ahead. A lease claims all its tensors at once, and if it then
 * finds the memory taken, gives them all up before it waits. Called under the lock.
 */
final class Admission {
  private static final System.Logger LOG = DeferredLog.of(Admission.class);

  /** Freeing a buffer tells no one, to stay fast, so a wait for memory looks again this often. */
  private static final long MEMORY_POLL_NANOS = 20_000_000;

  /** How long the last of a long line may miss room that its leader could not use. */
  private static final long LONGEST_POLL_NANOS = 5_000_000_000L;

  private final Monitor monitor;
  private final Storages storages;
  private final TierCounters stalls;
  private final Efforts efforts;
  private final List<Grant> open = new ArrayList<>();

  /** The requests that are waiting for memory. */
  private final Set<Object> starved = new HashSet<>();

  /** Threads that were told to retry, and the requests in whose favour that was. */
  private final Map<Thread, Set<Object>> yielded = new WeakHashMap<>();

  private boolean hasYielded;

  /** Why nothing is admitted any more, once a {@link Departure} has begun. */
  private volatile @Nullable String refusal;

  Admission(Tiers tiers) {
    monitor = tiers.monitor;
    storages = tiers.storages;
    stalls = tiers.device.counters;
    efforts = tiers.recorder.efforts;
  }

  /** Returns false if other leases were still in the way when the time was up. */
  boolean admit(Grant grant, long timeoutNanos) {
    if (!hasYielded && grant instanceof DeviceGrant lease && lease.handOverIfResident()) {
      list(grant);
      lease.lookAhead(false);
      return true;
    }
    Patience patience = new Patience(monitor, timeoutNanos);
    hasYielded = !yielded.isEmpty();
    if (hasYielded && !awaitProgressOfOthers(patience)) {
      return false;
    }
    Efforts.Tally before = efforts.soFar();
    try {
      while (awaitNoConflict(grant.claims, patience)) {
        if (attempt(grant, patience.place)) {
          return true;
        }
        Set<Thread> holders = holders(grant::competesWith);
        if (!canWaitForMemory(holders, grant.byteSize(), grant::shortage)) {
          throw grant.shortage();
        }
        starved.add(patience);
        patience.warnIfStuck(open, grant::competesWith);
        if (!await(new Monitor.Wait(holders, false), Lines.Room.of(grant), patience)) {
          break;
        }
      }
      return false;
    } catch (OutOfBudgetException e) {
      throw efforts.refusal(e, before);
    } finally {
      stopWaiting(patience);
    }
  }

  /** Claims a range for a copy, once no lease conflicts. */
  void admit(Claim claim) {
    requireNoRefusal();
    Patience patience = new Patience(monitor, Long.MAX_VALUE);
    try {
      awaitNoConflict(new Claim[] {claim}, patience);
    } finally {
      patience.place.leave();
    }
    claim.entry().add(claim);
  }

  /** Waits for another thread's device lease to close, for a buffer. False if there is none. */
  boolean awaitDeviceMemory(
      Patience request, long byteSize, Supplier<OutOfBudgetException> shortage) {
    Set<Thread> holders = holders(DeviceGrant.class::isInstance);
    if (!canWaitForMemory(holders, byteSize, shortage)) {
      return false;
    }
    starved.add(request);
    request.warnIfStuck(open, DeviceGrant.class::isInstance);
    Lines.Room room = new Lines.Room(DeviceGrant.class, Long.highestOneBit(byteSize), null);
    return await(new Monitor.Wait(holders, false), room, request);
  }

  void stopWaiting(Patience request) {
    request.place.leave();
    if (!starved.isEmpty() && starved.remove(request)) {
      monitor.signal();
    }
  }

  void release(Grant grant) {
    withdraw(grant);
    monitor.signal();
  }

  /** Refuses to go on while a lease is open on a tensor that the test picks. */
  void requireNoLease(Predicate<Entry> affected, String action) {
    Optional<String> lease = describeLease(affected);
    if (lease.isPresent()) {
      throw new IllegalStateException(
          "Cannot %s: %s; close it first".formatted(action, lease.get()));
    }
  }

  /** Names a lease that is open on a tensor that the test picks. */
  Optional<String> describeLease(Predicate<Entry> affected) {
    for (Grant grant : open) {
      for (Claim claim : grant.claims) {
        if (affected.test(claim.entry())) {
          return Optional.of(
              "thread '%s' has a lease open on the %s"
                  .formatted(grant.holder.getName(), claim.tensor));
        }
      }
    }
    return Optional.empty();
  }

  List<String> describeHolders(Predicate<Grant> included) {
    return LeaseHolders.describe(open.stream().filter(included).toList());
  }

  /** Waits for the leases on closed tensors that the test picks, and closes those that are late. */
  void endLeases(Predicate<Entry> affected, long graceNanos) {
    long start = System.nanoTime();
    while (describeLease(affected).isPresent()) {
      if (System.nanoTime() - start >= graceNanos) {
        List.copyOf(open).stream()
            .filter(grant -> !grant.preparing)
            .filter(grant -> Arrays.stream(grant.claims).map(Claim::entry).anyMatch(affected))
            .forEach(Admission::closeFor);
      }
      monitor.unlocked(Monitor::pause);
    }
  }

  private static void closeFor(Grant grant) {
    LOG.log(
        System.Logger.Level.WARNING,
        "Closing {0}, which thread ''{1}'' left open",
        grant.toString(),
        grant.holder.getName());
    try {
      grant.close();
    } catch (RuntimeException e) {
      // Its stream is closed or has failed. The lease has ended all the same.
      LOG.log(System.Logger.Level.DEBUG, "The lease's last use could not be recorded", e);
    }
  }

  /** Refuses all new requests and those that wait, with a message; null admits them again. */
  void refuse(@Nullable String message) {
    refusal = message;
    monitor.signal();
  }

  boolean isRefusing() {
    return refusal != null;
  }

  /** Needs no lock. */
  void requireNoRefusal() {
    String message = refusal;
    if (message != null) {
      throw new BackendUnavailableException(message);
    }
  }

  private void register(Grant grant) {
    for (Claim claim : grant.claims) {
      claim.entry().add(claim);
    }
    list(grant);
  }

  private void list(Grant grant) {
    grant.position = open.size();
    open.add(grant);
  }

  private boolean attempt(Grant grant, Lines.Place place) {
    register(grant);
    long waitsBefore = monitor.waitCount();
    boolean granted = false;
    grant.preparing = true;
    try {
      granted = grant.prepare(place);
      return granted;
    } finally {
      grant.preparing = false;
      if (!granted) {
        withdraw(grant);
        // If no one saw the claims, waking others would only have two waiters wake each other.
        if (monitor.waitCount() != waitsBefore) {
          monitor.signal();
        }
      }
    }
  }

  private void withdraw(Grant grant) {
    grant.letGo();
    Grant last = open.removeLast();
    if (last != grant) {
      last.position = grant.position;
      open.set(grant.position, last);
    }
    for (Claim claim : grant.claims) {
      storages.release(claim);
    }
  }

  private boolean awaitNoConflict(Claim[] claims, Patience patience) {
    for (boolean hasWaited = false; ; hasWaited = true) {
      Claim blocked = firstBlocked(claims);
      if (blocked == null) {
        if (hasWaited) {
          // Its own loads may take long, and need not hold up the other readers.
          patience.place.leave();
        }
        return true;
      }
      // A conflicting claim that is in no lease is a copy's, which ends without anyone's help.
      Set<Thread> holders = new HashSet<>();
      for (Grant other : open) {
        for (Claim claim : claims) {
          if (claim.entry().hasConflictWith(claim)
              && Arrays.stream(other.claims).anyMatch(claim::conflictsWith)) {
            holders.add(other.holder);
            blocked = claim;
          }
        }
      }
      Monitor.Wait wait = new Monitor.Wait(holders, true);
      if (patience.nanos > 0 && monitor.wouldDeadlock(wait)) {
        throw new IllegalStateException(
            holders.contains(Thread.currentThread())
                ? "This thread would wait for its own lease on the %s; close that first"
                    .formatted(blocked.tensor)
                : "The %s is leased by a thread that waits for this one; ask for all tensors in one lease"
                    .formatted(blocked.tensor));
      }
      patience.warnIfStuck(
          open,
          other ->
              Arrays.stream(claims)
                  .anyMatch(claim -> Arrays.stream(other.claims).anyMatch(claim::conflictsWith)));
      Lines.Bytes want = new Lines.Bytes(Request.Part.of(blocked.tensor), blocked.isExclusive());
      if (!await(wait, want, patience)) {
        return false;
      }
    }
  }

  private static @Nullable Claim firstBlocked(Claim[] claims) {
    Claim blocked = null;
    for (Claim claim : claims) {
      claim.tensor.requireOpen();
      blocked = blocked == null && claim.entry().hasConflictWith(claim) ? claim : blocked;
    }
    return blocked;
  }

  /** False if no other thread holds any. Throws if those that do are waiting for this one. */
  private boolean canWaitForMemory(
      Set<Thread> holders, long byteSize, Supplier<OutOfBudgetException> shortage) {
    if (holders.isEmpty()) {
      return false;
    }
    if (!monitor.wouldDeadlock(new Monitor.Wait(holders, false))) {
      return true;
    }
    hasYielded = true;
    yielded.put(Thread.currentThread(), new HashSet<>(starved));
    OutOfBudgetException plain = shortage.get();
    throw plain
        .restate(byteSize)
        .retriable(true)
        .remedy("Close this thread's leases and try again, or raise the budget")
        .build(
            "%s more do not fit in %s while other threads hold leases and wait for memory too"
                .formatted(new ByteSize(byteSize), new ByteSize(plain.budgetBytes())));
  }

  /** Holds back a retry until those it made way for have been served, lest it take their turn. */
  private boolean awaitProgressOfOthers(Patience patience) {
    Thread self = Thread.currentThread();
    Set<Object> favoured = yielded.get(self);
    if (favoured == null || hasLease()) {
      return true;
    }
    while (!Collections.disjoint(favoured, starved)) {
      if (!await(new Monitor.Wait(Set.of(), true), null, patience)) {
        return false;
      }
    }
    yielded.remove(self);
    return true;
  }

  private boolean hasLease() {
    return open.stream().anyMatch(grant -> grant.holder.equals(Thread.currentThread()));
  }

  private Set<Thread> holders(Predicate<Grant> competing) {
    Set<Thread> holders = new HashSet<>();
    open.stream().filter(competing).forEach(grant -> holders.add(grant.holder));
    holders.remove(Thread.currentThread());
    return holders;
  }

  private boolean await(Monitor.Wait wait, @Nullable Object want, Patience patience) {
    if (patience.nanos <= 0) {
      return false;
    }
    requireNoRefusal();
    long start = System.nanoTime();
    if (!wait.needsAll()) {
      efforts.tried(Step.WAITING, 0);
    }
    long poll = wait.needsAll() ? Patience.ORPHAN_WAIT_NANOS : MEMORY_POLL_NANOS;
    Lines.Place place = patience.place;
    Condition turn =
        want != null && (place.isInLine() || (monitor.isCrowded() && !hasLease()))
            ? place.join(want)
            : null;
    if (turn == null) {
      monitor.awaitLeases(wait, Math.min(patience.nanos, poll), stalls);
    } else {
      // So that a whole line looks no more often than one request would, but for a long one.
      monitor.await(
          turn,
          Math.min(patience.nanos, Math.min(poll * place.lineLength(), LONGEST_POLL_NANOS)),
          stalls);
    }
    long waited = System.nanoTime() - start;
    patience.nanos -= waited;
    patience.waitedNanos += waited;
    requireNoRefusal();
    return true;
  }
}
