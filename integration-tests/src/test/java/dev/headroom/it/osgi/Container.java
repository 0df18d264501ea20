package dev.headroom.it.osgi;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.ElementType;
import dev.headroom.api.Lease;
import dev.headroom.api.Shape;
import dev.headroom.api.Tensor;
import dev.headroom.it.osgi.launch.Bundles;
import dev.headroom.it.osgi.launch.Log;
import dev.headroom.store.Sink;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.assertj.core.api.SoftAssertionsProvider.ThrowingRunnable;
import org.osgi.framework.Bundle;
import org.osgi.framework.BundleContext;
import org.osgi.framework.BundleException;
import org.osgi.framework.FrameworkEvent;
import org.osgi.framework.FrameworkUtil;
import org.osgi.framework.ServiceReference;
import org.osgi.framework.wiring.BundleWiring;
import org.osgi.framework.wiring.FrameworkWiring;
import org.osgi.service.cm.ConfigurationAdmin;

/** What a test that runs inside Felix does with the framework and with tensors. */
final class Container {
  static final int TENSOR_BYTES = 128 << 10;
  static final String HOST = "dev.headroom.backend.host";

  private static final Map<String, String> BINDINGS =
      Map.of(
          "dev.headroom.backend.opencl",
          "dev.headroom.osgi.jocl",
          "dev.headroom.backend.cuda",
          "dev.headroom.osgi.jcuda");
  private static final Duration PATIENCE = Duration.ofSeconds(30);

  private Container() {}

  static BundleContext context() {
    return FrameworkUtil.getBundle(Container.class).getBundleContext();
  }

  /** Installs a bundle of the class path, unless it is there, and starts it after its binding. */
  static Bundle start(String name) throws BundleException {
    if (BINDINGS.containsKey(name)) {
      start(BINDINGS.get(name));
    }
    Bundle bundle = context().installBundle(Bundles.jars().get(name).toUri().toString());
    bundle.start();
    return bundle;
  }

  /** Starts a bundle made of a package below this one. */
  static Bundle startOwn(String part, Map<String, String> headers, Map<String, String> files)
      throws BundleException {
    String name = Container.class.getPackageName() + "." + part;
    Bundle bundle = context().installBundle(name, Bundles.pack(name, headers, files));
    bundle.start();
    return bundle;
  }

  static void updateAndRefresh(Bundle bundle) throws BundleException {
    bundle.update();
    refresh(bundle);
  }

  static void refresh(Bundle bundle) {
    CompletableFuture<FrameworkEvent> refreshed = new CompletableFuture<>();
    context()
        .getBundle(0)
        .adapt(FrameworkWiring.class)
        .refreshBundles(List.of(bundle), refreshed::complete);
    refreshed.join();
  }

  static WeakReference<ClassLoader> loaderOf(Bundle bundle) {
    return new WeakReference<>(bundle.adapt(BundleWiring.class).getClassLoader());
  }

  /** Small budgets, changed by pairs such as {@code backend=host}. It takes effect a bit later. */
  static void configure(String... pairs) throws IOException {
    admin()
        .getConfiguration("dev.headroom", "?")
        .update(FrameworkUtil.asDictionary(settings(pairs)));
  }

  static Map<String, String> settings(String... pairs) {
    Map<String, String> settings =
        new HashMap<>(Map.of("device-budget", "512KiB", "host-budget", "512KiB"));
    for (String pair : pairs) {
      settings.put(pair.split("=", 2)[0], pair.split("=", 2)[1]);
    }
    return settings;
  }

  static ConfigurationAdmin admin() {
    return service(context(), ConfigurationAdmin.class);
  }

  /** Waits for a service. */
  static <T> T service(BundleContext user, Class<T> type) {
    eventually(() -> assertThat(user.getServiceReference(type)).as("%s", Log.lines()).isNotNull());
    return user.getService(user.getServiceReference(type));
  }

  static Headroom headroom() {
    return service(context(), Headroom.class);
  }

  static Scope scope() {
    return service(context(), Scope.class);
  }

  /** The registration of the runtime, or null. */
  static ServiceReference<Headroom> offer() {
    return context().getServiceReference(Headroom.class);
  }

  static void awaitLog(String... parts) {
    eventually(() -> assertThat(Log.lines()).anySatisfy(line -> assertThat(line).contains(parts)));
  }

  /** Repeats assertions until they hold, for what the framework's threads or the collector do. */
  static void eventually(ThrowingRunnable assertions) {
    long start = System.nanoTime();
    for (long pause = 1_000_000; ; pause = Math.min(2 * pause, 500_000_000)) {
      try {
        assertions.run();
        return;
      } catch (AssertionError e) {
        if (System.nanoTime() - start > PATIENCE.toNanos()) {
          throw e;
        }
        LockSupport.parkNanos(pause);
      } catch (Exception e) {
        throw new AssertionError(e);
      }
    }
  }

  /** Tensors filled on the device with 1, 2, 3 and so on. Four are as much as the budget. */
  static List<Tensor> filledTensors(Scope scope, int count) {
    List<Tensor> tensors =
        IntStream.range(0, count)
            .mapToObj(i -> scope.tensor("t" + i, ElementType.UINT8, Shape.of(TENSOR_BYTES)))
            .toList();
    fillFrom(1, tensors);
    return tensors;
  }

  static void fillFrom(int first, List<Tensor> tensors) {
    Headroom headroom = headroom();
    try (DeviceStream stream = headroom.device().newStream()) {
      for (int i = 0; i < tensors.size(); i++) {
        try (Lease lease = headroom.store().lease(stream).write(tensors.get(i)).acquire()) {
          fill(lease, tensors.get(i), first + i);
        }
      }
    }
  }

  static void fill(Lease lease, Tensor tensor, int value) {
    DeviceStream stream = lease.stream();
    stream
        .device()
        .transfer()
        .fill(stream, lease.memory(tensor), 0, tensor.byteSize(), (byte) value);
  }

  /** Reads the tensors wherever they are. */
  static void assertFilledFrom(int first, Scope scope, List<Tensor> tensors) {
    for (int i = 0; i < tensors.size(); i++) {
      byte[] bytes = new byte[TENSOR_BYTES];
      scope.store().copyOut(tensors.get(i), Sink.of(bytes)).join();
      byte[] expected = new byte[TENSOR_BYTES];
      Arrays.fill(expected, (byte) (first + i));
      assertThat(Arrays.mismatch(bytes, expected)).as("in %s", tensors.get(i)).isEqualTo(-1);
    }
  }

  /** Leases each tensor first, so that what is read has been on the present device. */
  static void assertFilledOnDeviceFrom(int first, Scope scope, List<Tensor> tensors) {
    Headroom headroom = headroom();
    try (DeviceStream stream = headroom.device().newStream()) {
      tensors.forEach(tensor -> headroom.store().lease(stream).update(tensor).acquire().close());
    }
    assertFilledFrom(first, scope, tensors);
  }
}
