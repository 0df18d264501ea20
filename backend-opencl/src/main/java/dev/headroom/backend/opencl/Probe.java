package dev.headroom.backend.opencl;

import dev.headroom.api.Availability;
import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.DeviceException;
import dev.headroom.api.support.OpenClLoader;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.jocl.CL;
import org.jocl.cl_device_id;
import org.jocl.cl_platform_id;

/** The usable devices of all platforms, GPUs first, or the reason that there are none. */
record Probe(Availability availability, List<Hardware> devices) {
  /** What the loader returns when no driver is registered with it. */
  private static final int CL_PLATFORM_NOT_FOUND_KHR = -1001;

  /** The loader reads its list of drivers once, so one look serves the whole process. */
  private static final class Once {
    static final Probe RESULT = run();
  }

  static Probe result() {
    return Once.RESULT;
  }

  private static Probe run() {
    try {
      NativeLibraries.openLoader();
      NativeLibraries.loadBinding();
      List<Hardware> devices = usableDevices();
      return new Probe(
          Availability.of(devices.stream().map(device -> device.describeAmong(devices)).toList()),
          devices);
    } catch (BackendUnavailableException e) {
      return unavailable(String.valueOf(e.getMessage()));
    } catch (IllegalCallerException e) {
      return unavailable(
          "native access is denied; add --enable-native-access=dev.headroom.backend.opencl,jocl"
              + " (on the class path: ALL-UNNAMED)");
    } catch (LinkageError e) {
      return unavailable(
          "JOCL did not load (%s); check that its jar is present and that java.io.tmpdir allows execution"
              .formatted(e.toString().lines().findFirst().orElseThrow()));
    } catch (RuntimeException e) {
      return unavailable("the driver failed (%s); check it with clinfo".formatted(e.getMessage()));
    }
  }

  private static Probe unavailable(String reason) {
    return new Probe(Availability.unavailable(reason), List.of());
  }

  private static List<Hardware> usableDevices() {
    List<Hardware> usable = new ArrayList<>();
    List<String> objections = new ArrayList<>();
    for (cl_platform_id platform : JvmSignals.keptDuring(Probe::platforms)) {
      try {
        for (Hardware device : JvmSignals.keptDuring(() -> devicesOf(platform))) {
          device.objection().ifPresentOrElse(objections::add, () -> usable.add(device));
        }
      } catch (DeviceException e) {
        // One broken driver must not hide the devices of the others.
        objections.add(String.valueOf(e.getMessage()));
      }
    }
    if (usable.isEmpty()) {
      String cause =
          objections.isEmpty() ? "no OpenCL driver has a device" : String.join("; ", objections);
      throw new BackendUnavailableException(cause + "; " + OpenClLoader.REMEDY);
    }
    return usable.stream().sorted(Comparator.comparing(Hardware::kind)).toList();
  }

  private static List<cl_platform_id> platforms() {
    int[] count = new int[1];
    int status = Calls.status(() -> CL.clGetPlatformIDs(0, null, count));
    if (status == CL_PLATFORM_NOT_FOUND_KHR || (status == CL.CL_SUCCESS && count[0] == 0)) {
      throw new BackendUnavailableException(
          "no OpenCL driver is registered; " + OpenClLoader.REMEDY);
    }
    Calls.check("clGetPlatformIDs", () -> status);
    cl_platform_id[] platforms = new cl_platform_id[count[0]];
    Calls.check("clGetPlatformIDs", () -> CL.clGetPlatformIDs(platforms.length, platforms, null));
    return List.of(platforms);
  }

  private static List<Hardware> devicesOf(cl_platform_id platform) {
    int[] count = new int[1];
    int status =
        Calls.status(() -> CL.clGetDeviceIDs(platform, CL.CL_DEVICE_TYPE_ALL, 0, null, count));
    if (status == CL.CL_DEVICE_NOT_FOUND || (status == CL.CL_SUCCESS && count[0] == 0)) {
      return List.of();
    }
    Calls.check("clGetDeviceIDs", () -> status);
    cl_device_id[] ids = new cl_device_id[count[0]];
    Calls.check(
        "clGetDeviceIDs",
        () -> CL.clGetDeviceIDs(platform, CL.CL_DEVICE_TYPE_ALL, ids.length, ids, null));
    return Stream.of(ids).map(Hardware::new).toList();
  }
}
