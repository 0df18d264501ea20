package dev.headroom.backend.tornado;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.ByteSize;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import java.lang.reflect.Proxy;
import uk.ac.manchester.tornado.api.common.Access;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.exceptions.TornadoOutOfMemoryException;
import uk.ac.manchester.tornado.api.memory.DeviceBufferState;
import uk.ac.manchester.tornado.api.memory.XPUBuffer;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/** A TornadoVM buffer that belongs to no plan, laid out as an array: a header, then the bytes. */
final class Allocation implements DeviceMemory, OpenDevice.Resource {
  static final long HEADER_BYTES = TornadoNativeArray.ARRAY_HEADER;

  /** Stands in wherever TornadoVM wants a host array. It is a header alone, and never changes. */
  static final ByteArray EMPTY = new ByteArray(0);

  private final OpenDevice device;
  private final long byteSize;
  private final XPUBuffer buffer;
  private volatile boolean closed;

  Allocation(OpenDevice device, long byteSize) {
    this.device = device;
    this.byteSize = byteSize;
    buffer = allocate(device.tornado, byteSize);
    try {
      device.backing.require(buffer.toBuffer(), Internals.handle(device.tornado), byteSize);
    } catch (RuntimeException e) {
      free(buffer);
      throw e;
    }
  }

  static XPUBuffer allocate(TornadoDevice device, long byteSize) {
    XPUBuffer[] made = new XPUBuffer[1];
    try {
      // Given as a batch's size, so that no host array of that length is needed.
      device.allocate(EMPTY, byteSize, stateThatKeeps(made), Access.READ_WRITE);
    } catch (TornadoOutOfMemoryException e) {
      throw new AllocationRefusedException(
          "TornadoVM has no room for %s; lower the budget, or raise -Dtornado.device.memory"
              .formatted(new ByteSize(byteSize)),
          e);
    }
    // The driver's refusal is printed, and leaves a null handle.
    if (made[0].toBuffer() == 0) {
      free(made[0]);
      throw new AllocationRefusedException(
          "The driver has no room for %s; lower the budget".formatted(new ByteSize(byteSize)));
    }
    return made[0];
  }

  /** The part of a state that allocating uses: it has no buffer, and takes the new one. */
  private static DeviceBufferState stateThatKeeps(XPUBuffer[] made) {
    return (DeviceBufferState)
        Proxy.newProxyInstance(
            Allocation.class.getClassLoader(),
            new Class<?>[] {DeviceBufferState.class},
            (_, method, arguments) ->
                switch (method.getName()) {
                  case "hasObjectBuffer", "isAtomicRegionPresent" -> false;
                  case "setXPUBuffer" -> {
                    made[0] = (XPUBuffer) arguments[0];
                    yield null;
                  }
                  case "getXPUBuffer" -> made[0];
                  default -> throw new UnsupportedOperationException(method.getName());
                });
  }

  /**
   * Gives a buffer back to the driver. The first call alone would leave it in TornadoVM's cache.
   */
  static void free(XPUBuffer buffer) {
    buffer.markAsFreeBuffer();
    buffer.deallocate();
  }

  /** The driver's handle. */
  long handle() {
    checkOpen();
    return buffer.toBuffer();
  }

  void checkOpen() {
    if (closed) {
      throw new IllegalStateException("The memory is closed");
    }
  }

  @Override
  public Device device() {
    return device;
  }

  @Override
  public long byteSize() {
    return byteSize;
  }

  @Override
  public synchronized void close() {
    if (!closed) {
      closed = true;
      free(buffer);
      device.forget(this);
    }
  }
}
