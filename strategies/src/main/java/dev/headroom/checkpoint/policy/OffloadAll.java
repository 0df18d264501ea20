package dev.headroom.checkpoint.policy;

import dev.headroom.api.Tier;
import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.OnlinePolicy;
import dev.headroom.checkpoint.Schedule;

/** The policy {@code offload}: everything waits on the host, and nothing is recomputed. */
public final class OffloadAll implements OnlinePolicy {
  /** Stages often come in pairs of a light and a heavy one, and a pair hides a fetch. */
  private static final int LOOKAHEAD = 2;

  public OffloadAll() {}

  @Override
  public String name() {
    return "offload";
  }

  @Override
  public boolean usesSizesAndCosts() {
    return false;
  }

  @Override
  public Schedule schedule(Chain chain, long budgetBytes) {
    Choices choices = new Choices(chain);
    for (int i = 1; i < chain.length(); i++) {
      choices.records[i] = Choices.Fate.OFFLOAD;
      choices.outputs[i] = Choices.Fate.OFFLOAD;
    }
    return EarlyFetches.of(choices.schedule(), budgetBytes, LOOKAHEAD);
  }

  @Override
  public boolean keeps(long operation, long bytesInUse, long budgetBytes) {
    return true;
  }

  @Override
  public Tier tier() {
    return Tier.HOST;
  }
}
