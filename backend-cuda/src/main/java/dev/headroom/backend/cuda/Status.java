package dev.headroom.backend.cuda;

import dev.headroom.api.AllocationRefusedException;
import dev.headroom.api.ByteSize;
import dev.headroom.api.DeviceException;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.IntSupplier;
import jcuda.CudaException;
import jcuda.driver.CUresult;

/** Turns the driver's return codes into exceptions, whether JCuda returns or throws them. */
final class Status {
  /**
   * The codes after which a context is beyond use: the driver is shutting down, hardware has
   * failed, or a kernel has faulted or timed out.
   */
  private static final Set<Integer> CONTEXT_LOST =
      Set.of(4, 214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911);

  /**
   * How WSL2 and Windows say that they are out of memory. Elsewhere these codes mean no such thing.
   */
  private static final Map<String, Integer> ALSO_OUT_OF_MEMORY =
      Map.of(
          "cuMemSetAccess", CUresult.CUDA_ERROR_NOT_READY,
          "cuMemHostAlloc", CUresult.CUDA_ERROR_ALREADY_MAPPED);

  private Status() {}

  /** Makes a call and returns its code, even if the program turned JCuda's exceptions on. */
  static int of(IntSupplier call) {
    try {
      return call.getAsInt();
    } catch (CudaException e) {
      return codeOf(e);
    }
  }

  static void check(String function, IntSupplier call) {
    check(function, of(call));
  }

  static void check(String function, int status) {
    if (status != CUresult.CUDA_SUCCESS) {
      throw failure(function, status);
    }
  }

  /** For a call whose only argument that can be invalid is a size beyond what the system has. */
  static void checkSized(String function, long byteSize, int status) {
    if (status == CUresult.CUDA_SUCCESS) {
      return;
    }
    String call = "%s of %s".formatted(function, new ByteSize(byteSize));
    if (status == CUresult.CUDA_ERROR_INVALID_VALUE) {
      throw new AllocationRefusedException(
          "%s failed with %s; ask for less".formatted(call, describe(status)));
    }
    throw failure(function, call, status);
  }

  static boolean isLost(int status) {
    return CONTEXT_LOST.contains(status);
  }

  /** A lost context takes its resources with it, so failing to release one is no news. */
  static boolean isReleased(int status) {
    return status == CUresult.CUDA_SUCCESS || isLost(status);
  }

  static void checkRelease(String function, int status) {
    if (!isReleased(status)) {
      throw failure(function, status);
    }
  }

  static DeviceException failure(String function, int status) {
    return failure(function, function, status);
  }

  private static DeviceException failure(String function, String call, int status) {
    String message = "%s failed with %s".formatted(call, describe(status));
    if (status == CUresult.CUDA_ERROR_OUT_OF_MEMORY
        || Objects.equals(ALSO_OUT_OF_MEMORY.get(function), status)) {
      return new AllocationRefusedException(message + "; free memory, or lower the budget");
    }
    if (isLost(status)) {
      message += "; the cause may be earlier work, and the process must restart to use the GPU";
    }
    return new DeviceException(message);
  }

  static String describe(int status) {
    return DirectCalls.errorName(status).orElse("CUDA error " + status)
        + DirectCalls.errorString(status).map(text -> " (" + text + ")").orElse("");
  }

  // The exception carries only CUresult.stringFor(code). Polling makes "not ready" the usual one.
  private static int codeOf(CudaException e) {
    String message = e.getMessage();
    if (CUresult.stringFor(CUresult.CUDA_ERROR_NOT_READY).equals(message)) {
      return CUresult.CUDA_ERROR_NOT_READY;
    }
    for (int code = 1; code < CUresult.CUDA_ERROR_UNKNOWN; code++) {
      if (CUresult.stringFor(code).equals(message)) {
        return code;
      }
    }
    return CUresult.CUDA_ERROR_UNKNOWN;
  }
}
