package dev.headroom.shard;

import dev.headroom.api.HeadroomException;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Ranks could not connect, they disagreed, or one of them failed. The job cannot go on. */
public final class CollectiveException extends HeadroomException {
  private static final long serialVersionUID = 1;

  private final @Nullable String originalType;

  /** The message names the cause and, where there is one, the remedy. */
  public CollectiveException(String message) {
    this(message, null, null);
  }

  /** The same, with the failure that led to it. */
  public CollectiveException(String message, @Nullable Throwable cause) {
    this(message, cause, null);
  }

  CollectiveException(String message, @Nullable Throwable cause, @Nullable String originalType) {
    super(message, cause);
    this.originalType = originalType;
  }

  /**
   * If a rank {@linkplain Communicator#abort aborted}, the class name of what it gave as the cause.
   * It lets all processes exit with the same status.
   */
  public Optional<String> originalType() {
    return Optional.ofNullable(originalType);
  }

  /** The same failure with the current stack trace, for another call to throw. */
  CollectiveException again() {
    return new CollectiveException(String.valueOf(getMessage()), getCause(), originalType);
  }
}
