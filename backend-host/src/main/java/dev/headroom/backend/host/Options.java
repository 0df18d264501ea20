package dev.headroom.backend.host;

import dev.headroom.api.ByteSize;
import java.util.Locale;
import java.util.Map;
import java.util.OptionalLong;

/** The backend's settings. */
record Options(int devices, OptionalLong memoryBytes, OptionalLong linkBytesPerSecond) {
  static final Options DEFAULT = new Options(1, OptionalLong.empty(), OptionalLong.empty());

  /** Far more than any machine has GPUs, and few enough to list. */
  private static final int MOST_DEVICES = 4096;

  Options with(Map<String, String> changes) {
    int count = devices;
    OptionalLong memory = memoryBytes;
    OptionalLong rate = linkBytesPerSecond;
    for (Map.Entry<String, String> option : changes.entrySet()) {
      String value = option.getValue().strip();
      switch (option.getKey().strip().toLowerCase(Locale.ROOT)) {
        case "devices" -> count = parseCount(value);
        case "memory" -> memory = parseSize("memory", value);
        case "link-rate" -> rate = parseSize("link-rate", value.replaceFirst("(?i)/s$", ""));
        default ->
            throw new IllegalArgumentException(
                "The host backend has no option '%s'; it takes devices, link-rate and memory"
                    .formatted(option.getKey()));
      }
    }
    return new Options(count, memory, rate);
  }

  private static int parseCount(String text) {
    int count = text.matches("\\d{1,9}") ? Integer.parseInt(text) : 0;
    if (count < 1 || count > MOST_DEVICES) {
      throw new IllegalArgumentException(
          "The host backend's devices must be a number from 1 to %d, not '%s'"
              .formatted(MOST_DEVICES, text));
    }
    return count;
  }

  private static OptionalLong parseSize(String name, String text) {
    long bytes;
    try {
      bytes = ByteSize.parse(text).bytes();
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "The host backend's %s: %s".formatted(name, e.getMessage()), e);
    }
    if (bytes == 0) {
      throw new IllegalArgumentException(
          "The host backend's %s must be above zero; leave it out for no limit".formatted(name));
    }
    return OptionalLong.of(bytes);
  }
}
