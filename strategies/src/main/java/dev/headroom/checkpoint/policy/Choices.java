package dev.headroom.checkpoint.policy;

import static dev.headroom.checkpoint.Step.Op.BACKWARD;
import static dev.headroom.checkpoint.Step.Op.DROP;
import static dev.headroom.checkpoint.Step.Op.FETCH_OUTPUT;
import static dev.headroom.checkpoint.Step.Op.FETCH_RECORD;
import static dev.headroom.checkpoint.Step.Op.FORWARD;
import static dev.headroom.checkpoint.Step.Op.OFFLOAD_OUTPUT;
import static dev.headroom.checkpoint.Step.Op.OFFLOAD_RECORD;
import static dev.headroom.checkpoint.Step.Op.RECORD;
import static dev.headroom.checkpoint.Step.Op.SPILL_OUTPUT;

import dev.headroom.checkpoint.Chain;
import dev.headroom.checkpoint.Schedule;
import java.util.Arrays;

/**
 * What becomes of each stage's output and record after the forward pass, in a schedule that
 * recomputes no stage twice. It starts by keeping everything.
 *
 * <p>Stages that are joined by dropped outputs form a segment, which is recorded again as a whole.
 * The last stage always keeps its record and its input.
 */
final class Choices {
  enum Fate {
    KEEP,
    OFFLOAD,
    /** For outputs only. */
    SPILL,
    /** For an output, only between two stages whose records are dropped. */
    DROP
  }

  final Fate[] outputs;
  final Fate[] records;
  private final Chain chain;

  Choices(Chain chain) {
    this.chain = chain;
    outputs = new Fate[chain.length() + 1];
    records = new Fate[chain.length() + 1];
    Arrays.fill(outputs, Fate.KEEP);
    Arrays.fill(records, Fate.KEEP);
  }

  /** Cuts the chain after every so many stages, and recomputes each segment but the last. */
  static Choices every(Chain chain, int interval, Fate checkpoints) {
    Choices choices = new Choices(chain);
    int last = (chain.length() - 1) / interval * interval;
    for (int i = 1; i <= last; i++) {
      choices.records[i] = Fate.DROP;
      choices.outputs[i] = i % interval == 0 ? checkpoints : Fate.DROP;
    }
    return choices;
  }

  /** The schedule, with each fetch just before its use. */
  Schedule schedule() {
    Schedule.Builder steps = Schedule.builder(chain);
    int n = chain.length();
    for (int i = 1; i < n; i++) {
      steps.add(records[i] == Fate.DROP ? FORWARD : RECORD, i);
      switch (outputs[i - 1]) {
        case KEEP -> {}
        case OFFLOAD -> steps.add(OFFLOAD_OUTPUT, i - 1);
        case SPILL -> steps.add(SPILL_OUTPUT, i - 1);
        case DROP -> steps.add(DROP, i - 1);
      }
      if (records[i] == Fate.OFFLOAD) {
        steps.add(OFFLOAD_RECORD, i);
      }
    }
    steps.add(RECORD, n).add(DROP, n);
    backward(steps, n);
    for (int last = n - 1; last >= 1; ) {
      last = addSegmentEndingAt(steps, last) - 1;
    }
    return steps.build();
  }

  /** Returns the segment's first stage. */
  private int addSegmentEndingAt(Schedule.Builder steps, int last) {
    int first = last;
    while (outputs[first - 1] == Fate.DROP) {
      first--;
    }
    if (outputs[first - 1] != Fate.KEEP) {
      steps.add(FETCH_OUTPUT, first - 1);
    }
    if (records[last] == Fate.OFFLOAD) {
      steps.add(FETCH_RECORD, last);
    } else if (records[last] == Fate.DROP) {
      for (int i = first; i <= last; i++) {
        steps.add(RECORD, i);
      }
      steps.add(DROP, last);
    }
    for (int i = last; i >= first; i--) {
      backward(steps, i);
    }
    return first;
  }

  /** Adds a backward pass, and drops its input, which nothing needs after that. */
  static void backward(Schedule.Builder steps, int stage) {
    steps.add(BACKWARD, stage);
    if (stage > 1) {
      steps.add(DROP, stage - 1);
    }
  }
}
