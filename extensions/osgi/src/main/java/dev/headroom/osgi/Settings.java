package dev.headroom.osgi;

import dev.headroom.Headroom;
import dev.headroom.api.Backend;
import dev.headroom.api.Budget;
import dev.headroom.api.ByteSize;
import dev.headroom.store.Deduplication;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** One configuration, checked as far as it can be without providers. Immutable. */
record Settings(Map<Key, String> values, Map<String, String> backendOptions) {
  static final Settings DEFAULTS = new Settings(Map.of(), Map.of());

  private static final Duration DEFAULT_DRAIN_LIMIT = Duration.ofSeconds(10);
  private static final String BACKEND_OPTION = "backend.";
  private static final Pattern DURATION =
      Pattern.compile("(\\d{1,9}(?:\\.\\d+)?)\\s*(ms|s|min|h)", Pattern.CASE_INSENSITIVE);

  /** What Configuration Admin and the tools that feed it add by themselves. */
  private static final List<String> FOREIGN_PREFIXES =
      List.of("service.", "felix.", "org.apache.", ":configurator:", ".");

  /** A key, spelt in lower case with hyphens. */
  enum Key {
    NAME,
    BACKEND,
    DEVICE_INDEX,
    DEVICE_BUDGET,
    SET_ASIDE,
    HOST_BUDGET,
    DISK_BUDGET,
    SPILL_FOLDER,
    PLACEMENT,
    EVICTION,
    CODEC,
    DEDUPLICATION,
    VIRTUAL_MEMORY,
    IDLE_AGE,
    PRESSURE_INTERVAL,
    PRESSURE_THRESHOLD,
    SCOPE_LIMIT,
    DRAIN_LIMIT;

    @Override
    public String toString() {
      return spell(this);
    }
  }

  /**
   * Reads keys in any letter case and with any separator. A blank value leaves the default.
   *
   * @throws BadSettingException naming the first key or value that is wrong
   */
  static Settings parse(Map<String, ?> properties) {
    Map<Key, String> values = new EnumMap<>(Key.class);
    Map<String, String> options = new TreeMap<>();
    new TreeMap<String, Object>(properties)
        .forEach(
            (given, object) -> {
              String lower = given.strip().toLowerCase(Locale.ROOT);
              String value = object.toString().strip();
              if (value.isEmpty() || FOREIGN_PREFIXES.stream().anyMatch(lower::startsWith)) {
                return;
              }
              if (lower.startsWith(BACKEND_OPTION)) {
                options.put(given.strip().substring(BACKEND_OPTION.length()), value);
                return;
              }
              try {
                Key key = choose(Key.values(), given, "There is no key");
                if (values.put(key, value) != null) {
                  throw new IllegalArgumentException(
                      "%s is given twice; remove one".formatted(key));
                }
                new Settings(Map.of(key, value), Map.of()).applyTo(Headroom.builder());
              } catch (IllegalArgumentException e) {
                throw new BadSettingException(given, String.valueOf(e.getMessage()), e);
              }
            });
    if (!options.isEmpty() && !values.containsKey(Key.BACKEND)) {
      throw new BadSettingException(
          Key.BACKEND.toString(),
          "The options %s are for one backend; name it with the key backend"
              .formatted(options.keySet()),
          null);
    }
    return new Settings(Map.copyOf(values), Map.copyOf(options));
  }

  /**
   * Returns the backend with these settings' options.
   *
   * @throws BadSettingException if it refuses them
   */
  Backend configure(Backend backend) {
    try {
      return backend.withOptions(backendOptions);
    } catch (IllegalArgumentException e) {
      String key =
          backendOptions.size() == 1
              ? BACKEND_OPTION + backendOptions.keySet().iterator().next()
              : null;
      throw new BadSettingException(key, String.valueOf(e.getMessage()), e);
    }
  }

  Optional<String> get(Key key) {
    return Optional.ofNullable(values.get(key));
  }

  Duration drainLimit() {
    return get(Key.DRAIN_LIMIT).map(Settings::duration).orElse(DEFAULT_DRAIN_LIMIT);
  }

  Optional<ByteSize> scopeLimit() {
    return get(Key.SCOPE_LIMIT).map(ByteSize::parse);
  }

  Optional<Budget> deviceBudget() {
    return get(Key.DEVICE_BUDGET).map(Budget::parse);
  }

  /** Leaves out what can change in a running runtime. */
  Settings fixedPart() {
    Map<Key, String> fixed = new TreeMap<>(values);
    fixed.remove(Key.DRAIN_LIMIT);
    fixed.remove(Key.SCOPE_LIMIT);
    fixed.replace(Key.DEVICE_BUDGET, "given");
    return new Settings(fixed, backendOptions);
  }

  /** Keeps only these keys. */
  Settings only(Key... keys) {
    Map<Key, String> kept = new TreeMap<>(values);
    kept.keySet().retainAll(List.of(keys));
    return new Settings(kept, Map.of());
  }

  /** Sets everything but the providers. */
  void applyTo(Headroom.Builder builder) {
    BiConsumer<Key, String> setter =
        (key, value) -> {
          switch (key) {
            case DEVICE_INDEX -> builder.deviceIndex(Integer.parseInt(value));
            case DEVICE_BUDGET -> builder.deviceBudget(Budget.parse(value));
            case SET_ASIDE -> builder.setAside(ByteSize.parse(value));
            case HOST_BUDGET -> builder.hostBudget(Budget.parse(value));
            case DISK_BUDGET -> builder.diskBudget(Budget.parse(value));
            case SPILL_FOLDER -> builder.spillFolder(Path.of(value));
            case DEDUPLICATION ->
                builder.deduplication(choose(Deduplication.values(), value, "There is no mode"));
            case VIRTUAL_MEMORY -> builder.virtualMemory(truth(value));
            case IDLE_AGE -> builder.idleAge(duration(value));
            case PRESSURE_INTERVAL -> builder.pressureInterval(duration(value));
            case PRESSURE_THRESHOLD -> builder.pressureThreshold(Double.parseDouble(value));
            case SCOPE_LIMIT -> {
              var _ = scopeLimit();
            }
            case DRAIN_LIMIT -> {
              var _ = drainLimit();
            }
            case NAME, BACKEND, PLACEMENT, EVICTION, CODEC -> {}
          }
        };
    new TreeMap<>(values)
        .forEach(
            (key, value) -> {
              try {
                setter.accept(key, value);
              } catch (NumberFormatException e) {
                throw new IllegalArgumentException(
                    "%s: '%s' is not a number that it takes".formatted(key, value), e);
              } catch (IllegalArgumentException e) {
                throw new IllegalArgumentException(key + ": " + e.getMessage(), e);
              }
            });
  }

  /** Equal for all spellings of a name. */
  static String fold(String name) {
    return name.toLowerCase(Locale.ROOT).replaceAll("[-_.\\s]", "");
  }

  private static <E extends Enum<E>> E choose(E[] choices, String given, String complaint) {
    return Arrays.stream(choices)
        .filter(choice -> fold(choice.name()).equals(fold(given)))
        .findFirst()
        .orElseThrow(
            () ->
                new IllegalArgumentException(
                    Arrays.stream(choices)
                        .map(Settings::spell)
                        .collect(
                            Collectors.joining(
                                ", ", "%s '%s'; choose from ".formatted(complaint, given), ""))));
  }

  private static String spell(Enum<?> constant) {
    return constant.name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  private static boolean truth(String text) {
    return switch (fold(text)) {
      case "true", "yes", "on" -> true;
      case "false", "no", "off" -> false;
      default -> throw new IllegalArgumentException("'%s' is not true or false".formatted(text));
    };
  }

  private static Duration duration(String text) {
    Matcher parts = DURATION.matcher(text.equals("0") ? "0s" : text);
    if (!parts.matches()) {
      throw new IllegalArgumentException(
          "'%s' is not a time; write it with a unit, as in 500ms, 10s, 2min or 1h".formatted(text));
    }
    long unitMillis =
        switch (fold(parts.group(2))) {
          case "ms" -> 1;
          case "s" -> 1000;
          case "min" -> 60_000;
          default -> 3_600_000;
        };
    return Duration.ofMillis(Math.round(Double.parseDouble(parts.group(1)) * unitMillis));
  }
}
