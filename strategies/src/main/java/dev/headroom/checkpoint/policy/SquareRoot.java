package dev.headroom.checkpoint.policy;

import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.OnlinePolicy;
import dev.headroom.checkpoint.Schedule;

/**
 * The policy {@code sqrt}: about √n segments of √n stages, after Chen et al., "Training Deep Nets
 * with Sublinear Memory Cost", 2016.
 */
public final class SquareRoot implements OnlinePolicy {
  public SquareRoot() {}

  @Override
  public String name() {
    return "sqrt";
  }

  @Override
  public boolean usesSizesAndCosts() {
    return false;
  }

  @Override
  public Schedule schedule(Chain chain, long budgetBytes) {
    int interval = (int) Math.round(Math.sqrt(chain.length()));
    return Choices.every(chain, interval, Choices.Fate.KEEP).schedule();
  }

  /** The squares up to n are √n checkpoints, at most 2√n apart, whatever n turns out to be. */
  @Override
  public boolean keeps(long operation, long bytesInUse, long budgetBytes) {
    long root = Math.round(Math.sqrt((double) operation));
    return root * root == operation;
  }
}
