package dev.headroom.api;

import org.jspecify.annotations.Nullable;

/** A driver call, or work on a stream, has failed. */
public class DeviceException extends HeadroomException {
  private static final long serialVersionUID = 1;

  /** The message names the cause and, where there is one, the remedy. */
  public DeviceException(String message) {
    super(message);
  }

  /** The same, with the failure that led to it. */
  public DeviceException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
