package dev.headroom.api;

import org.jspecify.annotations.Nullable;

/**
 * The driver has no room for an allocation. The device is unharmed, so freeing and retrying works.
 */
public final class AllocationRefusedException extends DeviceException {
  private static final long serialVersionUID = 1;

  /** The message names the cause and, where there is one, the remedy. */
  public AllocationRefusedException(String message) {
    super(message);
  }

  /** The same, with the failure that led to it. */
  public AllocationRefusedException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
