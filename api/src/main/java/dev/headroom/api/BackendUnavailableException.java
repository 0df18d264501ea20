package dev.headroom.api;

import org.jspecify.annotations.Nullable;

/** The backend or device that was asked for cannot be used here. */
public final class BackendUnavailableException extends HeadroomException {
  private static final long serialVersionUID = 1;

  /** The message names the cause and, where there is one, the remedy. */
  public BackendUnavailableException(String message) {
    super(message);
  }

  /** The same, with the failure that led to it. */
  public BackendUnavailableException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
