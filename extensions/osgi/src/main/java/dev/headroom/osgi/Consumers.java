package dev.headroom.osgi;

import dev.headroom.Headroom;
import dev.headroom.Scope;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.osgi.framework.Bundle;
import org.osgi.framework.BundleContext;

/** Which bundle owns which scopes. Any thread may use it. */
final class Consumers {
  private static final System.Logger LOG = System.getLogger(Consumers.class.getName());

  private final Map<Bundle, Consumer> byBundle = new ConcurrentHashMap<>();

  /** One bundle, from one start until it stops. */
  private static final class Consumer {
    final BundleContext context;
    final Set<Scope> scopes = ConcurrentHashMap.newKeySet();
    volatile @Nullable Scope main;
    volatile boolean stopped;

    Consumer(BundleContext context) {
      this.context = context;
    }

    Scope own(Scope scope) {
      scopes.add(scope);
      scope.attach(() -> scopes.remove(scope));
      if (stopped) {
        scope.close();
        throw new IllegalStateException("The bundle has stopped, and can own no scope");
      }
      return scope;
    }
  }

  /** The bundle's own scope: the same one until it stops, or closes it. */
  Scope scopeOf(Bundle bundle, Function<String, Scope> newScope) {
    Consumer consumer = consumer(bundle);
    Scope scope = consumer.main;
    if (scope == null || !consumer.scopes.contains(scope)) {
      String name = bundle.getSymbolicName();
      scope = consumer.own(newScope.apply(name != null ? name : bundle.toString()));
      consumer.main = scope;
    }
    return scope;
  }

  /** A runtime as a bundle sees it: it owns the scopes that it makes, but not the runtime. */
  Headroom viewOf(Bundle bundle, Headroom runtime) {
    Consumer consumer = consumer(bundle);
    InvocationHandler handler =
        (view, method, arguments) -> {
          try {
            return switch (method.getName()) {
              case "close" -> null;
              case "moveTo", "retire" ->
                  throw new UnsupportedOperationException(
                      "This runtime is shared; change its configuration instead");
              case "newScope", "newScopeWithTotalLimit" ->
                  consumer.own((Scope) method.invoke(runtime, arguments));
              case "equals" -> isSame(view, arguments[0]);
              default -> method.invoke(runtime, arguments);
            };
          } catch (InvocationTargetException e) {
            throw e.getCause();
          }
        };
    return (Headroom)
        Proxy.newProxyInstance(
            Headroom.class.getClassLoader(), new Class<?>[] {Headroom.class}, handler);
  }

  @SuppressWarnings("ReferenceEquality") // It is what a view's equals means.
  private static boolean isSame(Object view, @Nullable Object other) {
    return view == other;
  }

  private Consumer consumer(Bundle bundle) {
    return byBundle.computeIfAbsent(bundle, _ -> new Consumer(bundle.getBundleContext()));
  }

  /** Frees the scopes of a bundle that has stopped, whatever it has left open. */
  void release(Bundle bundle, Duration grace) {
    Consumer consumer = byBundle.remove(bundle);
    if (consumer == null) {
      return;
    }
    consumer.stopped = true;
    long start = System.nanoTime();
    for (Scope scope : List.copyOf(consumer.scopes)) {
      try {
        Duration left = grace.minusNanos(System.nanoTime() - start);
        scope.abort(left.isNegative() ? Duration.ZERO : left);
      } catch (RuntimeException | LinkageError e) {
        LOG.log(System.Logger.Level.ERROR, "Closing %s failed: %s".formatted(scope, e));
      }
    }
  }

  /** Frees every scope that has no lease or buffer in use, or whose bundle has stopped. */
  void releaseIdle() {
    byBundle.forEach(
        (bundle, consumer) -> {
          if (!consumer.context.equals(bundle.getBundleContext())) {
            release(bundle, Duration.ZERO);
          }
          for (Scope scope : consumer.scopes) {
            try {
              if (scope.statistics().activeBlocks() == 0) {
                scope.close();
              }
            } catch (RuntimeException | LinkageError e) {
              LOG.log(System.Logger.Level.DEBUG, "A scope is still in use", e);
            }
          }
        });
  }

  boolean haveScopes() {
    return byBundle.values().stream().anyMatch(consumer -> !consumer.scopes.isEmpty());
  }
}
