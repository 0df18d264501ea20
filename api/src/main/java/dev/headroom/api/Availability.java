package dev.headroom.api;

import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** What probing a {@link Backend} found: its devices, or why there are none. Immutable. */
public final class Availability {
  private final List<DeviceInfo> devices;
  private final @Nullable String reason;

  private Availability(List<DeviceInfo> devices, @Nullable String reason) {
    this.devices = List.copyOf(devices);
    this.reason = reason;
  }

  /** A backend that works, with at least one device. */
  public static Availability of(List<DeviceInfo> devices) {
    if (devices.isEmpty()) {
      throw new IllegalArgumentException("An available backend has at least one device");
    }
    return new Availability(devices, null);
  }

  /** A backend that cannot be used. The reason names the cause and the remedy. */
  public static Availability unavailable(String reason) {
    return new Availability(List.of(), reason);
  }

  /** Whether a device can be opened. */
  public boolean isAvailable() {
    return reason == null;
  }

  /** The devices, in the order of their indexes; empty if unavailable. */
  public List<DeviceInfo> devices() {
    return devices;
  }

  /** Why the backend is unavailable; empty if it is available. */
  public Optional<String> reason() {
    return Optional.ofNullable(reason);
  }

  /**
   * Returns one device's description, as the first step of {@link Backend#open}.
   *
   * @param backend the backend's name, for the message
   * @throws BackendUnavailableException if there is no such device
   */
  public DeviceInfo require(String backend, int index) {
    if (reason != null) {
      throw new BackendUnavailableException(
          "The %s backend is unavailable: %s".formatted(backend, reason));
    }
    if (index < 0 || index >= devices.size()) {
      throw new BackendUnavailableException(
          "The %s backend has no device %d; its indexes run from 0 to %d"
              .formatted(backend, index, devices.size() - 1));
    }
    return devices.get(index);
  }

  @Override
  public String toString() {
    return reason == null ? devices.toString() : "unavailable: " + reason;
  }
}
