package dev.headroom.backend.opencl;

import static org.junit.jupiter.api.Assertions.fail;
import static org.junit.jupiter.api.Assumptions.abort;

import dev.headroom.api.Backend;

final class Drivers {
  private Drivers() {}

  /** The backend. Without a driver the test is skipped, except in CI, where it fails. */
  static Backend requireOpenCl() {
    Backend backend = OpenCl.backend();
    if (backend.availability().isAvailable()) {
      return backend;
    }
    String why = "OpenCL is " + backend.availability();
    return Boolean.parseBoolean(System.getenv("CI")) ? fail(why) : abort(why);
  }
}
