package com.example.plugin;

import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.CheckpointPolicy;
import dev.headroom.checkpoint.Schedule;
import dev.headroom.checkpoint.Step.Op;

/** Keeps each stage's output, and runs the stage again just before its backward pass. */
public final class OutputsOnlyPolicy implements CheckpointPolicy {
  @Override
  public String name() {
    return "outputs-only";
  }

  @Override
  public boolean usesSizesAndCosts() {
    return false;
  }

  /** It has one schedule, and Headroom reports it if that does not fit. */
  @Override
  public Schedule schedule(Chain chain, long budgetBytes) {
    Schedule.Builder steps = Schedule.builder(chain);
    for (int stage = 1; stage < chain.length(); stage++) {
      steps.add(Op.FORWARD, stage);
    }
    for (int stage = chain.length(); stage >= 1; stage--) {
      steps.add(Op.RECORD, stage).add(Op.DROP, stage).add(Op.BACKWARD, stage);
      if (stage > 1) {
        steps.add(Op.DROP, stage - 1);
      }
    }
    return steps.build();
  }
}
