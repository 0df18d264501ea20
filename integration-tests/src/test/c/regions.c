// The map from addresses to memory, and the rules on who may touch what.
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "driver.h"

// No process can map these addresses, so the host faults on a device pointer. None is used twice.
static const uint64_t kFirstAddress = UINT64_C(1) << 60;
static uint64_t next_address = kFirstAddress;

// Reservations have a tree of their own, because mappings lie inside them.
static void *backed, *reservations;

uint64_t round_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

CUdeviceptr new_addresses(uint64_t size, uint64_t alignment) {
  // An odd multiple, so that callers get no more alignment than they were promised.
  CUdeviceptr start = round_up(next_address, 2 * alignment) + alignment;
  next_address = start + size + HOST_PAGE_BYTES;
  return start;
}

bool was_device_address(uint64_t value) { return value >= kFirstAddress && value < next_address; }

// Regions that overlap compare as equal.
static int compare(const void *left, const void *right) {
  const Region *a = left, *b = right;
  if (a->start < b->start) return b->start - a->start >= a->size ? -1 : 0;
  return a->start - b->start >= b->size ? 1 : 0;
}

static void **tree_of(RegionKind kind) { return kind == RESERVATION ? &reservations : &backed; }

Region *add_region(RegionKind kind, uint64_t start, uint64_t size, Context *owner,
                   void (*destroy)(Object *)) {
  Region *region = new_object(sizeof *region, REGION, owner, destroy);
  region->kind = kind;
  region->start = start;
  region->size = size;
  if (!tsearch(region, tree_of(kind), compare)) abort();
  return region;
}

void remove_region(Region *region) {
  tdelete(region, tree_of(region->kind), compare);
  free(region);
}

static Region *find(void **tree, uint64_t start, uint64_t size) {
  Region **node = tfind(&(Region){.start = start, .size = size}, tree, compare);
  return node ? *node : NULL;
}

Region *region_in(uint64_t start, uint64_t size) { return find(&backed, start, size); }

Region *reservation_at(uint64_t address) { return find(&reservations, address, 1); }

// Pages cost nothing until they are touched.
unsigned char *take_pages(uint64_t size) {
  void *pages =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return pages == MAP_FAILED ? NULL : pages;
}

// The driver allows this, and pages. Headroom promises not to ask.
void check_subscription(CUdevice device) {
  int64_t managed = managed_usage[device].live;
  if (managed && managed + device_usage[device].live > settings.total_bytes) {
    reject(CUDA_SUCCESS, "device %d is oversubscribed", device);
  }
}

unsigned char *take_device_bytes(CUdevice device, uint64_t size) {
  int64_t room = settings.total_bytes - device_usage[device].live;
  unsigned char *bytes = room >= 0 && size <= (uint64_t)room ? take_pages(size) : NULL;
  if (bytes) add_usage(&device_usage[device], size);
  check_subscription(device);
  return bytes;
}

void return_device_bytes(CUdevice device, unsigned char *bytes, uint64_t size) {
  munmap(bytes, size);
  add_usage(&device_usage[device], -(int64_t)size);
}

// Under unified addressing, every device reaches pinned memory at its host address.
CUresult check_addressable(const Context *context, Span span, int access) {
  Region *region = region_in(span.start, 1);
  if (!region || region->kind != PINNED) {
    return check_device_range(context, span.start, span.size, access);
  }
  REQUIRE_VALUE(span.size <= region->start + region->size - span.start,
                "the host range is only partly inside a pinned allocation");
  return CUDA_SUCCESS;
}

// A range lies in one allocation, or in adjacent mappings. A gap follows every allocation and
// reservation, so a range cannot run on into the next.
CUresult check_device_range(const Context *context, CUdeviceptr start, uint64_t size, int access) {
  REQUIRE_VALUE(start + size >= start, "the range wraps around");
  for (uint64_t at = start; at < start + size;) {
    Region *region = region_in(at, 1);
    REQUIRE_VALUE(region && region->kind != PINNED,
                  "byte %" PRIu64 " of the range at %#" PRIx64 " is not mapped device memory",
                  at - start, start);
    if (region->kind == MAPPING) {
      REQUIRE_VALUE((region->access[context->device] & access) == access,
                    "device %d has not been given access to the mapping", context->device);
    } else if (region->kind == ALLOCATION) {
      Context *owner = region->object.owner;
      REQUIRE_VALUE(owner == context || has_peer_access(context, owner->object.handle),
                    "the memory belongs to another context, and peer access is not enabled");
    }
    at = region->start + region->size;
  }
  return CUDA_SUCCESS;
}
