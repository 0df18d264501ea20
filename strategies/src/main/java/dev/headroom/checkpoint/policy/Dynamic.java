package dev.headroom.checkpoint.policy;

import static dev.headroom.checkpoint.Step.Op.BACKWARD;
import static dev.headroom.checkpoint.Step.Op.FORWARD;
import static dev.headroom.checkpoint.Step.Op.RECORD;

import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.checkpoint.OnlinePolicy;
import dev.headroom.checkpoint.Schedule;
import dev.headroom.checkpoint.policy.Choices.Fate;
import org.jspecify.annotations.Nullable;

/**
 * The policy {@code dynamic}: goes through the pass keeping everything, and each time that pressure
 * would pass a threshold, gives up the earlier record that is cheapest to recompute for its size.
 */
public final class Dynamic implements OnlinePolicy {
  private static final double DEFAULT_THRESHOLD = 0.8;

  private final String name;
  private final double threshold;

  public Dynamic() {
    this("dynamic", DEFAULT_THRESHOLD);
  }

  private Dynamic(String name, double threshold) {
    this.name = name;
    this.threshold = threshold;
  }

  @Override
  public String name() {
    return name;
  }

  @Override
  public CheckpointPolicy withArgument(String argument) {
    double level = argument.matches("[01]?\\.?[0-9]+") ? Double.parseDouble(argument) : 0;
    if (level <= 0 || level > 1) {
      throw new IllegalArgumentException(
          "The policy 'dynamic' takes a threshold above 0 and up to 1, as in dynamic:0.7, not '%s'"
              .formatted(argument));
    }
    return new Dynamic("dynamic:" + argument, level);
  }

  @Override
  public boolean keeps(long operation, long bytesInUse, long budgetBytes) {
    return bytesInUse <= limit(budgetBytes);
  }

  /** Where the threshold cannot be kept, it stays as near to it as it can. */
  @Override
  public Schedule schedule(Chain chain, long budgetBytes) {
    Choices choices = within(chain, limit(budgetBytes));
    return (choices != null ? choices : leanest(chain)).schedule();
  }

  private long limit(long budgetBytes) {
    return (long) (threshold * budgetBytes);
  }

  private static Choices leanest(Chain chain) {
    Choices best = new Choices(chain);
    long refused = -1;
    for (long fits = best.schedule().peakBytes(); fits - refused > 1; ) {
      long limit = (refused + fits) / 2;
      Choices choices = within(chain, limit);
      if (choices == null) {
        refused = limit;
      } else {
        best = choices;
        fits = choices.schedule().peakBytes();
      }
    }
    return best;
  }

  private static @Nullable Choices within(Chain chain, long limit) {
    Choices choices = new Choices(chain);
    for (int over = walk(chain, choices, limit); over > 0; over = walk(chain, choices, limit)) {
      int cheapest = 0;
      for (int i = 1; i < over; i++) {
        if (choices.records[i] == Fate.KEEP
            && (cheapest == 0 || costPerByte(chain, i) < costPerByte(chain, cheapest))) {
          cheapest = i;
        }
      }
      if (cheapest == 0) {
        return null;
      }
      choices.records[cheapest] = Fate.DROP;
    }
    return choices;
  }

  /** With the stage's output, which can go too once the next record has. */
  private static double costPerByte(Chain chain, int stage) {
    return chain.cost(stage) / Math.max(1, chain.savedBytes(stage) + chain.outputBytes(stage));
  }

  /**
   * Returns the first stage that passes the limit, or 0. On the way it drops the outputs between
   * stages that are recomputed anyway, which costs nothing, wherever the longer segment still fits.
   */
  private static int walk(Chain chain, Choices choices, long limit) {
    int n = chain.length();
    long held = 0;
    // What recording the current segment again would add, and the most that it needs on the way.
    long segment = 0;
    long segmentPeak = 0;
    for (int i = 1; i <= n; i++) {
      long input = chain.outputBytes(i - 1);
      long output = chain.outputBytes(i);
      long saved = chain.savedBytes(i);
      long recording = saved + output + chain.scratchBytes(RECORD, i);
      long backward = saved + output + input + chain.scratchBytes(BACKWARD, i);
      if (choices.records[i] == Fate.KEEP) {
        choices.outputs[i - 1] = Fate.KEEP;
        if (held + Math.max(recording, backward) > limit) {
          return i;
        }
        held += saved + output;
        continue;
      }
      if (held + output + chain.scratchBytes(FORWARD, i) > limit) {
        return i;
      }
      boolean joins =
          choices.records[i - 1] == Fate.DROP
              && held
                      - input
                      + Math.max(
                          Math.max(segmentPeak, segment + recording) + output, segment + backward)
                  <= limit;
      choices.outputs[i - 1] = joins ? Fate.DROP : Fate.KEEP;
      if (joins) {
        held -= input;
      } else if (held + Math.max(recording + output, backward) > limit) {
        return i;
      } else {
        segment = 0;
        segmentPeak = 0;
      }
      segmentPeak = Math.max(segmentPeak, segment + recording);
      segment += saved + output;
      held += output;
    }
    return 0;
  }
}
