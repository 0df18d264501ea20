package dev.headroom.benchmarks;

import dev.headroom.benchmarks.measure.Figure;
import dev.headroom.benchmarks.measure.Message.Kind;
import dev.headroom.cli.Output;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.stream.Collectors;

/** Counts of runs and of goals. Its components are its JSON keys. */
record Summary(long done, long skipped, long failed, long goalsMet, long goalsMissed) {
  static Summary of(List<Outcome> outcomes) {
    List<Figure> figures = outcomes.stream().flatMap(run -> run.figures().stream()).toList();
    return new Summary(
        ending(outcomes, Kind.DONE).size(),
        ending(outcomes, Kind.SKIPPED).size(),
        ending(outcomes, Kind.FAILED).size(),
        figures.stream().filter(figure -> Boolean.TRUE.equals(figure.met())).count(),
        figures.stream().filter(Figure::misses).count());
  }

  private static List<Outcome> ending(List<Outcome> outcomes, Kind status) {
    return outcomes.stream().filter(run -> run.status() == status).toList();
  }

  void print(List<Outcome> outcomes, Output output) {
    output.line(
        "%nSummary: %d done, %d skipped, %d failed; goals: %d met, %d missed",
        done, skipped, failed, goalsMet, goalsMissed);
    for (Outcome run : outcomes) {
      run.figures().stream()
          .filter(Figure::misses)
          .forEach(figure -> output.line("  %-16s %s", run.id, figure.headline()));
    }
    for (Outcome run : outcomes) {
      run.texts(Kind.UNMEASURED)
          .forEach(text -> output.line("  not measured in %s: %s", run.id, text));
    }
    ending(outcomes, Kind.FAILED)
        .forEach(run -> output.line("  FAILED %s: %s", run.id, run.reason()));
    ending(outcomes, Kind.SKIPPED).stream()
        .collect(
            Collectors.groupingBy(
                Outcome::reason,
                LinkedHashMap::new,
                Collectors.mapping(run -> run.id, Collectors.joining(", "))))
        .forEach((reason, ids) -> output.line("  skipped %s: %s", ids, reason));
  }

  /** A miss is a result, and not an error. */
  int exitStatus() {
    return failed > 0 ? 1 : done == 0 ? 2 : 0;
  }
}
