package dev.headroom.benchmarks.measure;

import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One result, with its goal and the values that it was made of. Its components are its JSON keys.
 *
 * @param met null if there is no goal, or if the run says nothing of it
 */
public record Figure(
    String name,
    double value,
    Unit unit,
    @Nullable Double atLeast,
    @Nullable Double atMost,
    @Nullable Boolean met,
    List<Quantity> beside) {

  public record Quantity(String name, double value, Unit unit) {}

  public static Figure of(String name, double value, Unit unit) {
    return new Figure(name, value, unit, null, null, null, List.of());
  }

  public static Figure ratio(String name, double value) {
    return of(name, value, Unit.RATIO);
  }

  public Figure atLeast(double goal) {
    return new Figure(name, value, unit, goal, null, value >= goal, beside);
  }

  public Figure atMost(double goal) {
    return new Figure(name, value, unit, null, goal, value <= goal, beside);
  }

  public Figure beside(String label, double amount, Unit kind) {
    List<Quantity> more =
        Stream.concat(beside.stream(), Stream.of(new Quantity(label, amount, kind))).toList();
    return new Figure(name, value, unit, atLeast, atMost, met, more);
  }

  Figure unjudged() {
    return new Figure(name, value, unit, atLeast, atMost, null, beside);
  }

  public boolean misses() {
    return Boolean.FALSE.equals(met);
  }

  /** The name, the value, and the goal if there is one. */
  public String headline() {
    String goal =
        atLeast != null
            ? "at least " + unit.format(atLeast)
            : atMost != null ? "at most " + unit.format(atMost) : null;
    String verdict = met == null ? "not judged" : met ? "met" : "MISS";
    return "%-62s %10s".formatted(name, unit.format(value))
        + (goal == null ? "" : "   goal: %s, %s".formatted(goal, verdict));
  }

  public String details() {
    return beside.stream()
        .map(each -> each.name() + " " + each.unit().format(each.value()))
        .collect(Collectors.joining("; "));
  }
}
