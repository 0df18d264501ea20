package dev.headroom.api;

import org.jspecify.annotations.Nullable;

/** A file or other source of data is missing, malformed, or cannot be read or written. */
public final class DataException extends HeadroomException {
  private static final long serialVersionUID = 1;

  /** The message names the cause and, where there is one, the remedy. */
  public DataException(String message) {
    super(message);
  }

  /** The same, with the failure that led to it. */
  public DataException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
