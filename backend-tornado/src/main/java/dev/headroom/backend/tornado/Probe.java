package dev.headroom.backend.tornado;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.headroom.api.Availability;
import dev.headroom.api.DeviceInfo;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.util.List;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TornadoRuntime;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;

/** Starts TornadoVM, and lists the devices of its OpenCL driver in its own order: GPUs first. */
final class Probe {
  private Probe() {}

  static List<TornadoDevice> devices() {
    TornadoRuntime runtime = TornadoRuntimeProvider.getTornadoRuntime();
    return IntStream.range(0, runtime.getNumBackends())
        .mapToObj(runtime::getBackend)
        .filter(driver -> driver.getBackendType() == TornadoVMBackendType.OPENCL)
        .flatMap(driver -> driver.getAllDevices().stream())
        .toList();
  }

  static Availability availability() {
    List<TornadoDevice> devices = hasNoDriver() ? List.of() : devices();
    return devices.isEmpty()
        ? Availability.unavailable(
            "TornadoVM has no OpenCL device. Install its SDK for OpenCL, and an OpenCL driver")
        : Availability.of(
            IntStream.range(0, devices.size()).mapToObj(i -> info(i, devices.get(i))).toList());
  }

  /** Asked first, since TornadoVM would print its errors into the program's standard output. */
  private static boolean hasNoDriver() {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment function =
          SymbolLookup.libraryLookup("libOpenCL.so.1", Arena.global())
              .findOrThrow("clGetPlatformIDs");
      Object status =
          Linker.nativeLinker()
              .downcallHandle(function, FunctionDescriptor.of(JAVA_INT, JAVA_INT, ADDRESS, ADDRESS))
              .invokeWithArguments(0, MemorySegment.NULL, arena.allocate(JAVA_INT));
      return !status.equals(0);
    } catch (Throwable _) {
      return false; // The loader has another name on this system, so TornadoVM must find out.
    }
  }

  private static DeviceInfo info(int index, TornadoDevice device) {
    DeviceInfo.Kind kind =
        switch (device.getDeviceType()) {
          case GPU -> DeviceInfo.Kind.GPU;
          case CPU -> DeviceInfo.Kind.CPU;
          default -> DeviceInfo.Kind.OTHER;
        };
    // The heap's size is -Dtornado.device.memory, past which TornadoVM refuses.
    long bytes = Math.min(device.getMaxGlobalMemory(), device.getMemoryProvider().getHeapSize());
    String name = device.getPhysicalDevice().getDeviceName().strip();
    return new DeviceInfo(TornadoVmBackend.NAME, index, name, kind, bytes);
  }
}
