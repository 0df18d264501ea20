package dev.headroom.api;

import java.util.Optional;

/**
 * A whole device on top of a {@link BlockingDriver}. Any thread may use it, and whoever opened it
 * closes it.
 *
 * <p>Its streams run their work at once in the caller, and a kernel must finish before its lease is
 * closed. Fills and copies within the device pass through the host.
 *
 * {@snippet :
 * public Device open(int index) {
 *   return BlockingDevice.over(availability().require(name(), index), new MyDriver());
 * }
 * }
 *
 * @param <H> the driver's handle for an allocation
 */
public interface BlockingDevice<H> extends Device {
  /** Opens a device, which takes the driver over. */
  static <H> BlockingDevice<H> over(DeviceInfo info, BlockingDriver<H> driver) {
    return new DriverDevice<>(info, driver);
  }

  /**
   * The driver's handle behind memory of this device, for a kernel; empty if it has no bytes.
   *
   * @throws IllegalArgumentException if the memory is another device's
   * @throws IllegalStateException if it is closed
   */
  Optional<H> handle(DeviceMemory memory);
}
