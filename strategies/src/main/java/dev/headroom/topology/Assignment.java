package dev.headroom.topology;

import dev.headroom.api.ByteSize;
import java.util.Arrays;
import java.util.Collections;
import java.util.Map;

/**
 * The device that an {@link AssignmentPlanner} chose for each allocation. Immutable.
 *
 * @param <K> what names an allocation
 */
public final class Assignment<K> {
  private final Map<K, Integer> devices;
  private final long[] bytes;
  private final double transferSeconds;
  private final boolean optimal;

  Assignment(Map<K, Integer> devices, long[] bytes, double transferSeconds, boolean optimal) {
    this.devices = Collections.unmodifiableMap(devices);
    this.bytes = bytes;
    this.transferSeconds = transferSeconds;
    this.optimal = optimal;
  }

  /**
   * One allocation's device.
   *
   * @throws IllegalArgumentException if it was not planned
   */
  public int deviceOf(K allocation) {
    Integer device = devices.get(allocation);
    if (device == null) {
      throw new IllegalArgumentException("No allocation '%s' was planned".formatted(allocation));
    }
    return device;
  }

  /** Every allocation's device, in the order in which they were added. */
  public Map<K, Integer> devices() {
    return devices;
  }

  /**
   * The sum of the sizes on a device, which is within its budget.
   *
   * @throws IndexOutOfBoundsException if there is no such device
   */
  public long bytesOn(int device) {
    return bytes[device];
  }

  /** The predicted time of a step's copies between devices, if they ran one after another. */
  public double transferSeconds() {
    return transferSeconds;
  }

  /** Whether every other assignment was ruled out, as happens for small problems. */
  public boolean isOptimal() {
    return optimal;
  }

  @Override
  public String toString() {
    return "Assignment[allocations=%d, bytesOn=%s, transferSeconds=%s, optimal=%b]"
        .formatted(
            devices.size(),
            Arrays.stream(bytes).mapToObj(ByteSize::new).toList(),
            transferSeconds,
            optimal);
  }
}
