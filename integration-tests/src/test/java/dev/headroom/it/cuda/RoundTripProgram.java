package dev.headroom.it.cuda;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static jcuda.driver.JCudaDriver.cuInit;

import dev.headroom.api.Backend;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceMemory;
import dev.headroom.api.DeviceStream;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.ServiceLoader;
import jcuda.driver.JCudaDriver;

/** A user's program, which the packaging tests start in a process of its own. */
public final class RoundTripProgram {
  private RoundTripProgram() {}

  public static void main(String[] arguments) {
    if (List.of(arguments).contains("own-jcuda-first")) {
      JCudaDriver.setExceptionsEnabled(true);
      cuInit(0);
    }
    String temporaryFolder = System.getProperty("java.io.tmpdir");
    for (Backend backend : ServiceLoader.load(Backend.class)) {
      if (backend.name().equals("cuda")) {
        System.out.println("module " + backend.getClass().getModule().getName());
        System.out.println(backend.availability().reason().orElseGet(() -> roundTrip(backend)));
      }
    }
    if (!temporaryFolder.equals(System.getProperty("java.io.tmpdir"))) {
      throw new AssertionError("The temporary folder was changed");
    }
  }

  static String roundTrip(Backend backend) {
    try (Device device = backend.open(0)) {
      DeviceStream stream = device.newStream();
      DeviceMemory memory = device.allocator().allocate(1);
      MemorySegment host = device.allocator().allocatePinned(1).segment();
      device.transfer().fill(stream, memory, 0, 1, (byte) 42);
      device.transfer().download(stream, memory, 0, host);
      stream.synchronize();
      return "read " + host.get(JAVA_BYTE, 0);
    }
  }
}
