package dev.headroom.internal;

import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.Spliterator;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The providers of one SPI, by name. One that fails to load does not take the others down. */
public final class Providers<T> {
  /** A broken class loader can make ServiceLoader fail again and again at the same place. */
  private static final int MOST_FAILURES = 1000;

  /** Stands for a provider whose class ServiceLoader could not even load. */
  private static final String UNIDENTIFIED = "(unknown)";

  /** A chain of causes may be a circle. */
  private static final int MOST_CAUSES = 16;

  private final String kind;
  private final Function<T, String> nameOf;
  private final Map<String, List<Named<T>>> bySpelling = new TreeMap<>();
  private final Set<Failure> failures = new LinkedHashSet<>();

  /** A provider, with the name that it gave when it was loaded. */
  record Named<T>(String name, T provider) {}

  /** A provider that did not get as far as telling its name. */
  record Failure(String className, String reason) {
    @Override
    public String toString() {
      return className.equals(UNIDENTIFIED) ? reason : className + " (" + reason + ")";
    }
  }

  private Providers(String kind, Function<T, String> nameOf) {
    this.kind = kind;
    this.nameOf = nameOf;
  }

  /**
   * Finds providers. Those that are passed in replace any of the same name.
   *
   * @param kind what messages call one, such as "codec"
   */
  public static <T> Providers<T> load(
      Class<T> spi, String kind, Function<T, String> nameOf, List<T> given) {
    Providers<T> providers = new Providers<>(kind, nameOf);
    // This module's own loader too, since in a container the thread's does not see the built-ins.
    ClassLoader own = Providers.class.getClassLoader();
    providers.addAll(ServiceLoader.load(spi, own));
    if (!Objects.equals(Thread.currentThread().getContextClassLoader(), own)) {
      providers.addAll(ServiceLoader.load(spi));
    }
    for (T provider : given) {
      providers.bySpelling.remove(spelling(nameOf.apply(provider)));
      providers.add(provider);
    }
    return providers;
  }

  /** Adds providers that are listed and not loaded. They clash with others as loaded ones do. */
  public Providers<T> withBuiltIn(List<T> builtIn) {
    builtIn.forEach(this::add);
    return this;
  }

  /** Those that loaded, sorted by name. */
  public List<T> all() {
    return loaded().map(Named::provider).toList();
  }

  /**
   * The one provider with a name, in any letter case and with any separator between its words.
   *
   * @param otherChoices names that the caller handles itself, for the message
   * @throws IllegalArgumentException if there is none, or several; the message lists what is there
   */
  public T named(String name, String... otherChoices) {
    List<Named<T>> found = bySpelling.getOrDefault(spelling(name), List.of());
    if (found.isEmpty()) {
      throw new IllegalArgumentException(
          "There is no %s named '%s'; %s%s"
              .formatted(kind, name, describeChoices(otherChoices), describeFailures()));
    }
    if (found.size() > 1) {
      throw new IllegalArgumentException(
          "More than one %s is named '%s': %s. Remove all but one; otherwise %s"
              .formatted(
                  kind,
                  found.getFirst().name(),
                  found.stream()
                      .map(each -> each.provider().getClass().getName())
                      .collect(Collectors.joining(" and ")),
                  describeChoices(otherChoices)));
    }
    return found.getFirst().provider();
  }

  /** A name as it is shown and compared: in lower case, without spaces around it. */
  public static String key(String name) {
    return name.strip().toLowerCase(Locale.ROOT);
  }

  Stream<Named<T>> loaded() {
    return bySpelling.values().stream().flatMap(List::stream);
  }

  Stream<Failure> failures() {
    return failures.stream();
  }

  /** A sentence to append to a message; empty if every provider loaded. */
  String describeFailures() {
    return failures.isEmpty()
        ? ""
        : failures()
            .map(Failure::toString)
            .collect(Collectors.joining("; ", ". These failed to load: ", ""));
  }

  /** The first cause on one line. What wraps it only repeats that loading failed. */
  static String reason(Throwable thrown) {
    Throwable first = thrown;
    for (int depth = 0; depth < MOST_CAUSES; depth++) {
      Throwable cause = first.getCause();
      if (cause == null) {
        break;
      }
      first = cause;
    }
    return first.toString().replaceAll("\\s*\\R\\s*", " ");
  }

  private void addAll(ServiceLoader<T> loader) {
    // An iterator over the stream would not carry on after a failure.
    Spliterator<ServiceLoader.Provider<T>> found = loader.stream().spliterator();
    for (int failed = 0; failed < MOST_FAILURES; ) {
      try {
        if (!found.tryAdvance(this::instantiate)) {
          return;
        }
      } catch (RuntimeException | Error e) {
        failed++;
        Throwable cause = e.getCause();
        failures.add(
            new Failure(
                UNIDENTIFIED,
                cause == null || e instanceof LinkageError
                    ? reason(e)
                    : e.getMessage() + ": " + reason(cause)));
      }
    }
  }

  private void instantiate(ServiceLoader.Provider<T> found) {
    try {
      add(found.get());
    } catch (Throwable e) {
      // A stranger's code may throw anything, checked exceptions included.
      String className = found.type().getName();
      if (failures().noneMatch(earlier -> earlier.className().equals(className))) {
        failures.add(new Failure(className, reason(e)));
      }
    }
  }

  private void add(T provider) {
    String name = nameOf.apply(provider);
    if (name == null || spelling(name).isEmpty()) {
      throw new IllegalArgumentException("This %s has no name".formatted(kind));
    }
    List<Named<T>> namesakes = bySpelling.computeIfAbsent(spelling(name), _ -> new ArrayList<>());
    // Two class loaders may lead to one provider.
    if (namesakes.stream().noneMatch(other -> other.provider().getClass() == provider.getClass())) {
      namesakes.add(new Named<>(key(name), provider));
    }
  }

  private static String spelling(String name) {
    return key(name).replaceAll("[-_\\s]", "");
  }

  private String describeChoices(String... otherChoices) {
    String choices =
        Stream.concat(
                bySpelling.values().stream()
                    .filter(named -> named.size() == 1)
                    .map(named -> named.getFirst().name()),
                Stream.of(otherChoices))
            .collect(Collectors.joining(", "));
    return choices.isEmpty() ? "there is none to choose from" : "choose from " + choices;
  }
}
