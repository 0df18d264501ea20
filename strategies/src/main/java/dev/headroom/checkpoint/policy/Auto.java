package dev.headroom.checkpoint.policy;

import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.checkpoint.Schedule;
import dev.headroom.checkpoint.policy.Choices.Fate;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The policy {@code auto}: keeps, offloads or recomputes each activation, whichever {@link Timing}
 * finds fastest. It tries {@link Optimal}, and mixtures that keep the latest stages and give the
 * link more or less of the rest. Without link rates it is {@link Optimal}.
 */
public final class Auto implements CheckpointPolicy {
  /** How much a mixture offloads, as multiples of what the link moves while the stages run. */
  private static final double[] LINK_SHARES = {0, 0.25, 0.5, 0.75, 1, 1.5, 2.5, Double.MAX_VALUE};

  /**
   * The shares of records, cheapest for their size first, that a mixture recomputes in any case.
   */
  private static final double[] CHEAPEST_SHARES = {0, 0.25, 0.5, 0.75};

  /** What a mixture leaves free, so that downloads can queue and fetches start early. */
  private static final double[] FREE_SHARES = {0, 0.15, 0.35};

  private record Mixture(double linkShare, double leastCostPerByte, Fate outputs) {}

  public Auto() {}

  @Override
  public String name() {
    return "auto";
  }

  @Override
  public boolean usesLinkRates() {
    return true;
  }

  @Override
  public Schedule schedule(Chain chain, long budgetBytes) {
    Schedule best = new Optimal().schedule(chain, budgetBytes);
    if (chain.offloadRate() == 0
        || chain.fetchRate() == 0
        || (best.recomputedStages() == 0 && best.peakBytes() <= budgetBytes)) {
      return best;
    }
    Schedule all = new OffloadAll().schedule(chain, 0);
    Schedule leanest = hasRoom(all) && all.peakBytes() < best.peakBytes() ? all : best;
    if (leanest.peakBytes() > budgetBytes) {
      return leanest;
    }
    double shortest =
        best.peakBytes() <= budgetBytes ? Timing.of(best, budgetBytes) : Double.POSITIVE_INFINITY;
    for (Mixture mixture : mixtures(chain)) {
      for (double free : FREE_SHARES) {
        Schedule late = keepingMost(chain, mixture, budgetBytes - (long) (free * budgetBytes));
        if (late.peakBytes() <= budgetBytes && hasRoom(late)) {
          Schedule early = EarlyFetches.of(late, budgetBytes, Integer.MAX_VALUE);
          double time = Timing.of(early, budgetBytes);
          if (time < shortest) {
            shortest = time;
            best = early;
          }
        }
      }
    }
    return best.peakBytes() <= budgetBytes ? best : leanest;
  }

  private static boolean hasRoom(Schedule schedule) {
    return schedule.offloadedBytes() <= schedule.chain().offloadRoomBytes();
  }

  private static List<Mixture> mixtures(Chain chain) {
    double[] sorted =
        IntStream.rangeClosed(1, chain.length())
            .mapToDouble(stage -> costPerByte(chain, stage))
            .sorted()
            .toArray();
    List<Mixture> mixtures = new ArrayList<>();
    for (Fate outputs : List.of(Fate.KEEP, Fate.OFFLOAD)) {
      for (double linkShare : LINK_SHARES) {
        for (double cheapest : CHEAPEST_SHARES) {
          mixtures.add(new Mixture(linkShare, sorted[(int) (cheapest * sorted.length)], outputs));
        }
      }
    }
    return mixtures;
  }

  private static double costPerByte(Chain chain, int stage) {
    return chain.cost(stage) / Math.max(1, chain.savedBytes(stage));
  }

  /** Applies a mixture to as few of the first stages as will do, or else to all. */
  private static Schedule keepingMost(Chain chain, Mixture mixture, long limit) {
    int tooFew = 0;
    int enough = chain.length() - 1;
    while (enough - tooFew > 1) {
      int stages = (tooFew + enough) / 2;
      if (apply(chain, mixture, stages).peakBytes() <= limit) {
        enough = stages;
      } else {
        tooFew = stages;
      }
    }
    return apply(chain, mixture, enough);
  }

  private static Schedule apply(Chain chain, Mixture mixture, int stages) {
    Choices choices = new Choices(chain);
    // A download may also hide behind the stages that are kept, so theirs is spread over the rest.
    double ownCost = IntStream.rangeClosed(1, stages).mapToDouble(chain::cost).sum();
    double bytesPerCost = chain.offloadRate() * (ownCost == 0 ? 1 : chain.totalCost() / ownCost);
    double earned = 0;
    double spent = 0;
    for (int i = 1; i <= stages; i++) {
      choices.outputs[i] = mixture.outputs();
      earned += chain.cost(i) * bytesPerCost;
      spent += mixture.outputs() == Fate.OFFLOAD ? chain.outputBytes(i) : 0;
      long saved = chain.savedBytes(i);
      if (saved == 0) {
        continue;
      }
      boolean offloads =
          costPerByte(chain, i) >= mixture.leastCostPerByte()
              && (spent + saved) / mixture.linkShare() <= Math.max(earned, 1);
      choices.records[i] = offloads ? Fate.OFFLOAD : Fate.DROP;
      spent += offloads ? saved : 0;
    }
    return choices.schedule();
  }
}
