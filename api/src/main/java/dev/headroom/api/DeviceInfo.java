package dev.headroom.api;

/**
 * Describes a device without opening it.
 *
 * @param backend the {@linkplain Backend#name() name} of its backend
 * @param index what {@link Backend#open} takes
 * @param name the driver's name for it
 * @param kind what sort of hardware it is
 * @param totalBytes all its memory, used or not
 */
public record DeviceInfo(String backend, int index, String name, Kind kind, long totalBytes) {
  /** The sort of hardware behind a device. */
  public enum Kind {
    GPU,
    CPU,
    OTHER
  }
}
