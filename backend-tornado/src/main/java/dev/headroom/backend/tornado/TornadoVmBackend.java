package dev.headroom.backend.tornado;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.headroom.api.Availability;
import dev.headroom.api.Backend;
import dev.headroom.api.Device;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The provider of the backend {@code tornado}. Any thread may use it, and it needs no closing. It
 * names none of TornadoVM's types, so it loads without them.
 */
public final class TornadoVmBackend implements Backend {
  static final String NAME = "tornado";

  /** {@link Internals} and {@link Mover} rely on details of this release. */
  private static final String VERSION = "5.2.0-jdk25";

  /** With it on, TornadoVM answers a failure by running the task in Java, on host memory. */
  private static final String BAILOUT = "tornado.recover.bailout";

  @GuardedBy("this")
  private @Nullable Availability availability;

  /** For {@link java.util.ServiceLoader}. Programs call {@link Tornado#backend()}. */
  public TornadoVmBackend() {}

  @Override
  public String name() {
    return NAME;
  }

  @Override
  public synchronized Availability availability() {
    if (availability == null) {
      availability = probe();
    }
    return availability;
  }

  @Override
  public Device open(int index) {
    return new OpenDevice(availability().require(NAME, index), new Backing(Backing.openCl()));
  }

  private static Availability probe() {
    Optional<Module> runtime = ModuleLayer.boot().findModule("tornado.runtime");
    if (runtime.isEmpty()) {
      return Availability.unavailable(
          ("TornadoVM is not in this JVM. Install the TornadoVM %s SDK for OpenCL, set"
                  + " TORNADOVM_HOME, and start Java with @$TORNADOVM_HOME/tornado-argfile")
              .formatted(VERSION));
    }
    String version = runtime.get().getDescriptor().rawVersion().orElse("of an unknown version");
    if (!version.equals(VERSION)) {
      return Availability.unavailable(
          "This JVM has TornadoVM %s; install the %s SDK".formatted(version, VERSION));
    }
    if (Boolean.parseBoolean(System.getProperty(BAILOUT, "true"))) {
      return Availability.unavailable(
          "TornadoVM would rerun a failed task on the host, where the data is not; start Java with"
              + " -D%s=false".formatted(BAILOUT));
    }
    try {
      return Probe.availability();
    } catch (RuntimeException | LinkageError e) {
      Throwable cause = e;
      while (cause.getCause() != null) {
        cause = cause.getCause();
      }
      return Availability.unavailable(
          ("TornadoVM did not start (%s). It needs an OpenCL driver, and all the flags in"
                  + " $TORNADOVM_HOME/tornado-argfile")
              .formatted(cause));
    }
  }
}
