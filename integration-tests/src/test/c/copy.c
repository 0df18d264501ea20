// Copies and fills.
#include <string.h>

#include "driver.h"

typedef struct {
  unsigned char *bytes;
  uint64_t size;
  unsigned char mask;
} Piece;

// The longest run at an address that is contiguous in the stand-in's own memory.
static Piece piece_at(uint64_t address, uint64_t limit) {
  if (!was_device_address(address)) return (Piece){(unsigned char *)address, limit, 0};
  Region *region = region_in(address, 1);
  uint64_t offset = address - region->start, rest = region->size - offset;
  return (Piece){region->bytes + offset, rest < limit ? rest : limit, JUNK};
}

static void run_copy(const Operation *operation) {
  uint64_t source = operation->staging ? (uintptr_t)operation->staging : operation->read.start;
  for (uint64_t done = 0; done < operation->written.size;) {
    Piece from = piece_at(source + done, operation->written.size - done);
    Piece to = piece_at(operation->written.start + done, from.size);
    for (uint64_t i = 0; i < to.size; i++) to.bytes[i] = from.bytes[i] ^ from.mask ^ to.mask;
    done += to.size;
  }
}

// The argument is a pattern of four bytes, which repeats in step with the address.
static void run_fill(const Operation *operation) {
  for (uint64_t done = 0; done < operation->written.size;) {
    Piece to = piece_at(operation->written.start + done, operation->written.size - done);
    uint32_t pattern = (uint32_t)operation->argument ^ (to.mask * 0x01010101u);
    uint64_t i = 0;
    for (; i + sizeof pattern <= to.size; i += sizeof pattern) {
      memcpy(to.bytes + i, &pattern, sizeof pattern);
    }
    memcpy(to.bytes + i, &pattern, to.size - i);
    done += to.size;
  }
}

static CUresult check_host_range(const void *host, size_t size, bool *pinned) {
  uint64_t start = (uintptr_t)host;
  Region *region = size ? region_in(start, size) : NULL;
  *pinned = region != NULL;
  REQUIRE_VALUE((host || !size) && !was_device_address(start),
                "the host pointer is null, or a device pointer");
  REQUIRE_VALUE(!region || (start >= region->start && size <= region->start + region->size - start),
                "the host range is only partly inside a pinned allocation");
  return CUDA_SUCCESS;
}

static Operation copy_of(uint64_t target, uint64_t source, size_t size) {
  return (Operation){.read = {source, size}, .written = {target, size}, .run = run_copy};
}

// Pageable memory is staged before the call returns; the device may get it later.
static CUresult upload(Context *context, CUdeviceptr target, const void *source, size_t size,
                       Handle handle, bool synchronous) {
  Stream *stream;
  bool pinned;
  TRY(find_stream(context, handle, &stream));
  TRY(check_host_range(source, size, &pinned));
  TRY(check_device_range(context, target, size, ACCESS_READ_WRITE));
  Operation operation = copy_of(target, (uintptr_t)source, size);
  if (!pinned && size) {
    if (synchronous) run_until(enqueue(stream, (Operation){0}));
    operation.staging = memcpy(zeroed(size), source, size);
    operation.read.size = 0;
  }
  Fence done = enqueue(stream, operation);
  if (pinned && synchronous) run_until(done);
  return context->failure;
}

// A copy to pageable memory has finished when the call returns.
static CUresult download(Context *context, void *target, CUdeviceptr source, size_t size,
                         Handle handle, bool synchronous) {
  Stream *stream;
  bool pinned;
  TRY(find_stream(context, handle, &stream));
  TRY(check_host_range(target, size, &pinned));
  TRY(check_device_range(context, source, size, ACCESS_READ));
  Fence done = enqueue(stream, copy_of((uintptr_t)target, source, size));
  if (synchronous || !pinned) run_until(done);
  return context->failure;
}

API cuMemcpyHtoDAsync_v2(CUdeviceptr target, const void *source, size_t size, Handle stream) {
  ENTER_CONTEXT();
  return upload(context, target, source, size, stream, false);
}

API cuMemcpyHtoD_v2(CUdeviceptr target, const void *source, size_t size) {
  ENTER_CONTEXT();
  return upload(context, target, source, size, STREAM_LEGACY, true);
}

API cuMemcpyDtoHAsync_v2(void *target, CUdeviceptr source, size_t size, Handle stream) {
  ENTER_CONTEXT();
  return download(context, target, source, size, stream, false);
}

API cuMemcpyDtoH_v2(void *target, CUdeviceptr source, size_t size) {
  ENTER_CONTEXT();
  return download(context, target, source, size, STREAM_LEGACY, true);
}

static CUresult enqueue_device_copy(Context *context, CUdeviceptr target, CUdeviceptr source,
                                    size_t size, Handle handle) {
  Stream *stream;
  TRY(find_stream(context, handle, &stream));
  REQUIRE_VALUE((target > source ? target - source : source - target) >= size,
                "the source and the target overlap");
  enqueue(stream, copy_of(target, source, size));
  return CUDA_SUCCESS;
}

API cuMemcpyDtoDAsync_v2(CUdeviceptr target, CUdeviceptr source, size_t size, Handle stream) {
  ENTER_CONTEXT();
  TRY(check_device_range(context, source, size, ACCESS_READ));
  TRY(check_device_range(context, target, size, ACCESS_READ_WRITE));
  return enqueue_device_copy(context, target, source, size, stream);
}

// Without peer access the driver stages the copy. With it, the copy is direct, so the stream's
// device needs rights to the other's mappings too.
static CUresult check_peer_side(Context *context, Handle handle, CUdeviceptr start, size_t size,
                                int access) {
  Context *side = find_object(handle, CONTEXT);
  REQUIRE(side, CUDA_ERROR_INVALID_CONTEXT, "a context is null, unknown or destroyed");
  TRY(check_device_range(side, start, size, access));
  Region *region = region_in(start, 1);
  if (!size) return CUDA_SUCCESS;
  if (region->kind == ALLOCATION) {
    REQUIRE_VALUE(region->object.owner == side, "the memory is not of the context given with it");
  } else if (has_peer_on(context, region->device)) {
    TRY(check_device_range(context, start, size, access));
  }
  return CUDA_SUCCESS;
}

API cuMemcpyPeerAsync(CUdeviceptr target, Handle target_context, CUdeviceptr source,
                      Handle source_context, size_t size, Handle stream) {
  ENTER_CONTEXT();
  TRY(check_peer_side(context, source_context, source, size, ACCESS_READ));
  TRY(check_peer_side(context, target_context, target, size, ACCESS_READ_WRITE));
  return enqueue_device_copy(context, target, source, size, stream);
}

static CUresult fill(Context *context, CUdeviceptr target, uint32_t pattern, size_t size,
                     Handle handle) {
  Stream *stream;
  TRY(find_stream(context, handle, &stream));
  TRY(check_device_range(context, target, size, ACCESS_READ_WRITE));
  enqueue(stream, (Operation){.written = {target, size}, .argument = pattern, .run = run_fill});
  return CUDA_SUCCESS;
}

API cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t count, Handle stream) {
  ENTER_CONTEXT();
  return fill(context, target, value * 0x01010101u, count, stream);
}

API cuMemsetD32Async(CUdeviceptr target, unsigned value, size_t count, Handle stream) {
  ENTER_CONTEXT();
  REQUIRE_VALUE(target % sizeof value == 0, "the pointer is not aligned to four bytes");
  REQUIRE_VALUE(count <= SIZE_MAX / sizeof value, "the range wraps around");
  return fill(context, target, value, count * sizeof value, stream);
}
