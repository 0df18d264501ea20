package dev.headroom.internal;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The providers of one SPI, by name. One that fails to load does not take the others down. */
public final class Providers<T> {
  /** A broken class path can make ServiceLoader fail again and again at the same place. */
  private static final int MOST_FAILURES = 16;

  private final String kind;
  private final Map<String, List<T>> byName = new TreeMap<>();
  private final Set<String> failures = new LinkedHashSet<>();

  private Providers(String kind) {
    this.kind = kind;
  }

  /** Finds providers. Those that are passed in replace any of the same name. */
  public static <T> Providers<T> load(
      Class<T> spi, String kind, Function<T, String> nameOf, List<T> given) {
    Providers<T> providers = new Providers<>(kind);
    Set<Class<?>> seen = new HashSet<>();
    // This module's own loader too, since in a container the thread's does not see the built-ins.
    providers.addAll(ServiceLoader.load(spi, Providers.class.getClassLoader()), nameOf, seen);
    providers.addAll(ServiceLoader.load(spi), nameOf, seen);
    given.forEach(provider -> providers.byName.put(key(nameOf.apply(provider)), List.of(provider)));
    return providers;
  }

  private void addAll(ServiceLoader<T> loader, Function<T, String> nameOf, Set<Class<?>> seen) {
    Iterator<T> found = loader.iterator();
    for (int failed = 0; failed < MOST_FAILURES; ) {
      try {
        if (!found.hasNext()) {
          return;
        }
        T provider = found.next();
        if (seen.add(provider.getClass())) {
          byName.computeIfAbsent(key(nameOf.apply(provider)), _ -> new ArrayList<>()).add(provider);
        }
      } catch (ServiceConfigurationError | LinkageError | RuntimeException e) {
        failed++;
        failures.add(e.getMessage() + (e.getCause() == null ? "" : " (" + e.getCause() + ")"));
      }
    }
  }

  public List<T> all() {
    return byName.values().stream().flatMap(List::stream).toList();
  }

  /** The one provider with a name, in any letter case. */
  public T named(String name, String... otherChoices) {
    List<T> found = byName.getOrDefault(key(name), List.of());
    if (found.size() > 1) {
      throw new IllegalArgumentException(
          "More than one %s is named '%s': %s. Remove all but one"
              .formatted(
                  kind, name, found.stream().map(each -> each.getClass().getName()).toList()));
    }
    if (found.isEmpty()) {
      throw new IllegalArgumentException(
          "There is no %s named '%s'; %s".formatted(kind, name, describe(otherChoices)));
    }
    return found.getFirst();
  }

  public static String key(String name) {
    return name.strip().toLowerCase(Locale.ROOT);
  }

  private String describe(String... otherChoices) {
    String choices =
        Stream.concat(byName.keySet().stream(), Stream.of(otherChoices))
            .collect(Collectors.joining(", "));
    return (choices.isEmpty() ? "none was found" : "choose from " + choices)
        + (failures.isEmpty() ? "" : ". These failed to load: " + String.join("; ", failures));
  }
}
