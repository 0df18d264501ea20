package dev.headroom.backend.opencl.client;

import dev.headroom.api.Backend;
import dev.headroom.api.Device;
import java.util.ServiceLoader;

/** Runs in a JVM of its own, from a package that is no part of the backend's module. */
public final class OpenFirstDevice {
  private OpenFirstDevice() {}

  public static void main(String[] arguments) {
    Backend backend = ServiceLoader.load(Backend.class).findFirst().orElseThrow();
    if (!backend.availability().isAvailable()) {
      System.out.println(backend.name() + " " + backend.availability());
      return;
    }
    try (Device device = backend.open(0)) {
      System.out.printf(
          "%s pinned %d bytes in %s%n",
          backend.name(),
          device.allocator().allocatePinned(64).segment().byteSize(),
          backend.getClass().getModule().getName());
    }
  }
}
