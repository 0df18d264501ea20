package dev.headroom.backend.opencl;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.headroom.api.Device;
import dev.headroom.api.DeviceEvent;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import dev.headroom.api.PinnedMemory;
import org.jocl.CL;
import org.jocl.cl_event;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/**
 * An open device and a stream, with JOCL's exceptions on so that the tests' own calls are checked.
 */
abstract class DeviceFixture {
  Device device;
  DeviceStream stream;

  @BeforeEach
  void open() {
    device = Drivers.requireOpenCl().open(0);
    stream = device.newStream();
    CL.setExceptionsEnabled(true);
  }

  @AfterEach
  void close() {
    if (device != null) {
      device.close();
      CL.setExceptionsEnabled(false);
    }
  }

  byte[] read(DeviceMemory memory) {
    try (PinnedMemory host = device.allocator().allocatePinned(memory.byteSize())) {
      device.transfer().download(stream, memory, 0, host.segment());
      stream.synchronize();
      return host.segment().toArray(JAVA_BYTE);
    }
  }

  /** Holds back a stream's later work until it is closed. */
  final class Gate implements AutoCloseable {
    private final cl_event opened = CL.clCreateUserEvent(OpenCl.context(device), null);

    Gate(DeviceStream held) {
      try (DeviceEvent event = OpenCl.adopt(device, opened)) {
        held.waitFor(event);
      }
    }

    @Override
    public void close() {
      CL.clSetUserEventStatus(opened, CL.CL_COMPLETE);
      CL.clReleaseEvent(opened);
    }
  }
}
