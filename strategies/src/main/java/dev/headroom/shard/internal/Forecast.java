package dev.headroom.shard.internal;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.TreeSet;

/**
 * Guesses the coming leases from the last pass, or from a declared order. It depends on nothing but
 * the calls that it gets, so all ranks guess alike.
 *
 * @param <L> what identifies a lease
 */
final class Forecast<L> {
  /** Bounds the memory of a program that never ends a pass. */
  private static final int LONGEST_PASS = 1 << 18;

  private final Map<L, NavigableSet<Integer>> positions = new HashMap<>();
  private final List<L> seen = new ArrayList<>();
  private List<L> order = List.of();
  private int next;

  List<L> order() {
    return order;
  }

  void expect(List<L> leases) {
    order = List.copyOf(leases);
    next = 0;
    positions.clear();
    for (int i = 0; i < order.size(); i++) {
      positions.computeIfAbsent(order.get(i), _ -> new TreeSet<>()).add(i);
    }
  }

  /** Notes a lease, and returns those expected after it. An unknown one changes no expectation. */
  List<L> after(L lease) {
    if (seen.size() < LONGEST_PASS) {
      seen.add(lease);
    }
    NavigableSet<Integer> places = positions.get(lease);
    if (places != null) {
      Integer ahead = places.ceiling(next);
      next = (ahead != null ? ahead : places.last()) + 1;
    }
    return order.subList(next, order.size());
  }

  void endPass() {
    if (!seen.isEmpty() && !seen.equals(order)) {
      expect(seen);
    }
    seen.clear();
    next = 0;
  }
}
