package dev.headroom.osgi;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;
import org.osgi.framework.BundleActivator;
import org.osgi.framework.BundleContext;
import org.osgi.framework.Constants;
import org.osgi.framework.FrameworkUtil;
import org.osgi.service.cm.ManagedService;
import org.osgi.service.cm.ManagedServiceFactory;

/** Starts and stops the bundle. Only the framework calls it. */
public final class Activator implements BundleActivator {
  private final Deque<Runnable> undo = new ArrayDeque<>();

  /** For the framework. */
  public Activator() {}

  @Override
  public void start(BundleContext context) {
    Runtimes runtimes = new Runtimes(context);
    Extender extender = new Extender(context, runtimes::asOneChange);
    extender.open();
    undo.push(extender::close);
    runtimes.open();
    undo.push(runtimes::close);
    ManagedService single = properties -> runtimes.updated(Runtimes.PID, properties);
    offer(context, ManagedService.class, single, Runtimes.PID);
    offer(context, ManagedServiceFactory.class, runtimes, Runtimes.FACTORY_PID);
  }

  private <T> void offer(BundleContext context, Class<T> type, T service, String pid) {
    var properties = FrameworkUtil.asDictionary(Map.of(Constants.SERVICE_PID, pid));
    undo.push(context.registerService(type, service, properties)::unregister);
  }

  @Override
  public void stop(BundleContext context) {
    while (!undo.isEmpty()) {
      undo.pop().run();
    }
  }
}
