package dev.headroom.telemetry.internal;

import dev.headroom.api.OutOfBudgetException;
import dev.headroom.api.OutOfBudgetException.Attempt;
import dev.headroom.api.OutOfBudgetException.Step;
import dev.headroom.telemetry.log.LogEvent;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Counts what reclaiming does, so that a refusal can tell what was done while it was decided. */
public final class Efforts {
  private static final System.Logger LOG = DeferredLog.of(Efforts.class);
  private static final Step[] STEPS = Step.values();

  private final Recorder recorder;

  /** Replaced whole, so that noting where a request starts costs one read. */
  private volatile Tally latest = new Tally(new long[STEPS.length], new long[STEPS.length]);

  /** All that had been done at some moment. */
  public static final class Tally {
    private final long[] tries;
    private final long[] bytes;

    private Tally(long[] tries, long[] bytes) {
      this.tries = tries;
      this.bytes = bytes;
    }
  }

  private record Effort(Step step, long byteSize) implements Attempt {}

  Efforts(Recorder recorder) {
    this.recorder = recorder;
  }

  public Tally soFar() {
    return latest;
  }

  @SuppressWarnings("EnumOrdinal") // It only indexes the counts.
  public synchronized void tried(Step step, long byteSize) {
    Tally next = new Tally(latest.tries.clone(), latest.bytes.clone());
    next.tries[step.ordinal()]++;
    next.bytes[step.ordinal()] += byteSize;
    latest = next;
  }

  /** Serves a request, and completes the refusal that it may throw. */
  public void explaining(Runnable request) {
    Tally before = latest;
    try {
      request.run();
    } catch (OutOfBudgetException e) {
      throw refusal(e, before);
    }
  }

  /**
   * Completes and records a refusal that is about to reach the program.
   *
   * @param before where the request started; null if nothing can be reclaimed for it
   */
  public OutOfBudgetException refusal(OutOfBudgetException shortage, @Nullable Tally before) {
    Tally now = latest;
    List<Attempt> attempts = new ArrayList<>();
    for (int i = 0; before != null && i < STEPS.length; i++) {
      if (now.tries[i] > before.tries[i]) {
        attempts.add(new Effort(STEPS[i], now.bytes[i] - before.bytes[i]));
      }
    }
    OutOfBudgetException refusal = shortage.withAttempts(attempts);
    String text = String.valueOf(refusal.getMessage());
    LOG.log(System.Logger.Level.DEBUG, text);
    recorder.noticed(LogEvent.Trouble.OUT_OF_BUDGET, text);
    return refusal;
  }
}
