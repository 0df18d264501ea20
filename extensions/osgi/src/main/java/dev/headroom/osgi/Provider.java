package dev.headroom.osgi;

import java.util.Optional;
import org.osgi.framework.Constants;
import org.osgi.framework.FrameworkUtil;
import org.osgi.framework.ServiceReference;
import org.osgi.framework.wiring.BundleWiring;

/** One registered backend, policy or codec, which may leave at any time. */
final class Provider<T> {
  private static final System.Logger LOG = System.getLogger(Provider.class.getName());

  final T service;
  final String name;
  final long id;
  volatile boolean hasLeft;
  private final ServiceReference<T> reference;
  private final String bundleName;
  private volatile boolean classesLoaded;

  Provider(ServiceReference<T> reference, T service, String name) {
    this.reference = reference;
    this.service = service;
    this.name = name;
    id = (Long) reference.getProperty(Constants.SERVICE_ID);
    bundleName = reference.getBundle().getSymbolicName();
  }

  int ranking() {
    return reference.getProperty(Constants.SERVICE_RANKING) instanceof Integer given ? given : 0;
  }

  /** Keeps it working, for a runtime that cannot close yet, even if its bundle is refreshed. */
  void outliveBundle() {
    if (!classesLoaded) {
      classesLoaded = true;
      loadEveryClassBeside(service.getClass());
    }
  }

  /** A refreshed bundle's old loader loads no more classes, but those that it has go on working. */
  static void loadEveryClassBeside(Class<?> type) {
    BundleWiring wiring =
        Optional.ofNullable(FrameworkUtil.getBundle(type))
            .map(bundle -> bundle.adapt(BundleWiring.class))
            .orElse(null);
    if (wiring == null) {
      return;
    }
    int own = BundleWiring.LISTRESOURCES_LOCAL | BundleWiring.LISTRESOURCES_RECURSE;
    for (String file : wiring.listResources("/", "*.class", own)) {
      String name = file.substring(0, file.lastIndexOf('.')).replace('/', '.');
      try {
        Class.forName(name, false, type.getClassLoader());
      } catch (ClassNotFoundException | LinkageError e) {
        // Such as module-info, or one for a dependency that is optional.
        LOG.log(System.Logger.Level.TRACE, "Passing over " + name, e);
      }
    }
  }

  @Override
  public String toString() {
    return "%s of bundle %s".formatted(service.getClass().getName(), bundleName);
  }
}
