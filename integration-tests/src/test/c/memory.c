// Plain device allocations, managed memory, and pinned host memory.
#include <string.h>
#include <sys/mman.h>

#include "driver.h"

enum { ALIGNMENT = 256, PACKING_BYTES = 512 };

static uint64_t rounded(uint64_t size) {
  return round_up(size, size <= GRANULE_BYTES / 2 ? PACKING_BYTES : settings.page_bytes);
}

static void destroy_allocation(Object *object) {
  Region *region = (Region *)object;
  settle_region(region);
  return_device_bytes(region->device, region->bytes, rounded(region->size));
  remove_region(region);
}

static void destroy_pinned(Object *object) {
  Region *region = (Region *)object;
  settle_region(region);
  munmap(region->bytes, region->size);
  add_usage(&pinned_usage, -(int64_t)round_up(region->size, HOST_PAGE_BYTES));
  remove_region(region);
}

API cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
  ENTER_CONTEXT();
  *total_bytes = settings.total_bytes;
  *free_bytes = settings.total_bytes - device_usage[context->device].live;
  return CUDA_SUCCESS;
}

API cuMemAlloc_v2(CUdeviceptr *pointer, size_t size) {
  ENTER_CONTEXT();
  TRY(check_unsafe_call());
  REQUIRE_VALUE(pointer && size > 0, "the size is 0, or the result has nowhere to go");
  if (size > (uint64_t)settings.total_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
  int64_t live = device_usage[context->device].live + (int64_t)size;
  if (settings.resident_bytes && live > settings.resident_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
  unsigned char *bytes = take_device_bytes(context->device, rounded(size));
  if (!bytes) return CUDA_ERROR_OUT_OF_MEMORY;
  *pointer = new_addresses(size, ALIGNMENT);
  Region *region = add_region(ALLOCATION, *pointer, size, context, destroy_allocation);
  region->device = context->device;
  region->bytes = bytes;
  return CUDA_SUCCESS;
}

static void destroy_managed(Object *object) {
  Region *region = (Region *)object;
  settle_region(region);
  munmap(region->bytes, region->size + HOST_PAGE_BYTES);
  add_usage(&managed_usage[region->device], -(int64_t)rounded(region->size));
  remove_region(region);
}

// Its pages count as free, as those do that no kernel has touched yet.
API cuMemAllocManaged(CUdeviceptr *pointer, size_t size, unsigned flags) {
  ENTER_CONTEXT();
  TRY(check_unsafe_call());
  REQUIRE_VALUE(pointer && size > 0, "the size is 0, or the result has nowhere to go");
  REQUIRE_VALUE(flags == MEM_ATTACH_GLOBAL, "the stand-in lacks flags %#x", flags);
  // A page more, so that a range cannot run on into the next allocation.
  unsigned char *bytes = size < SIZE_MAX / 2 ? take_pages(size + HOST_PAGE_BYTES) : NULL;
  if (!bytes) return CUDA_ERROR_OUT_OF_MEMORY;
  memset(bytes, JUNK, HOST_PAGE_BYTES);
  add_usage(&managed_usage[context->device], rounded(size));
  check_subscription(context->device);
  *pointer = (uintptr_t)bytes;
  Region *region = add_region(MANAGED, *pointer, size, context, destroy_managed);
  region->device = context->device;
  region->bytes = bytes;
  return CUDA_SUCCESS;
}

static CUresult free_region(uint64_t start, RegionKind kind) {
  Region *region = region_in(start, 1);
  REQUIRE_VALUE(region && region->kind == kind && region->start == start,
                "the pointer is not the start of a live allocation of this kind");
  delete_object(&region->object);
  return CUDA_SUCCESS;
}

API cuMemFree_v2(CUdeviceptr pointer) {
  ENTER_CONTEXT();
  TRY(check_unsafe_call());
  return free_region(pointer, was_device_address(pointer) ? ALLOCATION : MANAGED);
}

static CUresult allocate_pinned(Context *context, void **pointer, size_t size) {
  REQUIRE_VALUE(pointer && size > 0, "the size is 0, or the result has nowhere to go");
  int64_t room = settings.pinned_limit_bytes - pinned_usage.live;
  unsigned char *bytes = room >= 0 && size <= (uint64_t)room ? take_pages(size) : NULL;
  if (!bytes) return (CUresult)settings.pinned_refusal;
  // Only the first page is spoilt, so that a large allocation stays untouched.
  memset(bytes, JUNK, HOST_PAGE_BYTES);
  add_usage(&pinned_usage, round_up(size, HOST_PAGE_BYTES));
  add_region(PINNED, (uintptr_t)bytes, size, context, destroy_pinned)->bytes = bytes;
  *pointer = bytes;
  return CUDA_SUCCESS;
}

API cuMemHostAlloc(void **pointer, size_t size, unsigned flags) {
  ENTER_CONTEXT();
  TRY(check_unsafe_call());
  REQUIRE_VALUE(flags <= HOST_ALLOC_FLAGS, "unknown flags %#x", flags);
  return allocate_pinned(context, pointer, size);
}

API cuMemAllocHost_v2(void **pointer, size_t size) {
  ENTER_CONTEXT();
  TRY(check_unsafe_call());
  return allocate_pinned(context, pointer, size);
}

API cuMemFreeHost(void *pointer) {
  ENTER_CONTEXT();
  TRY(check_unsafe_call());
  return free_region((uintptr_t)pointer, PINNED);
}
