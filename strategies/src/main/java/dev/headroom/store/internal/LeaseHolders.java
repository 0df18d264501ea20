package dev.headroom.store.internal;

import dev.headroom.telemetry.internal.Threads;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.stream.Collectors;

/** Words which threads have leases open. Under the lock. */
final class LeaseHolders {
  private static final int MOST_THREADS = 3;

  private LeaseHolders() {}

  /** A line for each of the few threads that hold most. */
  static List<String> describe(Collection<? extends Grant> leases) {
    return leases.stream()
        .filter(lease -> !lease.preparing)
        .collect(
            Collectors.groupingBy(
                lease -> lease.holder, LinkedHashMap::new, Collectors.<Grant>toList()))
        .values()
        .stream()
        .sorted(
            Comparator.comparingLong(
                (List<Grant> own) -> -own.stream().mapToLong(Grant::byteSize).sum()))
        .limit(MOST_THREADS)
        .map(LeaseHolders::ofOneThread)
        .toList();
  }

  private static String ofOneThread(List<Grant> own) {
    Grant largest = own.stream().max(Comparator.comparingLong(Grant::byteSize)).orElseThrow();
    Thread thread = largest.holder;
    return "thread '%s' %s %s"
        .formatted(
            Threads.nameOf(thread),
            thread.isAlive() ? "holds" : "has ended without closing",
            own.size() == 1 ? largest : own.size() + " leases, such as " + largest);
  }
}
