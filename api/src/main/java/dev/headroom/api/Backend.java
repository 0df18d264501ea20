package dev.headroom.api;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * A family of devices, such as CUDA. Found by {@link java.util.ServiceLoader}, or passed in.
 *
 * <p>Constructing a backend touches no driver, and a backend needs no closing. Any thread may call
 * it. A provider whose constructor, {@link #name()} or {@link #availability()} throws is listed as
 * unavailable, and the others keep working. The {@linkplain dev.headroom.api package} says how
 * Headroom calls an open device.
 */
public interface Backend {
  /**
   * Probes backends in turn until one has a discrete GPU. A device with the name of an earlier
   * backend's integrated GPU is taken for that one, since not every backend can tell.
   */
  static Optional<Backend> firstWithDiscreteGpu(List<Backend> backends) {
    Set<String> seen = new HashSet<>();
    for (Backend backend : backends) {
      List<DeviceInfo> devices = backend.availability().preferred();
      if (devices.stream().anyMatch(each -> each.isDiscreteGpu() && !seen.contains(each.name()))) {
        return Optional.of(backend);
      }
      devices.stream()
          .filter(each -> each.kind() == DeviceInfo.Kind.GPU)
          .forEach(gpu -> seen.add(gpu.name()));
    }
    return Optional.empty();
  }

  /** The name that users choose it by, in lower case. */
  String name();

  /** Looks for devices on the first call. Never throws. */
  Availability availability();

  /**
   * Opens a device, which the caller closes. A device may be open several times at once.
   *
   * @param index a position in {@link Availability#devices()}
   * @throws BackendUnavailableException if the backend is unavailable or has no such device
   * @throws DeviceException if the driver fails; nothing is then left open
   */
  Device open(int index);

  /**
   * Returns a backend like this one with the given settings, whose names each backend documents.
   *
   * @throws IllegalArgumentException if a name is unknown or a value is invalid
   */
  default Backend withOptions(Map<String, String> options) {
    if (!options.isEmpty()) {
      throw new IllegalArgumentException(
          "The %s backend takes no options, but got %s".formatted(name(), options.keySet()));
    }
    return this;
  }
}
