package dev.headroom.telemetry.internal;

/** Limits how often a stack is kept. Any thread may use it; a race costs a sample or two. */
final class Allowance {
  /** A stack takes some microseconds, so sampling costs a fraction of a percent. */
  private static final long NANOS_PER_SAMPLE = 2_000_000;

  private static final int SAMPLES_AT_ONCE = 256;

  private volatile long spentUntil = System.nanoTime() - SAMPLES_AT_ONCE * NANOS_PER_SAMPLE;

  boolean trySpend() {
    long now = System.nanoTime();
    long saved = Math.min(now - spentUntil, SAMPLES_AT_ONCE * NANOS_PER_SAMPLE);
    if (saved < NANOS_PER_SAMPLE) {
      return false;
    }
    spentUntil = now - saved + NANOS_PER_SAMPLE;
    return true;
  }
}
