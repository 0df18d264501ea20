// The stream-ordered allocator, which only the benchmarks call, as a peer. It keeps no memory:
// each call is a plain allocation or free, and a free waits as that does.
#include "driver.h"

enum { RELEASE_THRESHOLD = 4 };

CUresult cuMemAlloc_v2(CUdeviceptr *pointer, size_t size);
CUresult cuMemFree_v2(CUdeviceptr pointer);

static const char kPools[DEVICES];

API cuDeviceGetDefaultMemPool(const void **pool, CUdevice device) {
  ENTER();
  TRY(check_device(device));
  *pool = &kPools[device];
  return CUDA_SUCCESS;
}

API cuMemPoolSetAttribute(const void *pool, int attribute, const void *value) {
  ENTER();
  REQUIRE_VALUE((uintptr_t)pool - (uintptr_t)kPools < DEVICES, "the pool is unknown");
  REQUIRE_VALUE(attribute == RELEASE_THRESHOLD && value, "the stand-in lacks attribute %d",
                attribute);
  return CUDA_SUCCESS;
}

// Gives the lock back, for the plain call that follows.
static CUresult check_stream(Handle handle) {
  ENTER_CONTEXT();
  Stream *stream;
  TRY(find_stream(context, handle, &stream));
  REQUIRE(!stream->capture, CUDA_ERROR_NOT_SUPPORTED, "the stand-in's graphs own no memory");
  return CUDA_SUCCESS;
}

API cuMemAllocAsync(CUdeviceptr *pointer, size_t size, Handle stream) {
  TRY(check_stream(stream));
  return cuMemAlloc_v2(pointer, size);
}

API cuMemFreeAsync(CUdeviceptr pointer, Handle stream) {
  TRY(check_stream(stream));
  return cuMemFree_v2(pointer);
}
