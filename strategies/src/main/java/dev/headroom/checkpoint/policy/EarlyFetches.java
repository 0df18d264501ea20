package dev.headroom.checkpoint.policy;

import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.Schedule;
import dev.headroom.checkpoint.Step;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Moves a schedule's fetches earlier, as far as a budget allows, so that kernels hide them. */
final class EarlyFetches {
  private EarlyFetches() {}

  /**
   * The fetches keep their order, and stay behind the last step that offloads.
   *
   * @param lookahead how many backward steps one may overtake
   */
  static Schedule of(Schedule late, long budgetBytes, int lookahead) {
    if (late.peakBytes() > budgetBytes) {
      return late;
    }
    List<Step> steps = new ArrayList<>(late.steps());
    long[] bytes = late.bytesByStep();
    int earliest = 0;
    for (int at = 0; at < bytes.length; at++) {
      Step step = steps.get(at);
      switch (step.op()) {
        case OFFLOAD_OUTPUT, SPILL_OUTPUT, OFFLOAD_RECORD -> earliest = at + 1;
        case FETCH_OUTPUT, FETCH_RECORD -> {
          long size = sizeOf(late.chain(), step);
          int to = at;
          for (int overtaken = 0; to > earliest && bytes[to - 1] + size <= budgetBytes; to--) {
            if (steps.get(to - 1).op() == Step.Op.BACKWARD && overtaken++ == lookahead) {
              break;
            }
            Collections.swap(steps, to, to - 1);
            bytes[to] = bytes[to - 1] + size;
          }
          earliest = to + 1;
        }
        default -> {}
      }
    }
    return Schedule.of(late.chain(), steps);
  }

  /** The size of the output or record that a step moves. */
  static long sizeOf(Chain chain, Step step) {
    return step.op() == Step.Op.OFFLOAD_RECORD || step.op() == Step.Op.FETCH_RECORD
        ? chain.savedBytes(step.stage())
        : chain.outputBytes(step.stage());
  }
}
