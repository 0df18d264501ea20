// Initialisation, and questions about devices.
#include <stdio.h>

#include "driver.h"

CUresult check_device(int ordinal) {
  REQUIRE(ordinal >= 0 && ordinal < settings.device_count, CUDA_ERROR_INVALID_DEVICE,
          "there is no device %d", ordinal);
  return CUDA_SUCCESS;
}

// Within the stand-in, a device is its ordinal.
CUresult to_ordinal(CUdevice *device) {
  *device -= (int)settings.first_device_handle;
  return check_device(*device);
}

API cuInit(unsigned flags) {
  ENTER_UNINITIALISED();
  REQUIRE_VALUE(flags == 0, "flags must be 0");
  if (settings.device_count == 0) return CUDA_ERROR_NO_DEVICE;
  initialised = true;
  return CUDA_SUCCESS;
}

API cuDriverGetVersion(int *version) {
  ENTER_UNINITIALISED();
  *version = 12060;
  return CUDA_SUCCESS;
}

API cuDeviceGetCount(int *count) {
  ENTER();
  *count = (int)settings.device_count;
  return CUDA_SUCCESS;
}

API cuDeviceGet(CUdevice *device, int ordinal) {
  ENTER();
  TRY(check_device(ordinal));
  *device = ordinal + (int)settings.first_device_handle;
  return CUDA_SUCCESS;
}

API cuDeviceGetName(char *name, int capacity, CUdevice device) {
  ENTER();
  TRY(to_ordinal(&device));
  REQUIRE_VALUE(name && capacity > 0, "there is no room for the name");
  snprintf(name, capacity, "Stand-in %d, no GPU", device);
  return CUDA_SUCCESS;
}

API cuDeviceGetPCIBusId(char *text, int capacity, CUdevice device) {
  ENTER();
  TRY(to_ordinal(&device));
  REQUIRE_VALUE(text && capacity >= BUS_ID_BYTES, "there is no room for the bus id");
  write_bus_id(text, capacity, device);
  return CUDA_SUCCESS;
}

API cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
  ENTER();
  TRY(to_ordinal(&device));
  *bytes = settings.total_bytes;
  return CUDA_SUCCESS;
}

API cuDeviceGetAttribute(int *value, int attribute, CUdevice device) {
  ENTER();
  TRY(to_ordinal(&device));
  const int known[][2] = {
      {1, MAX_THREADS_PER_BLOCK},
      {8, MAX_SHARED_BYTES},
      {10, 32},   // Warp size.
      {16, 132},  // Multiprocessors.
      {75, 9},    // Compute capability, major.
      {76, 0},    // Compute capability, minor.
      {83, 1},    // Managed memory.
      {11, (int)settings.max_pitch},
      {18, (int)(settings.integrated >> device & 1)},
      {41, (int)settings.unified_addressing},
      {89, (int)settings.concurrent_managed_access},
      {102, (int)settings.virtual_memory},
      {134, (int)settings.numa_node},
  };
  for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
    if (known[i][0] == attribute) {
      *value = known[i][1];
      return CUDA_SUCCESS;
    }
  }
  return reject(CUDA_ERROR_INVALID_VALUE, "the stand-in lacks attribute %d", attribute);
}

API cuDeviceCanAccessPeer(int *answer, CUdevice device, CUdevice peer) {
  ENTER();
  TRY(to_ordinal(&device));
  TRY(to_ordinal(&peer));
  *answer = device != peer && settings.peer_access;
  return CUDA_SUCCESS;
}
