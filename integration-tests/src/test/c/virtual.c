// Reserved addresses, granules and mappings. None of them belongs to a context.
#include <stdlib.h>
#include <string.h>

#include "driver.h"

static const uint64_t kLargestReservation = UINT64_C(1) << 47;

#define ENTER_VIRTUAL() \
  ENTER();              \
  REQUIRE(settings.virtual_memory, CUDA_ERROR_NOT_SUPPORTED, "virtual memory is switched off")

static CUresult check_location(CUmemLocation location) {
  REQUIRE_VALUE(location.type == LOCATION_TYPE_DEVICE, "location type %d is not a device",
                location.type);
  return check_device(location.id);
}

static CUresult check_properties(const CUmemAllocationProp *properties) {
  static const unsigned char kNoFlags[sizeof properties->flags];
  REQUIRE_VALUE(properties, "the properties are null");
  REQUIRE_VALUE(properties->type == ALLOCATION_TYPE_PINNED, "allocation type %d is not pinned",
                properties->type);
  REQUIRE_VALUE(!properties->requested_handle_types && !properties->win32_metadata &&
                    memcmp(properties->flags, kNoFlags, sizeof kNoFlags) == 0,
                "handle types, metadata and flags must be zero");
  return check_location(properties->location);
}

static void drop_reference(Granule *granule) {
  if (--granule->references == 0) {
    return_device_bytes(granule->device, granule->bytes, granule->size);
    free(granule);
  }
}

static void destroy_granule(Object *object) { drop_reference((Granule *)object); }

static void destroy_reservation(Object *object) { remove_region((Region *)object); }

static void destroy_mapping(Object *object) {
  Region *mapping = (Region *)object;
  settle_region(mapping);
  reservation_at(mapping->start)->mappings--;
  drop_reference(mapping->granule);
  remove_region(mapping);
}

static CUresult check_whole_mappings(CUdeviceptr start, size_t size) {
  REQUIRE_VALUE(size > 0, "the size is 0");
  for (uint64_t done = 0; done < size;) {
    Region *mapping = region_in(start + done, 1);
    REQUIRE_VALUE(mapping && mapping->kind == MAPPING, "part of the range is not mapped");
    REQUIRE_VALUE(mapping->start == start + done && mapping->size <= size - done,
                  "the range covers only part of a mapping");
    done += mapping->size;
  }
  return CUDA_SUCCESS;
}

API cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties,
                                  int option) {
  ENTER_VIRTUAL();
  TRY(check_properties(properties));
  REQUIRE_VALUE(option == 0 || option == 1, "unknown option %d", option);
  *bytes = GRANULE_BYTES;
  return CUDA_SUCCESS;
}

API cuMemAddressReserve(CUdeviceptr *pointer, size_t size, size_t alignment, CUdeviceptr hint,
                        uint64_t flags) {
  ENTER_VIRTUAL();
  TRY(check_unsafe_call());
  REQUIRE_VALUE(flags == 0, "flags must be 0");
  REQUIRE_VALUE(size > 0 && size % HOST_PAGE_BYTES == 0 && hint % HOST_PAGE_BYTES == 0,
                "the size and the address must be multiples of the page size");
  REQUIRE_VALUE((alignment & (alignment - 1)) == 0, "the alignment is no power of two");
  if (size > kLargestReservation || alignment > kLargestReservation) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  *pointer = new_addresses(size, alignment > GRANULE_BYTES ? alignment : GRANULE_BYTES);
  add_region(RESERVATION, *pointer, size, NULL, destroy_reservation);
  return CUDA_SUCCESS;
}

API cuMemAddressFree(CUdeviceptr pointer, size_t size) {
  ENTER_VIRTUAL();
  TRY(check_unsafe_call());
  Region *reservation = reservation_at(pointer);
  REQUIRE_VALUE(reservation && reservation->start == pointer && reservation->size == size,
                "the pointer and size are not those of a reservation");
  REQUIRE_VALUE(reservation->mappings == 0, "the reservation still has mappings");
  delete_object(&reservation->object);
  return CUDA_SUCCESS;
}

API cuMemCreate(Handle *handle, size_t size, const CUmemAllocationProp *properties,
                uint64_t flags) {
  ENTER_VIRTUAL();
  TRY(check_unsafe_call());
  TRY(check_properties(properties));
  REQUIRE_VALUE(flags == 0, "flags must be 0");
  REQUIRE_VALUE(size > 0 && size % GRANULE_BYTES == 0, "the size is no multiple of the granule");
  unsigned char *bytes = take_device_bytes(properties->location.id, size);
  if (!bytes) return CUDA_ERROR_OUT_OF_MEMORY;
  Granule *granule = new_object(sizeof *granule, GRANULE, NULL, destroy_granule);
  granule->device = properties->location.id;
  granule->size = size;
  granule->bytes = bytes;
  granule->references = 1;
  *handle = granule->object.handle;
  return CUDA_SUCCESS;
}

API cuMemRelease(Handle handle) {
  ENTER_VIRTUAL();
  TRY(check_unsafe_call());
  Granule *granule = find_object(handle, GRANULE);
  REQUIRE_VALUE(granule, "the handle is unknown or released");
  delete_object(&granule->object);
  return CUDA_SUCCESS;
}

API cuMemMap(CUdeviceptr pointer, size_t size, size_t offset, Handle handle, uint64_t flags) {
  ENTER_VIRTUAL();
  TRY(check_unsafe_call());
  Granule *granule = find_object(handle, GRANULE);
  Region *reservation = reservation_at(pointer);
  REQUIRE_VALUE(granule, "the handle is unknown or released");
  REQUIRE_VALUE(flags == 0 && offset == 0, "flags and offset must be 0");
  REQUIRE_VALUE(pointer % GRANULE_BYTES == 0, "the address is not aligned to the granule");
  REQUIRE_VALUE(size == granule->size, "the size is not that of the handle");
  REQUIRE_VALUE(reservation && size <= reservation->start + reservation->size - pointer,
                "the range is not reserved");
  REQUIRE_VALUE(!region_in(pointer, size), "the range is already mapped");
  Region *mapping = add_region(MAPPING, pointer, size, NULL, destroy_mapping);
  mapping->device = granule->device;
  mapping->bytes = granule->bytes;
  mapping->granule = granule;
  granule->references++;
  reservation->mappings++;
  return CUDA_SUCCESS;
}

API cuMemUnmap(CUdeviceptr pointer, size_t size) {
  ENTER_VIRTUAL();
  TRY(check_unsafe_call());
  TRY(check_whole_mappings(pointer, size));
  for (Region *mapping; (mapping = region_in(pointer, size));) delete_object(&mapping->object);
  return CUDA_SUCCESS;
}

API cuMemSetAccess(CUdeviceptr pointer, size_t size, const CUmemAccessDesc *rights, size_t count) {
  ENTER_VIRTUAL();
  TRY(check_unsafe_call());
  TRY(check_whole_mappings(pointer, size));
  REQUIRE_VALUE(rights && count > 0, "there are no descriptors");
  int64_t live = device_usage[region_in(pointer, 1)->device].live;
  if (settings.resident_bytes && live > settings.resident_bytes) return CUDA_ERROR_NOT_READY;
  for (const CUmemAccessDesc *right = rights; right < rights + count; right++) {
    TRY(check_location(right->location));
    REQUIRE_VALUE(right->flags == ACCESS_NONE || right->flags == ACCESS_READ ||
                      right->flags == ACCESS_READ_WRITE,
                  "unknown access flags %#x", right->flags);
    for (uint64_t at = pointer; at < pointer + size;) {
      Region *mapping = region_in(at, 1);
      REQUIRE(right->location.id == mapping->device || settings.peer_access,
              CUDA_ERROR_INVALID_DEVICE, "these devices are not peers");
      mapping->access[right->location.id] = right->flags;
      at += mapping->size;
    }
  }
  return CUDA_SUCCESS;
}
