package dev.headroom.osgi;

import dev.headroom.pool.Placement;
import java.net.URL;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;
import org.osgi.framework.Bundle;
import org.osgi.framework.BundleContext;
import org.osgi.framework.BundleEvent;
import org.osgi.framework.FrameworkUtil;
import org.osgi.framework.ServiceRegistration;
import org.osgi.framework.wiring.BundleWiring;
import org.osgi.util.tracker.BundleTracker;

/**
 * Registers, for each active bundle, the providers that it lists for {@link ServiceLoader}. A
 * provider therefore needs no code for OSGi. They are withdrawn as the bundle begins to stop, while
 * its classes still load.
 */
final class Extender extends BundleTracker<List<ServiceRegistration<?>>> {
  /** The service property with the name by which a provider or runtime is chosen. */
  static final String NAME = "name";

  private static final System.Logger LOG = System.getLogger(Extender.class.getName());
  private static final String FOLDER = "META-INF/services";

  /** An unreadable list makes ServiceLoader fail again and again at the same place. */
  private static final int MOST_FAILURES = 16;

  private final Executor asOneChange;

  /** The executor runs its task at once, and only afterwards reacts to what that changed. */
  Extender(BundleContext context, Executor asOneChange) {
    super(context, Bundle.ACTIVE, null);
    this.asOneChange = asOneChange;
  }

  @Override
  public @Nullable List<ServiceRegistration<?>> addingBundle(
      Bundle bundle, @Nullable BundleEvent event) {
    BundleWiring wiring = bundle.adapt(BundleWiring.class);
    List<URL> lists = wiring == null ? null : wiring.findEntries(FOLDER, "dev.headroom.*", 0);
    if (lists == null || lists.isEmpty()) {
      return null;
    }
    List<ServiceRegistration<?>> services = new ArrayList<>();
    asOneChange.execute(
        () -> {
          lists.stream()
              .map(url -> url.getPath().substring(url.getPath().lastIndexOf('/') + 1))
              .distinct()
              .forEach(spi -> registerListed(bundle, spi, services));
          if (bundle.equals(FrameworkUtil.getBundle(Placement.class))) {
            registerBuiltInPlacements(bundle, services);
          }
        });
    return services;
  }

  @Override
  public void removedBundle(
      Bundle bundle, @Nullable BundleEvent event, List<ServiceRegistration<?>> services) {
    asOneChange.execute(() -> services.forEach(ServiceRegistration::unregister));
  }

  private static void registerListed(
      Bundle bundle, String spiName, List<ServiceRegistration<?>> services) {
    Class<?> spi;
    try {
      spi = bundle.loadClass(spiName);
    } catch (ClassNotFoundException | LinkageError e) {
      report(bundle, spiName, "it does not import that package");
      return;
    }
    Iterator<?> providers =
        ServiceLoader.load(spi, bundle.adapt(BundleWiring.class).getClassLoader()).iterator();
    for (int failures = 0; failures < MOST_FAILURES; ) {
      try {
        if (!providers.hasNext()) {
          return;
        }
        Object provider = providers.next();
        services.add(register(bundle, spi, provider, spi.getMethod(NAME).invoke(provider)));
      } catch (ServiceConfigurationError
          | LinkageError
          | ReflectiveOperationException
          | RuntimeException e) {
        failures++;
        String message = Objects.requireNonNullElse(e.getMessage(), "name() failed");
        report(bundle, spiName, e.getCause() == null ? message : message + ": " + e.getCause());
      }
    }
  }

  private static void registerBuiltInPlacements(
      Bundle bundle, List<ServiceRegistration<?>> services) {
    // Placement.all() also asks the thread's loader, which may see anything.
    Thread thread = Thread.currentThread();
    ClassLoader before = thread.getContextClassLoader();
    thread.setContextClassLoader(ClassLoader.getPlatformClassLoader());
    List<Placement> builtIn;
    try {
      builtIn = Placement.all();
    } finally {
      thread.setContextClassLoader(before);
    }
    builtIn.forEach(each -> services.add(register(bundle, Placement.class, each, each.name())));
  }

  private static ServiceRegistration<?> register(
      Bundle bundle, Class<?> spi, Object provider, Object name) {
    return bundle
        .getBundleContext()
        .registerService(spi.getName(), provider, FrameworkUtil.asDictionary(Map.of(NAME, name)));
  }

  private static void report(Bundle bundle, String spi, String problem) {
    LOG.log(
        System.Logger.Level.ERROR,
        "Bundle %s lists a provider of %s that cannot be loaded: %s"
            .formatted(bundle.getSymbolicName(), spi, problem));
  }
}
