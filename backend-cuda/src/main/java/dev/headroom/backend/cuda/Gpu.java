package dev.headroom.backend.cuda;

import java.util.OptionalInt;
import java.util.stream.IntStream;
import jcuda.driver.CUdevice;
import jcuda.driver.CUdevice_attribute;
import jcuda.driver.CUresult;
import jcuda.driver.JCudaDriver;

/** A physical device, and what can be asked about it without a context. */
record Gpu(int index, CUdevice handle) {
  // From cuda.h; JCuda's list ends before it.
  private static final int HOST_NUMA_ID = 134;

  private static final int BUS_ID_BYTES = 32;

  static Gpu at(int index) {
    CUdevice handle = new CUdevice();
    Status.check("cuDeviceGet", () -> JCudaDriver.cuDeviceGet(handle, index));
    return new Gpu(index, handle);
  }

  /** A handle is opaque: the driver does not promise that it equals the index. */
  static Gpu withHandle(CUdevice handle, int count) {
    return IntStream.range(0, count)
        .mapToObj(Gpu::at)
        .filter(gpu -> gpu.handle.equals(handle))
        .findFirst()
        .orElseThrow(() -> new IllegalArgumentException("The context is on no GPU that is listed"));
  }

  boolean isIntegrated() {
    return attribute(CUdevice_attribute.CU_DEVICE_ATTRIBUTE_INTEGRATED).orElse(0) != 0;
  }

  boolean hasVirtualMemory() {
    int supported = CUdevice_attribute.CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED;
    return attribute(supported).orElse(0) != 0;
  }

  boolean hasUnifiedAddressing() {
    return attribute(CUdevice_attribute.CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING).orElse(0) != 0;
  }

  /** Without concurrent access, touching any managed memory under any kernel kills the process. */
  boolean sharesManagedMemory() {
    return attribute(CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY).orElse(0) != 0
        && attribute(CUdevice_attribute.CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS).orElse(0)
            != 0;
  }

  /** The largest pitch of a strided copy, in bytes. */
  long maxPitch() {
    return attribute(CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MAX_PITCH).orElse(0);
  }

  String busId() {
    String[] id = new String[1];
    Status.check(
        "cuDeviceGetPCIBusId", () -> JCudaDriver.cuDeviceGetPCIBusId(id, BUS_ID_BYTES, handle));
    return id[0];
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
