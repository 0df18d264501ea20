package dev.headroom.it.support;

import org.junit.jupiter.api.Assumptions;

/** What a test needs from the machine. */
public final class Prerequisites {
  private Prerequisites() {}

  /** Skips the test if something is missing, except where CI=true: there it must be installed. */
  public static void require(boolean present, String reason) {
    if (!present && Boolean.parseBoolean(System.getenv("CI"))) {
      throw new AssertionError("CI lacks a prerequisite: " + reason);
    }
    Assumptions.assumeTrue(present, reason);
  }
}
