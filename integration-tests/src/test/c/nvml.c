// The part of NVIDIA's management library that tells what connects two GPUs. Tests find it through
// an empty libnvidia-ml.so.1 that depends on this library.
#include <stdio.h>
#include <string.h>

#include "driver.h"

// These statuses have other meanings than CUDA's of the same numbers.
enum { UNINITIALIZED = 1, INVALID_ARGUMENT = 2, NOT_FOUND = 6 };
enum { INDEX_NVLINK = 2, INDEX_PCI = 4 };

static char devices[DEVICES];  // Their addresses are the handles.

#define ENTER_NVML()     \
  ENTER_UNINITIALISED(); \
  REQUIRE(live_objects[SESSION] > 0, (CUresult)UNINITIALIZED, "nvmlInit has not been called")

void write_bus_id(char *text, int capacity, CUdevice device) {
  snprintf(text, capacity, "0000:%02X:00.0", (0x3B + device) & 0xFF);
}

API nvmlInit_v2(void) {
  ENTER_UNINITIALISED();
  live_objects[SESSION]++;
  return CUDA_SUCCESS;
}

API nvmlShutdown(void) {
  ENTER_NVML();
  live_objects[SESSION]--;
  return CUDA_SUCCESS;
}

API nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, char **handle) {
  ENTER_NVML();
  for (int device = 0; device < settings.device_count; device++) {
    char known[BUS_ID_BYTES];
    write_bus_id(known, sizeof known, device);
    if (strcmp(bus_id, known) == 0) {
      *handle = &devices[device];
      return CUDA_SUCCESS;
    }
  }
  return reject((CUresult)NOT_FOUND, "no device has the bus id '%s'", bus_id);
}

static bool is_device(const char *handle) {
  return (uintptr_t)handle - (uintptr_t)devices < DEVICES;
}

API nvmlDeviceGetP2PStatus(const char *one, const char *other, int index, int *status) {
  ENTER_NVML();
  REQUIRE(is_device(one) && is_device(other) && one != other, (CUresult)INVALID_ARGUMENT,
          "it takes the handles of two devices");
  REQUIRE(index == INDEX_NVLINK || index == INDEX_PCI, (CUresult)INVALID_ARGUMENT,
          "the stand-in lacks index %d", index);
  *status = (int)(index == INDEX_NVLINK ? settings.nvlink_status : settings.pcie_status);
  return CUDA_SUCCESS;
}
