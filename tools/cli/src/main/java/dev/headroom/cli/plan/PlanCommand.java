package dev.headroom.cli.plan;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import dev.headroom.api.Budget;
import dev.headroom.api.ByteSize;
import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.checkpoint.Schedule;
import dev.headroom.checkpoint.Step;
import dev.headroom.cli.Choices;
import dev.headroom.cli.Output;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "plan",
    sortOptions = false,
    abbreviateSynopsis = true,
    description = "Plans which activations to keep, offload and recompute, within a budget.")
public final class PlanCommand implements Runnable {
  private static final int LINE_CHARS = 96;

  @Parameters(
      paramLabel = "CHAIN",
      description =
          "CSV with stage,name,forward_flops,output_bytes,saved_bytes, and perhaps scratch_bytes.")
  private Path file = Path.of("");

  @Option(
      names = "--budget",
      paramLabel = "SIZE",
      description =
          "For activations, such as 2GiB, or 50%% of what keeping all takes. Default: none.")
  private @Nullable Budget budget;

  @Option(
      names = "--policy",
      paramLabel = "NAME",
      completionCandidates = Choices.Checkpoints.class,
      description =
          "One of "
              + Choices.LISTED
              + ". Some take a setting, as in every:4. Default: compare all.")
  private @Nullable String policy;

  @Option(
      names = "--link-rate",
      paramLabel = "SIZE",
      description = "What auto assumes the link moves in a second, each way. Default: 55GB.")
  private ByteSize linkRate = ByteSize.parse("55GB");

  @Option(
      names = "--teraflops",
      paramLabel = "N",
      description = "How fast auto assumes the device computes. Default: 50.")
  private double teraflops = 50;

  @Mixin private final Output output = new Output();

  PlanCommand() {}

  @Override
  public void run() {
    if (!(teraflops >= 1e-6 && teraflops <= 1e9) || linkRate.bytes() == 0) {
      throw new IllegalArgumentException(
          "--teraflops and --link-rate must be above 0, such as 50 and 55GB");
    }
    CheckpointPolicy chosen = policy == null ? null : CheckpointPolicy.named(policy);
    double bytesPerFlop = linkRate.bytes() / (teraflops * 1e12);
    Chain chain = ChainReader.read(file).withLinkRates(bytesPerFlop, bytesPerFlop);
    long keepingAll = CheckpointPolicy.named("none").schedule(chain, 0).peakBytes();
    long bytes = budget == null ? Long.MAX_VALUE : budget.bytesOutOf(keepingAll);
    JsonObject result =
        chosen == null
            ? compare(chain, bytes, keepingAll)
            : planOne(chosen, chain, bytes, keepingAll);
    result.addProperty("budget_bytes", budget == null ? null : bytes);
    result.addProperty("stages", chain.length());
    output.result(result);
  }

  private JsonObject planOne(CheckpointPolicy chosen, Chain chain, long bytes, long keepingAll) {
    Schedule schedule = Schedule.plan(chosen, chain, new ByteSize(bytes));
    printHeading(chain, bytes, keepingAll);
    output.line("policy       %s", chosen.name());
    output.line("peak         %s", new ByteSize(schedule.peakBytes()));
    output.line(
        "extra work   %.1f%% of a forward pass, in %d recomputed stages",
        100 * schedule.extraWork(), schedule.recomputedStages());
    if (schedule.offloadedBytes() > 0) {
      output.line("offloaded    %s", new ByteSize(schedule.offloadedBytes()));
    }
    if (chosen.usesLinkRates()) {
      printAssumptions();
    }
    if (!output.isJson()) {
      printSteps(schedule.steps());
    }
    return withSteps(chosen.name(), schedule);
  }

  private JsonObject compare(Chain chain, long bytes, long keepingAll) {
    Comparison comparison = new Comparison(chain, bytes);
    Comparison.Entry choice = comparison.choice();
    printHeading(chain, bytes, keepingAll);
    comparison.print(output, keepingAll);
    printAssumptions();
    JsonArray policies = new JsonArray();
    for (Comparison.Entry entry : comparison.entries()) {
      JsonObject json = figures(entry.policy(), entry.schedule());
      json.addProperty("fits", comparison.fits(entry));
      policies.add(json);
    }
    JsonObject result = withSteps(choice.policy(), choice.schedule());
    result.add("policies", policies);
    return result;
  }

  private void printHeading(Chain chain, long bytes, long keepingAll) {
    output.line(
        "%d stages; keeping every activation takes %s%s%n",
        chain.length(),
        new ByteSize(keepingAll),
        budget == null ? "" : ", and the budget is " + new ByteSize(bytes));
  }

  private void printAssumptions() {
    output.line(
        "'auto' assumes %s teraflops and a link of %.3g GB a second; in a program it measures them.",
        plain(teraflops), linkRate.bytes() / 1e9);
  }

  /** Runs of one operation are joined, and drops left out, as they follow from the rest. */
  private void printSteps(List<Step> all) {
    List<Step> steps = all.stream().filter(step -> step.op() != Step.Op.DROP).toList();
    StringBuilder line = new StringBuilder();
    output.line("");
    for (int from = 0, to = 0; from < steps.size(); from = ++to) {
      Step first = steps.get(from);
      int direction = first.op() == Step.Op.BACKWARD ? -1 : 1;
      while (to + 1 < steps.size()
          && steps.get(to + 1).equals(new Step(first.op(), steps.get(to).stage() + direction))) {
        to++;
      }
      String run = first + (to == from ? "" : "-" + steps.get(to).stage());
      if (line.length() + run.length() > LINE_CHARS) {
        output.line("%s,", line);
        line.setLength(0);
      }
      line.append(line.isEmpty() ? "" : ", ").append(run);
    }
    output.line("%s", line);
  }

  private static JsonObject withSteps(String policy, Schedule schedule) {
    // A long schedule repeats a few thousand different steps millions of times.
    Map<Step, JsonObject> shared = new HashMap<>();
    JsonArray steps = new JsonArray();
    schedule.steps().forEach(step -> steps.add(shared.computeIfAbsent(step, PlanCommand::toJson)));
    JsonObject json = figures(policy, schedule);
    json.add("steps", steps);
    return json;
  }

  private static JsonObject figures(String policy, Schedule schedule) {
    JsonObject json = new JsonObject();
    json.addProperty("policy", policy);
    json.addProperty("peak_bytes", schedule.peakBytes());
    json.addProperty("forward_flops", plain(schedule.forwardCost()));
    json.addProperty("extra_work", schedule.extraWork());
    json.addProperty("recomputed_stages", schedule.recomputedStages());
    json.addProperty("offloaded_bytes", schedule.offloadedBytes());
    return json;
  }

  private static JsonObject toJson(Step step) {
    JsonObject json = new JsonObject();
    json.addProperty("op", step.op().toString());
    json.addProperty("stage", step.stage());
    return json;
  }

  /** A whole number without a fraction or an exponent. */
  private static Number plain(double value) {
    return value == (long) value ? (Number) (long) value : (Number) value;
  }
}
