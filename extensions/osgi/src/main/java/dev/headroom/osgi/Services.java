package dev.headroom.osgi;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import dev.headroom.api.DeviceInfo;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.osgi.framework.Bundle;
import org.osgi.framework.BundleContext;
import org.osgi.framework.FrameworkUtil;
import org.osgi.framework.ServiceFactory;
import org.osgi.framework.ServiceRegistration;

/**
 * The two services of one configuration. Consumers' listeners run within these calls, which one
 * thread makes at a time.
 */
final class Services {
  private final BundleContext context;
  private final Consumers consumers;
  private final Function<String, Scope> newScope;
  private @Nullable ServiceRegistration<Headroom> runtime;
  private @Nullable ServiceRegistration<Scope> scopes;

  /** A scope belongs to its bundle and not to a use of the service, so letting go frees nothing. */
  private record PerBundle<T>(Function<Bundle, T> make) implements ServiceFactory<T> {
    @Override
    public T getService(Bundle bundle, ServiceRegistration<T> registration) {
      return make.apply(bundle);
    }

    @Override
    public void ungetService(Bundle bundle, ServiceRegistration<T> registration, T service) {}
  }

  Services(BundleContext context, Consumers consumers, Function<String, Scope> newScope) {
    this.context = context;
    this.consumers = consumers;
    this.newScope = newScope;
  }

  void offerScopes(String name) {
    var properties = FrameworkUtil.asDictionary(Map.of(Extender.NAME, name));
    if (scopes == null) {
      scopes =
          context.registerService(
              Scope.class,
              new PerBundle<>(bundle -> consumers.scopeOf(bundle, newScope)),
              properties);
    } else if (!name.equals(scopes.getReference().getProperty(Extender.NAME))) {
      scopes.setProperties(properties);
    }
  }

  void offerRuntime(String name, Headroom headroom) {
    if (runtime == null) {
      DeviceInfo device = headroom.device().info();
      runtime =
          context.registerService(
              Headroom.class,
              new PerBundle<>(bundle -> consumers.viewOf(bundle, headroom)),
              FrameworkUtil.asDictionary(
                  Map.of(
                      Extender.NAME, name, "backend", device.backend(), "device", device.name())));
    }
  }

  void withdrawRuntime() {
    ServiceRegistration<Headroom> old = runtime;
    runtime = null;
    if (old != null) {
      old.unregister();
    }
  }

  void withdrawBoth() {
    withdrawRuntime();
    ServiceRegistration<Scope> old = scopes;
    scopes = null;
    if (old != null) {
      old.unregister();
    }
  }
}
