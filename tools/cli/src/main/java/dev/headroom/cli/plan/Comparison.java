package dev.headroom.cli.plan;

import dev.headroom.api.ByteSize;
import dev.headroom.api.OutOfBudgetException;
import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.checkpoint.Schedule;
import dev.headroom.cli.Output;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Every policy's schedule for one chain and budget. */
final class Comparison {
  /** Each point of the curve is a plan, so a longer chain gets fewer. */
  private static final int CURVE_POINTS_TIMES_STAGES = 1600;

  record Entry(String policy, Schedule schedule) {}

  private final Chain chain;
  private final long budgetBytes;
  private final List<Entry> entries;

  Comparison(Chain chain, long budgetBytes) {
    this.chain = chain;
    this.budgetBytes = budgetBytes;
    entries =
        CheckpointPolicy.all().stream()
            .map(policy -> policy.name().equals("every") ? bestInterval(policy) : policy)
            .map(policy -> new Entry(policy.name(), policy.schedule(chain, budgetBytes)))
            .sorted(
                Comparator.comparingLong((Entry entry) -> entry.schedule().peakBytes()).reversed())
            .toList();
  }

  /** The cheapest that fits, or else the smallest: what trial and error would arrive at. */
  private CheckpointPolicy bestInterval(CheckpointPolicy every) {
    record Trial(CheckpointPolicy policy, long excess, double cost) {}
    return IntStream.rangeClosed(1, chain.length())
        .mapToObj(interval -> every.withArgument(Integer.toString(interval)))
        .map(
            policy -> {
              Schedule schedule = policy.schedule(chain, budgetBytes);
              return new Trial(
                  policy, Math.max(0, schedule.peakBytes() - budgetBytes), schedule.forwardCost());
            })
        .min(Comparator.comparingLong(Trial::excess).thenComparingDouble(Trial::cost))
        .orElseThrow()
        .policy();
  }

  List<Entry> entries() {
    return entries;
  }

  boolean fits(Entry entry) {
    return entry.schedule().peakBytes() <= budgetBytes;
  }

  /** The policy that assumes nothing about the link, or failing that, any that fits. */
  Entry choice() {
    return Stream.of("optimal", "auto", "")
        .flatMap(
            name -> entries.stream().filter(entry -> name.isEmpty() || entry.policy().equals(name)))
        .filter(this::fits)
        .findFirst()
        .orElseThrow(this::nothingFits);
  }

  private OutOfBudgetException nothingFits() {
    long least = entries.getLast().schedule().peakBytes();
    long onDevice = CheckpointPolicy.named("optimal").schedule(chain, 0).peakBytes();
    return OutOfBudgetException.builder(OutOfBudgetException.Limit.DEVICE, least, budgetBytes)
        .sufficientBytes(least)
        .build(
            "No schedule fits in %s; the least that would do is %s (%d bytes)%s"
                .formatted(
                    new ByteSize(budgetBytes),
                    new ByteSize(least).roundedUp(),
                    least,
                    onDevice == least
                        ? ""
                        : ", or %s without offloading"
                            .formatted(new ByteSize(onDevice).roundedUp())));
  }

  void print(Output output, long keepingAllBytes) {
    Chart chart = new Chart(Math.max(keepingAllBytes, entries.getFirst().schedule().peakBytes()));
    chart.markBudget(budgetBytes);
    CheckpointPolicy optimal = CheckpointPolicy.named("optimal");
    int points = Math.min(Chart.COLUMNS, CURVE_POINTS_TIMES_STAGES / chain.length());
    for (int point = 1; point <= points; point++) {
      chart.mark(optimal.schedule(chain, keepingAllBytes / (points + 1) * point), '.');
    }
    output.line(
        "   %-12s %11s %11s %11s %11s", "policy", "peak", "extra work", "recomputed", "offloaded");
    char letter = 'a';
    for (Entry entry : entries) {
      Schedule schedule = entry.schedule();
      chart.mark(schedule, letter);
      output.line(
          "%c  %-12s %11s %10.0f%% %11d %11s%s",
          letter++,
          entry.policy(),
          new ByteSize(schedule.peakBytes()),
          100 * schedule.extraWork(),
          schedule.recomputedStages(),
          schedule.offloadedBytes() == 0 ? "-" : new ByteSize(schedule.offloadedBytes()),
          fits(entry) ? "" : "  over the budget");
    }
    output.line("");
    chart.lines().forEach(line -> output.line("%s", line));
    output.line("");
    output.line(
        "The dots are 'optimal' at other budgets%s.",
        budgetBytes <= keepingAllBytes ? ", and the line is yours" : "");
  }
}
