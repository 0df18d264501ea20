package dev.headroom.backend.cuda;

import java.util.OptionalInt;
import jcuda.driver.CUdevice;
import jcuda.driver.CUdevice_attribute;
import jcuda.driver.CUresult;
import jcuda.driver.JCudaDriver;

/** A physical device, and what can be asked about it without a context. */
record Gpu(int index, CUdevice handle) {
  // From cuda.h; JCuda's list ends before it.
  private static final int HOST_NUMA_ID = 134;

  static Gpu at(int index) {
    CUdevice handle = new CUdevice();
    Status.check("cuDeviceGet", () -> JCudaDriver.cuDeviceGet(handle, index));
    return new Gpu(index, handle);
  }

  boolean hasVirtualMemory() {
    int supported = CUdevice_attribute.CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED;
    return attribute(supported).orElse(0) != 0;
  }

  OptionalInt numaNode() {
    int node = attribute(HOST_NUMA_ID).orElse(-1);
    return node < 0 ? OptionalInt.empty() : OptionalInt.of(node);
  }

  boolean canAccess(Gpu peer) {
    int[] answer = new int[1];
    Status.check(
        "cuDeviceCanAccessPeer",
        () -> JCudaDriver.cuDeviceCanAccessPeer(answer, handle, peer.handle));
    return answer[0] != 0;
  }

  /** Empty if the driver is older than the attribute, or does not offer it on this system. */
  private OptionalInt attribute(int attribute) {
    int[] value = new int[1];
    int status = Status.of(() -> JCudaDriver.cuDeviceGetAttribute(value, attribute, handle));
    if (status == CUresult.CUDA_ERROR_INVALID_VALUE
        || status == CUresult.CUDA_ERROR_NOT_SUPPORTED) {
      return OptionalInt.empty();
    }
    Status.check("cuDeviceGetAttribute", status);
    return OptionalInt.of(value[0]);
  }
}
