package dev.headroom.osgi;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.ByteSize;
import dev.headroom.codec.Codec;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;

/** Settings, with the providers that they name, ready to be opened once. */
final class Recipe {
  private static final String NO_CODEC = "none";

  final Settings settings;

  /** Equal for recipes that one running runtime can serve. It refers to no provider. */
  final Object identity;

  final boolean hasDevice;

  /** What the runtime depends on. A codec joins when it is first used. */
  private final Set<Provider<?>> providers = ConcurrentHashMap.newKeySet();

  private final Headroom.Builder builder = Headroom.builder();

  /**
   * Finds the providers.
   *
   * @throws RuntimeException if one is missing; the message lists what is there
   */
  static Recipe of(Settings settings, Catalogs catalogs) {
    return new Recipe(settings, catalogs, true);
  }

  /** A runtime that keeps the tensors while the configured one cannot be had. */
  static Recipe withoutDevice(Settings settings, Catalogs catalogs) {
    return new Recipe(
        settings.only(
            Settings.Key.HOST_BUDGET,
            Settings.Key.DISK_BUDGET,
            Settings.Key.SPILL_FOLDER,
            Settings.Key.DEDUPLICATION),
        catalogs,
        false);
  }

  private Recipe(Settings settings, Catalogs catalogs, boolean hasDevice) {
    this.settings = settings;
    this.hasDevice = hasDevice;
    settings.applyTo(builder);
    Catalog<Codec> codecs = catalogs.codecs();
    builder.codecLookup(name -> codecs.take(name, providers).service);
    Set<Provider<?>> chosen = new HashSet<>();
    if (hasDevice) {
      boolean byIndex = settings.get(Settings.Key.DEVICE_INDEX).isPresent();
      String name =
          settings.get(Settings.Key.BACKEND).orElseGet(() -> catalogs.defaultBackend(byIndex));
      Backend backend = catalogs.backends().take(name, chosen).service;
      builder.backend(settings.configure(backend));
    } else {
      builder.device(NoDevice.open()).deviceBudget(new ByteSize(0));
    }
    settings
        .get(Settings.Key.PLACEMENT)
        .ifPresent(name -> builder.placement(catalogs.placements().take(name, chosen).service));
    settings
        .get(Settings.Key.EVICTION)
        .ifPresent(name -> builder.eviction(catalogs.evictions().take(name, chosen).service));
    settings
        .get(Settings.Key.CODEC)
        .filter(name -> !name.equalsIgnoreCase(NO_CODEC))
        .ifPresent(name -> builder.codec(codecs.take(name, chosen).name));
    providers.addAll(chosen);
    identity =
        List.of(
            settings.fixedPart(), chosen.stream().map(each -> each.id).collect(Collectors.toSet()));
  }

  Headroom open() {
    return builder.open();
  }

  /** Whether every provider that the runtime has used is still registered. */
  boolean isWhole() {
    return providers.stream().noneMatch(provider -> provider.hasLeft);
  }

  /** The quoted names of those that are not. */
  List<String> departed() {
    return providers.stream()
        .filter(provider -> provider.hasLeft)
        .map(provider -> "'" + provider.name + "'")
        .sorted()
        .toList();
  }

  /** Keeps the runtime working after the bundles that have left are refreshed. */
  void outliveBundles() {
    providers.stream().filter(provider -> provider.hasLeft).forEach(Provider::outliveBundle);
  }

  /** The same, for a runtime that will not hear when the others leave. */
  void outliveEveryBundle() {
    providers.forEach(Provider::outliveBundle);
  }
}
