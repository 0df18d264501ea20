package dev.headroom.osgi;

import java.util.Dictionary;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.osgi.framework.BundleContext;
import org.osgi.framework.BundleEvent;
import org.osgi.framework.FrameworkUtil;
import org.osgi.framework.SynchronousBundleListener;
import org.osgi.service.cm.ConfigurationException;
import org.osgi.service.cm.ManagedServiceFactory;

/** Passes changes of configurations, providers and bundles on to each configured runtime. */
final class Runtimes implements ManagedServiceFactory, SynchronousBundleListener {
  static final String PID = "dev.headroom";
  static final String FACTORY_PID = "dev.headroom.runtime";

  private final BundleContext context;
  private final Catalogs catalogs;
  private final Map<String, ConfiguredRuntime> byPid = new ConcurrentHashMap<>();
  private final Set<Thread> midChange = ConcurrentHashMap.newKeySet();
  private boolean closed;

  Runtimes(BundleContext context) {
    this.context = context;
    catalogs = new Catalogs(context, this::providersChanged);
  }

  void open() {
    catalogs.each().forEach(Catalog::open);
    context.addBundleListener(this);
  }

  void close() {
    synchronized (this) {
      closed = true;
    }
    byPid.values().forEach(ConfiguredRuntime::close);
    context.removeBundleListener(this);
    byPid.clear();
    catalogs.each().forEach(Catalog::close);
  }

  /** Runs what adds or removes several providers, so that the tensors move only once for all. */
  void asOneChange(Runnable change) {
    boolean outermost = midChange.add(Thread.currentThread());
    try {
      change.run();
    } finally {
      if (outermost) {
        midChange.remove(Thread.currentThread());
        providersChanged();
      }
    }
  }

  private void providersChanged() {
    if (!midChange.contains(Thread.currentThread())) {
      List.copyOf(byPid.values()).forEach(ConfiguredRuntime::providersChanged);
    }
  }

  @Override
  public String getName() {
    return "Headroom runtimes";
  }

  @Override
  public void updated(String pid, @Nullable Dictionary<String, ?> properties)
      throws ConfigurationException {
    if (properties == null) {
      deleted(pid);
      return;
    }
    ConfiguredRuntime runtime;
    synchronized (this) {
      if (closed) {
        return;
      }
      runtime = byPid.computeIfAbsent(pid, _ -> new ConfiguredRuntime(context, pid, catalogs));
    }
    runtime.configure(FrameworkUtil.asMap(properties));
  }

  @Override
  public void deleted(String pid) {
    ConfiguredRuntime runtime = byPid.get(pid);
    if (runtime != null) {
      runtime.unconfigure();
    }
  }

  @Override
  public void bundleChanged(BundleEvent event) {
    if (event.getType() == BundleEvent.STOPPED) {
      byPid.values().forEach(runtime -> runtime.bundleStopped(event.getBundle()));
    }
  }
}
