package dev.headroom.osgi;

import dev.headroom.api.Availability;
import dev.headroom.api.Backend;
import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.DeviceInfo;
import dev.headroom.codec.Codec;
import dev.headroom.pool.Placement;
import dev.headroom.store.EvictionPolicy;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import org.osgi.framework.BundleContext;

/** The providers that a runtime is made of. */
record Catalogs(
    Catalog<Backend> backends,
    Catalog<Placement> placements,
    Catalog<EvictionPolicy> evictions,
    Catalog<Codec> codecs) {

  Catalogs(BundleContext context, Runnable onChange) {
    this(
        new Catalog<>(context, Backend.class, "backend", Backend::name, onChange),
        new Catalog<>(context, Placement.class, "placement", Placement::name, onChange),
        new Catalog<>(
            context, EvictionPolicy.class, "eviction policy", EvictionPolicy::name, onChange),
        new Catalog<>(context, Codec.class, "codec", Codec::name, onChange));
  }

  List<Catalog<?>> each() {
    return List.of(backends, placements, evictions, codecs);
  }

  /** The name of the backend that a builder would take, with an index given or without. */
  String defaultBackend(boolean byIndex) {
    List<Provider<Backend>> all = backends.all();
    List<Provider<Backend>> usable =
        all.stream().filter(each -> probe(each).isAvailable()).toList();
    Optional<Backend> discrete =
        byIndex
            ? Optional.empty()
            : Backend.firstWithDiscreteGpu(usable.stream().map(each -> each.service).toList());
    return discrete
        .flatMap(
            backend -> usable.stream().filter(each -> each.service.equals(backend)).findFirst())
        .or(() -> usable.stream().filter(Catalogs::hasGpu).findFirst())
        .or(() -> usable.stream().filter(each -> each.name.equals("host")).findFirst())
        .or(() -> usable.stream().findFirst())
        .map(each -> each.name)
        .orElseThrow(
            () ->
                new BackendUnavailableException(
                    all.stream()
                        .map(each -> " (%s: %s)".formatted(each.name, probe(each)))
                        .collect(
                            Collectors.joining(
                                "",
                                "No backend has a device",
                                ". Start headroom-backend-host, which needs no driver"))));
  }

  private static boolean hasGpu(Provider<Backend> backend) {
    return probe(backend).devices().stream().anyMatch(each -> each.kind() == DeviceInfo.Kind.GPU);
  }

  // A stranger's backend may break the rule that probing never throws.
  private static Availability probe(Provider<Backend> backend) {
    try {
      return backend.service.availability();
    } catch (RuntimeException | LinkageError e) {
      return Availability.unavailable(e.toString());
    }
  }
}
