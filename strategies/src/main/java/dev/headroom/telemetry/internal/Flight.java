package dev.headroom.telemetry.internal;

import jdk.jfr.FlightRecorder;

/**
 * The gate before {@link FlightEvents}. Loading an event class starts up parts of Flight Recorder,
 * and fails in an image without it, so none is touched until someone else has started it.
 */
final class Flight {
  private static final boolean PRESENT = isPresent();

  private Flight() {}

  static boolean isStarted() {
    return PRESENT && FlightRecorder.isInitialized();
  }

  private static boolean isPresent() {
    try {
      var _ = FlightRecorder.isInitialized();
      return true;
    } catch (LinkageError _) {
      return false;
    }
  }
}
