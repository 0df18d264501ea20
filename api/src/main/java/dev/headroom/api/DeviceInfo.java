package dev.headroom.api;

import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Describes a device without opening it. Immutable, and equal to any with the same values. */
public final class DeviceInfo {
  /** The sort of hardware behind a device. */
  public enum Kind {
    /** Preferred when the program names no device. */
    GPU,
    /** It always {@linkplain DeviceInfo#sharesHostMemory() shares the host's memory}. */
    CPU,
    /** Any other hardware. */
    OTHER
  }

  private final String backend;
  private final int index;
  private final String name;
  private final Kind kind;
  private final long totalBytes;
  private final boolean sharesHostMemory;
  private final boolean duplicate;

  /**
   * Takes the values of the methods of the same names.
   *
   * @throws IllegalArgumentException if the size is negative
   */
  public DeviceInfo(String backend, int index, String name, Kind kind, long totalBytes) {
    this(backend, index, name, kind, totalBytes, kind == Kind.CPU, false);
  }

  private DeviceInfo(
      String backend,
      int index,
      String name,
      Kind kind,
      long totalBytes,
      boolean sharesHostMemory,
      boolean duplicate) {
    if (totalBytes < 0) {
      throw new IllegalArgumentException("A device's size cannot be negative: " + totalBytes);
    }
    this.backend = Objects.requireNonNull(backend, "backend");
    this.index = index;
    this.name = Objects.requireNonNull(name, "name");
    this.kind = Objects.requireNonNull(kind, "kind");
    this.totalBytes = totalBytes;
    this.sharesHostMemory = sharesHostMemory;
    this.duplicate = duplicate;
  }

  /** Returns a description like this one, of a device that {@link #sharesHostMemory()}. */
  public DeviceInfo asIntegrated() {
    return new DeviceInfo(backend, index, name, kind, totalBytes, true, duplicate);
  }

  /** Returns a description like this one, of a device that {@link #isDuplicate()}. */
  public DeviceInfo asDuplicate() {
    return new DeviceInfo(backend, index, name, kind, totalBytes, sharesHostMemory, true);
  }

  /** The {@linkplain Backend#name() name} of its backend. */
  public String backend() {
    return backend;
  }

  /** What {@link Backend#open} takes; -1 for an adopted device that its backend does not list. */
  public int index() {
    return index;
  }

  /** The driver's name for it. */
  public String name() {
    return name;
  }

  /** What sort of hardware it is. */
  public Kind kind() {
    return kind;
  }

  /** All its memory, used or not. */
  public long totalBytes() {
    return totalBytes;
  }

  /**
   * Whether its memory is the machine's own, as a CPU's or an integrated GPU's is. The default
   * budgets then divide that between the device and the host tier.
   */
  public boolean sharesHostMemory() {
    return sharesHostMemory;
  }

  /**
   * Whether its backend also lists this hardware under another index, with a better driver. It is
   * then opened only by its index.
   */
  public boolean isDuplicate() {
    return duplicate;
  }

  boolean isDiscreteGpu() {
    return kind == Kind.GPU && !sharesHostMemory;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof DeviceInfo info
        && backend.equals(info.backend)
        && index == info.index
        && name.equals(info.name)
        && kind == info.kind
        && totalBytes == info.totalBytes
        && sharesHostMemory == info.sharesHostMemory
        && duplicate == info.duplicate;
  }

  @Override
  public int hashCode() {
    return Objects.hash(backend, index, name, kind, totalBytes, sharesHostMemory, duplicate);
  }

  /** Such as {@code cuda:0 (NVIDIA H100)}. */
  @Override
  public String toString() {
    return "%s:%d (%s)".formatted(backend, index, name);
  }
}
