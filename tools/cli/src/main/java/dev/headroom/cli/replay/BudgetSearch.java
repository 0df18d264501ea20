package dev.headroom.cli.replay;

import dev.headroom.cli.replay.Replay.Outcome;
import java.util.function.LongFunction;
import java.util.function.Predicate;

/**
 * Looks for the smallest budget that completes. The pool behaves differently in every budget, so a
 * larger one can fail where a smaller one did not. The search therefore climbs from below in small
 * steps before it narrows down, and answers only with a run that it has seen complete.
 */
public final class BudgetSearch {
  /** The first step, and the precision, as a part of the live bytes. */
  private static final int PARTS = 1000;

  /** Each step is this part of the way climbed so far. */
  private static final int CLIMB_DIVISOR = 3;

  private static final long MIB = 1 << 20;
  private static final long KIB = 1 << 10;

  private BudgetSearch() {}

  /** Budgets are multiples of a unit, so that people can type the very one that completed. */
  private static long unitFor(long bytes) {
    return bytes >= PARTS * MIB ? MIB : bytes >= PARTS * KIB / 2 ? KIB : 1;
  }

  /** A size with no rounding, in the largest unit that allows it. */
  static String exactly(long bytes) {
    if (bytes == 0 || bytes % KIB != 0) {
      return bytes + " B";
    }
    return bytes % MIB == 0 ? bytes / MIB + " MiB" : bytes / KIB + " KiB";
  }

  static Outcome smallest(long leastBytes, LongFunction<Outcome> run) {
    return smallest(leastBytes, run, Outcome::completed);
  }

  /** Searches upwards from a size below which nothing can complete. */
  public static <T> T smallest(long leastBytes, LongFunction<T> run, Predicate<T> completed) {
    long unit = unitFor(leastBytes);
    long least = Math.ceilDiv(leastBytes, unit);
    long precision = Math.max(1, least / PARTS);
    long failed = least;
    long units = least;
    T best = run.apply(units * unit);
    while (!completed.test(best)) {
      failed = units;
      units = Math.addExact(units, Math.max(precision, (units - least) / CLIMB_DIVISOR));
      best = run.apply(Math.multiplyExact(units, unit));
    }
    while (units - failed > precision) {
      long middle = (failed + units) / 2;
      T outcome = run.apply(middle * unit);
      if (completed.test(outcome)) {
        best = outcome;
        units = middle;
      } else {
        failed = middle;
      }
    }
    return best;
  }
}
