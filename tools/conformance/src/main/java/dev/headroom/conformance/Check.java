package dev.headroom.conformance;

import dev.headroom.api.Backend;
import java.time.Duration;
import java.util.Arrays;
import java.util.Objects;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;

/**
 * One contract, and a way to test it. Immutable; any thread may run it, and it needs no closing.
 *
 * <p>A run opens the device, works on a thread of its own, and closes the device again. If the
 * backend hangs, that daemon thread is abandoned with whatever it holds.
 */
public final class Check {
  /** Hundreds of times what a check takes, so that a busy machine does not fail it. */
  static final Duration USUAL_TIME_LIMIT = Duration.ofMinutes(1);

  private final String name;
  private final Duration timeLimit;
  private final Consumer<Rig> body;

  Check(String name, Consumer<Rig> body) {
    this(name, USUAL_TIME_LIMIT, body);
  }

  private Check(String name, Duration timeLimit, Consumer<Rig> body) {
    this.name = name;
    this.timeLimit = timeLimit;
    this.body = body;
  }

  /** Its area and what must hold, such as {@code event: a wait orders two streams}. */
  public String name() {
    return name;
  }

  /** Returns the same check, with another time after which the backend counts as hung. */
  public Check withTimeLimit(Duration limit) {
    if (!limit.isPositive()) {
      throw new IllegalArgumentException("A time limit must be positive, not " + limit);
    }
    return new Check(name, limit, body);
  }

  /**
   * Runs it. Whatever the backend throws, even on opening, gives a failed result. If the caller is
   * interrupted, the result is skipped and the interrupt stays set.
   */
  public Result run(Backend backend, int deviceIndex) {
    return attempt(backend, deviceIndex).result();
  }

  @Override
  public String toString() {
    return name;
  }

  /** A result, and whether the check's thread may still be in the backend. */
  record Attempt(Result result, boolean abandoned) {}

  Attempt attempt(Backend backend, int deviceIndex) {
    FutureTask<Result> task = new FutureTask<>(() -> runHere(backend, deviceIndex));
    Thread thread = Thread.ofPlatform().daemon().name("headroom-check").start(task);
    try {
      return new Attempt(
          task.get(TimeUnit.NANOSECONDS.convert(timeLimit), TimeUnit.NANOSECONDS), false);
    } catch (ExecutionException e) {
      return new Attempt(failed(Objects.requireNonNullElse(e.getCause(), e)), false);
    } catch (TimeoutException _) {
      String detail =
          "hung: not finished after %d ms%s"
              .formatted(timeLimit.toMillis(), place(thread.getStackTrace()));
      thread.interrupt();
      return new Attempt(new Result(name, Result.Status.FAILED, detail), true);
    } catch (InterruptedException _) {
      thread.interrupt();
      Thread.currentThread().interrupt();
      return new Attempt(new Result(name, Result.Status.SKIPPED, "interrupted"), true);
    }
  }

  private Result runHere(Backend backend, int deviceIndex) {
    try (Rig rig = new Rig(backend, deviceIndex)) {
      body.accept(rig);
    } catch (Expect.Skip skip) {
      return new Result(name, Result.Status.SKIPPED, String.valueOf(skip.getMessage()));
    }
    return new Result(name, Result.Status.PASSED, "");
  }

  private Result failed(Throwable thrown) {
    String detail =
        thrown instanceof Expect.Violation
            ? String.valueOf(thrown.getMessage())
            : "threw " + thrown + place(thrown.getStackTrace());
    return new Result(name, Result.Status.FAILED, detail);
  }

  /** The innermost frame outside the JDK. */
  private static String place(StackTraceElement[] stack) {
    return Arrays.stream(stack)
        .filter(frame -> !frame.getClassName().matches("(java|jdk|sun)\\..*"))
        .findFirst()
        .map(frame -> ", at " + frame)
        .orElse("");
  }
}
