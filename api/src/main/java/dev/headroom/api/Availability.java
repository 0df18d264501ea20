package dev.headroom.api;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** What probing a {@link Backend} found: its devices, or why there are none. Immutable. */
public final class Availability {
  /** Cards of one model differ a little, by what the driver or a display keeps. */
  private static final double SAME_SIZE = 0.97;

  private final List<DeviceInfo> devices;
  private final @Nullable String reason;

  private Availability(List<DeviceInfo> devices, @Nullable String reason) {
    this.devices = List.copyOf(devices);
    this.reason = reason;
  }

  /** A backend that works, with at least one device that is no duplicate. */
  public static Availability of(List<DeviceInfo> devices) {
    if (devices.stream().allMatch(DeviceInfo::isDuplicate)) {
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

  /**
   * The devices in the order in which they are taken when no index is given: discrete GPUs from the
   * largest down, integrated GPUs, and then the rest. Those that are alike keep their order, and
   * {@linkplain DeviceInfo#isDuplicate() duplicates} are left out.
   */
  public List<DeviceInfo> preferred() {
    List<DeviceInfo> distinct = devices.stream().filter(each -> !each.isDuplicate()).toList();
    List<DeviceInfo> cards =
        new ArrayList<>(distinct.stream().filter(DeviceInfo::isDiscreteGpu).toList());
    List<DeviceInfo> ordered = new ArrayList<>();
    while (!cards.isEmpty()) {
      long largest = cards.stream().mapToLong(DeviceInfo::totalBytes).max().orElseThrow();
      Predicate<DeviceInfo> isAsLarge = card -> card.totalBytes() >= SAME_SIZE * largest;
      cards.stream().filter(isAsLarge).forEach(ordered::add);
      cards.removeIf(isAsLarge);
    }
    distinct.stream()
        .filter(each -> !each.isDiscreteGpu())
        .sorted(Comparator.comparing(each -> each.kind() != DeviceInfo.Kind.GPU))
        .forEach(ordered::add);
    return List.copyOf(ordered);
  }

  /**
   * Returns the first of the {@linkplain #preferred() preferred} devices.
   *
   * @param backend the backend's name, for the message
   * @throws BackendUnavailableException if the backend is unavailable
   */
  public DeviceInfo requirePreferred(String backend) {
    require(backend, 0);
    return preferred().getFirst();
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
