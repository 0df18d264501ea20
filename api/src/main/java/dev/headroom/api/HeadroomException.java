package dev.headroom.api;

import org.jspecify.annotations.Nullable;

/** The parent of Headroom's own failures. Their serial forms last for one release only. */
public class HeadroomException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The message names the cause and, where there is one, the remedy. */
  public HeadroomException(String message) {
    super(message);
  }

  /** The same, with the failure that led to it. */
  public HeadroomException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
