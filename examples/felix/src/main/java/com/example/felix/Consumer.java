package com.example.felix;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.backend.host.Host;
import dev.headroom.store.Sink;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;
import java.util.Map;
import java.util.Objects;
import org.osgi.framework.Bundle;
import org.osgi.framework.BundleActivator;
import org.osgi.framework.BundleContext;
import org.osgi.framework.FrameworkUtil;
import org.osgi.service.cm.ConfigurationAdmin;
import org.osgi.util.tracker.ServiceTracker;

/** Computes on eight times its device budget, before and after its backend's bundle restarts. */
public final class Consumer implements BundleActivator {
  private static final int ROWS = 16;
  private static final int COLUMNS = 1 << 17; // 512 KiB a row
  private static final long PATIENCE_MILLIS = 60_000;

  @Override
  public void start(BundleContext context) {
    Thread.ofPlatform()
        .start(
            () -> {
              try {
                run(context);
                context.getBundle(0).stop();
              } catch (Throwable e) {
                System.err.println("The example failed: " + e);
                System.exit(1);
              }
            });
  }

  /** Headroom frees this bundle's scope. */
  @Override
  public void stop(BundleContext context) {}

  private static void run(BundleContext context) throws Exception {
    // A deployment would take this from a file, through Felix File Install or the Configurator.
    await(context, ConfigurationAdmin.class)
        .getConfiguration("dev.headroom", "?")
        .update(FrameworkUtil.asDictionary(Map.of("backend", "host", "device-budget", "1MiB")));

    Headroom headroom = await(context, Headroom.class);
    Scope scope = await(context, Scope.class);
    Tensor data = scope.tensor("x", ElementType.INT32, Shape.of(ROWS, COLUMNS));
    addOne(headroom, data);

    Bundle backend = FrameworkUtil.getBundle(Host.class);
    backend.stop(); // The Headroom service goes; the scope and its tensors stay.
    backend.start();
    addOne(await(context, Headroom.class), data);

    int[] result = new int[ROWS * COLUMNS];
    scope.store().copyOut(data, Sink.of(result)).join();
    if (Arrays.stream(result).anyMatch(value -> value != 2)) {
      throw new AssertionError("The result is wrong");
    }
    IO.println("Computed 8 MiB correctly in 1 MiB, across a restart of the backend.");
  }

  private static void addOne(Headroom headroom, Tensor data) {
    try (DeviceStream stream = headroom.device().newStream()) {
      for (int index = 0; index < ROWS; index++) {
        Tensor row = data.rows(index, 1);
        try (Lease lease = headroom.store().lease(stream).update(row).acquire()) {
          MemorySegment x = Host.segment(lease, row);
          Host.launch(stream, () -> addOne(x));
        }
      }
    }
  }

  private static void addOne(MemorySegment x) {
    for (long i = 0; i < COLUMNS; i++) {
      x.setAtIndex(ValueLayout.JAVA_INT, i, x.getAtIndex(ValueLayout.JAVA_INT, i) + 1);
    }
  }

  /** The tracker stays open, and so the service in use, until this bundle stops. */
  private static <T> T await(BundleContext context, Class<T> type) throws InterruptedException {
    ServiceTracker<T, T> tracker = new ServiceTracker<>(context, type, null);
    tracker.open();
    return Objects.requireNonNull(tracker.waitForService(PATIENCE_MILLIS), type.getName());
  }
}
