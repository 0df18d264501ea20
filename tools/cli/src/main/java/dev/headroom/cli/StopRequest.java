package dev.headroom.cli;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/**
 * Turns the first signal into a request, which the run answers once it can save. A second one ends
 * the process. Any thread may use it, and closing it gives the signals back.
 */
final class StopRequest implements AutoCloseable {
  /** Batch systems can warn of their time limit with USR1. */
  private static final List<String> ASKING = List.of("INT", "TERM", "HUP", "USR1");

  /** A closing terminal sends HUP twice, and nobody is left to mean it. */
  private static final List<String> INSISTING = List.of("INT", "TERM");

  /** {@code timeout} and others signal a process and then its group, which is one request. */
  private static final Duration ECHO = Duration.ofMillis(100);

  private final List<SignalHandler> handlers = new ArrayList<>();
  private final List<Runnable> cleanUps = new ArrayList<>();
  private volatile int signal;
  private long heardNanos;

  private StopRequest() {}

  static StopRequest never() {
    return new StopRequest();
  }

  static StopRequest onSignal(Output output) {
    StopRequest request = new StopRequest();
    for (String name : ASKING) {
      SignalHandler.install(name, number -> request.hear(name, number, output))
          .ifPresent(request.handlers::add);
    }
    return request;
  }

  /** The number of the signal that asked, or 0. */
  int signal() {
    return signal;
  }

  /** Adds what a second signal does before the process ends. It must be quick. */
  synchronized void beforeForcedExit(Runnable cleanUp) {
    cleanUps.add(cleanUp);
  }

  /** During a forced exit it never returns, so the failure that this causes goes unreported. */
  @Override
  public synchronized void close() {
    handlers.forEach(SignalHandler::close);
  }

  /** Printing may block, as on a full pipe, and must not hold up a second signal. */
  private void hear(String name, int number, Output output) {
    if (isFirst(name, number)) {
      output.line("SIG%s: finishing this step and saving; a second signal stops at once", name);
    }
  }

  /** Never returns from one that insists. */
  private synchronized boolean isFirst(String name, int number) {
    if (signal == 0) {
      heardNanos = System.nanoTime();
      signal = number;
      return true;
    }
    if (INSISTING.contains(name) && System.nanoTime() - heardNanos > ECHO.toNanos()) {
      cleanUps.forEach(Runnable::run);
      System.exit(exitStatus(number));
    }
    return false;
  }

  /** As shells report a process that a signal has ended. */
  static int exitStatus(int signal) {
    return 128 + signal;
  }
}
