package dev.headroom.cli;

import dev.headroom.api.Availability;
import dev.headroom.api.Backend;
import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.Device;

/** Stands where {@code backend-tornado} would be if it had been built, and says how to get it. */
final class UnbuiltTornado implements Backend {
  static final String NAME = "tornado";

  @Override
  public String name() {
    return NAME;
  }

  @Override
  public Availability availability() {
    return Availability.unavailable(reason());
  }

  @Override
  public Device open(int index) {
    throw new BackendUnavailableException("The tornado backend is unavailable: " + reason());
  }

  private static String reason() {
    String home = System.getenv().getOrDefault("TORNADOVM_HOME", "");
    return "Headroom was built without it. Install the TornadoVM 5.2.0-jdk25 SDK for OpenCL, set"
        + " TORNADOVM_HOME to its folder"
        + (home.isEmpty() ? "" : " (it is now %s)".formatted(home))
        + ", and run ./headroom in the checkout";
  }
}
