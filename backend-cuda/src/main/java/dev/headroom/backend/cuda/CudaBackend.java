package dev.headroom.backend.cuda;

import dev.headroom.api.Availability;
import dev.headroom.api.Backend;
import dev.headroom.api.BackendUnavailableException;
import dev.headroom.api.Device;
import dev.headroom.api.DeviceException;
import dev.headroom.api.DeviceInfo;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.stream.IntStream;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdevice;
import jcuda.driver.CUresult;
import jcuda.driver.JCudaDriver;
import org.jspecify.annotations.Nullable;

/** The provider of the {@code cuda} backend. Any thread may call it, and it needs no closing. */
public final class CudaBackend implements Backend {
  private static final String NAME = "cuda";
  private static final int LONGEST_DEVICE_NAME = 256;

  private @Nullable Availability availability;

  /** Touches no driver. */
  public CudaBackend() {}

  @Override
  public String name() {
    return NAME;
  }

  @Override
  public synchronized Availability availability() {
    if (availability == null) {
      availability = probe();
    }
    return availability;
  }

  @Override
  public Device open(int index) {
    DeviceInfo info = availability().require(NAME, index);
    return CudaDevice.open(info, Context.retainPrimary(Gpu.at(index)));
  }

  Device adopt(CUcontext handle) {
    Availability found = availability();
    found.require(NAME, 0);
    Context context = Context.borrow(handle, found.devices().size());
    return CudaDevice.open(found.require(NAME, context.gpu().index()), context);
  }

  private static Availability probe() {
    try {
      NativeLibraries.load();
      return listDevices();
    } catch (BackendUnavailableException | DeviceException e) {
      return Availability.unavailable(String.valueOf(e.getMessage()));
    } catch (RuntimeException | LinkageError e) {
      Throwable cause = Objects.requireNonNullElse(e.getCause(), e);
      return Availability.unavailable(
          "JCuda cannot be loaded (%s); check that its jar is on the path and may use native code"
              .formatted(cause.toString().lines().findFirst().orElse("")));
    }
  }

  private static Availability listDevices() {
    int status = Status.of(() -> JCudaDriver.cuInit(0));
    if (status != CUresult.CUDA_SUCCESS) {
      return Availability.unavailable(
          "cuInit failed with %s; %s".formatted(Status.describe(status), remedy(status)));
    }
    int[] count = new int[1];
    Status.check("cuDeviceGetCount", () -> JCudaDriver.cuDeviceGetCount(count));
    if (count[0] == 0) {
      return Availability.unavailable(
          "the driver lists no GPU; " + remedy(CUresult.CUDA_ERROR_NO_DEVICE));
    }
    return Availability.of(IntStream.range(0, count[0]).mapToObj(CudaBackend::describe).toList());
  }

  private static String remedy(int status) {
    return switch (status) {
      case CUresult.CUDA_ERROR_NO_DEVICE ->
          "check nvidia-smi and CUDA_VISIBLE_DEVICES, and that a container was given the GPU";
      case CUresult.CUDA_ERROR_STUB_LIBRARY ->
          "take the CUDA toolkit's stubs folder off the library path";
      case CUresult.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH ->
          "restart the machine if the driver was updated";
      default -> "check that nvidia-smi works";
    };
  }

  private static DeviceInfo describe(int index) {
    Gpu gpu = Gpu.at(index);
    CUdevice device = gpu.handle();
    byte[] name = new byte[LONGEST_DEVICE_NAME];
    long[] total = new long[1];
    Status.check("cuDeviceGetName", () -> JCudaDriver.cuDeviceGetName(name, name.length, device));
    Status.check("cuDeviceTotalMem", () -> JCudaDriver.cuDeviceTotalMem(total, device));
    DeviceInfo info =
        new DeviceInfo(
            NAME, index, MemorySegment.ofArray(name).getString(0), DeviceInfo.Kind.GPU, total[0]);
    return gpu.isIntegrated() ? info.asIntegrated() : info;
  }
}
