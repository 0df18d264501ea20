package dev.headroom.osgi;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.osgi.framework.BundleContext;
import org.osgi.framework.ServiceReference;
import org.osgi.util.tracker.ServiceTracker;

/** The registered providers of one SPI, by name. Any thread may ask it, under any lock. */
final class Catalog<T> extends ServiceTracker<T, Provider<T>> {
  private static final System.Logger LOG = System.getLogger(Catalog.class.getName());

  private final String kind;
  private final Function<T, String> nameOf;
  private final Runnable onChange;

  @GuardedBy("itself")
  private final List<Provider<T>> providers = new ArrayList<>();

  Catalog(
      BundleContext context,
      Class<T> spi,
      String kind,
      Function<T, String> nameOf,
      Runnable onChange) {
    super(context, spi, null);
    this.kind = kind;
    this.nameOf = nameOf;
    this.onChange = onChange;
  }

  @Override
  public @Nullable Provider<T> addingService(ServiceReference<T> reference) {
    T service = context.getService(reference);
    if (service == null) {
      return null;
    }
    Provider<T> provider;
    try {
      provider = new Provider<>(reference, service, nameOf.apply(service).strip());
    } catch (RuntimeException | LinkageError e) {
      LOG.log(
          System.Logger.Level.ERROR,
          "The %s %s cannot tell its name: %s".formatted(kind, service.getClass().getName(), e));
      context.ungetService(reference);
      return null;
    }
    synchronized (providers) {
      providers.add(provider);
    }
    onChange.run();
    return provider;
  }

  @Override
  public void modifiedService(ServiceReference<T> reference, Provider<T> provider) {
    onChange.run();
  }

  @Override
  public void removedService(ServiceReference<T> reference, Provider<T> provider) {
    synchronized (providers) {
      provider.hasLeft = true;
      providers.remove(provider);
    }
    onChange.run();
    context.ungetService(reference);
  }

  /** All of them by name, and the highest ranking of each name first. */
  List<Provider<T>> all() {
    synchronized (providers) {
      return providers.stream()
          .sorted(
              Comparator.<Provider<T>, String>comparing(each -> each.name)
                  .thenComparing(Provider::ranking, Comparator.reverseOrder()))
          .toList();
    }
  }

  /**
   * Finds the provider of a name with the highest ranking, and adds it to a set before it can
   * leave.
   *
   * @throws IllegalArgumentException if there is none, or no single one
   */
  Provider<T> take(String name, Set<Provider<?>> taken) {
    synchronized (providers) {
      List<Provider<T>> named =
          all().stream()
              .filter(each -> Settings.fold(each.name).equals(Settings.fold(name)))
              .toList();
      if (named.isEmpty()) {
        List<String> names = all().stream().map(each -> each.name).distinct().toList();
        throw new IllegalArgumentException(
            "There is no %s named '%s'. Start its bundle%s"
                .formatted(
                    kind,
                    name,
                    names.isEmpty() ? "" : ", or choose from " + String.join(", ", names)));
      }
      Provider<T> best = named.getFirst();
      List<Provider<T>> tied =
          named.stream().filter(each -> each.ranking() == best.ranking()).toList();
      // A bundle may both list a provider and register it itself.
      if (tied.stream().map(each -> each.service.getClass()).distinct().count() > 1) {
        throw new IllegalArgumentException(
            "More than one %s is named '%s': %s. Stop all but one, or give one a higher service.ranking"
                .formatted(kind, name, tied));
      }
      taken.add(best);
      return best;
    }
  }
}
