package dev.headroom.osgi;

import static dev.headroom.it.fuzz.Oracle.require;
import static dev.headroom.it.fuzz.Oracle.requireEqual;

import dev.headroom.it.fuzz.Oracle;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/** Checks an OSGi configuration for the fuzzer, from within the package that hides its parser. */
public final class ConfigurationOracle {
  private ConfigurationOracle() {}

  public static boolean accepts(Map<String, String> properties) {
    Optional<Settings> read = Oracle.parse(() -> parse(properties));
    read.ifPresent(
        settings -> {
          require(!settings.drainLimit().isNegative(), "a drain limit is not negative");
          Map<String, String> plain = new HashMap<>();
          settings.values().forEach((key, value) -> plain.put(key.toString(), value));
          settings.backendOptions().forEach((key, value) -> plain.put("backend." + key, value));
          requireEqual(settings, Settings.parse(plain), "settings in their plain spelling");
        });
    return read.isPresent();
  }

  private static Settings parse(Map<String, String> properties) {
    try {
      return Settings.parse(properties);
    } catch (BadSettingException refusal) {
      require(refusal.key != null, "a refusal names its key");
      throw new IllegalArgumentException(refusal.getMessage(), refusal);
    }
  }
}
