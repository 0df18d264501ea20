package dev.headroom.osgi;

import org.jspecify.annotations.Nullable;

/** A mistake in a configuration, which no provider's arrival would mend. */
final class BadSettingException extends IllegalArgumentException {
  private static final long serialVersionUID = 1;

  /** The key as the configuration spells it; null if the mistake is not in one key. */
  final @Nullable String key;

  BadSettingException(@Nullable String key, String message, @Nullable Throwable cause) {
    super(message, cause);
    this.key = key;
  }
}
