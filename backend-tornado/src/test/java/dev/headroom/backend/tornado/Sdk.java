package dev.headroom.backend.tornado;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;

final class Sdk {
  private Sdk() {}

  /** The backend. If TornadoVM has no device, the test is skipped. */
  static Backend require() {
    DriverCounts.install();
    Backend backend = Tornado.backend();
    assumeTrue(backend.availability().isAvailable(), "TornadoVM is " + backend.availability());
    return backend;
  }

  static Headroom open(long budgetBytes) {
    return Headroom.builder()
        .backend(require())
        .deviceBudget(new ByteSize(budgetBytes))
        .hostBudget(ByteSize.ofMebibytes(128))
        .open();
  }
}
