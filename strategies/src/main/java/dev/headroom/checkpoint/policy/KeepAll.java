package dev.headroom.checkpoint.policy;

import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.OnlinePolicy;
import dev.headroom.checkpoint.Schedule;

/** The policy {@code none}: no checkpointing. */
public final class KeepAll implements OnlinePolicy {
  public KeepAll() {}

  @Override
  public String name() {
    return "none";
  }

  @Override
  public boolean usesSizesAndCosts() {
    return false;
  }

  @Override
  public Schedule schedule(Chain chain, long budgetBytes) {
    return new Choices(chain).schedule();
  }

  @Override
  public boolean keeps(long operation, long bytesInUse, long budgetBytes) {
    return true;
  }
}
