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

static void copy_run(Span target, uint64_t source) {
  for (uint64_t done = 0; done < target.size;) {
    Piece from = piece_at(source + done, target.size - done);
    Piece to = piece_at(target.start + done, from.size);
    for (uint64_t i = 0; i < to.size; i++) to.bytes[i] = from.bytes[i] ^ from.mask ^ to.mask;
    done += to.size;
  }
}

// Staged rows are packed.
static void run_copy(const Operation *operation) {
  for (uint64_t i = 0; i < row_count(operation->written_rows); i++) {
    Span row = row_at(operation->written, operation->written_rows, i);
    copy_run(row, operation->staging ? (uintptr_t)operation->staging + i * row.size
                                     : row_at(operation->read, operation->read_rows, i).start);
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

// The driver may wait for the stream in a copy of pageable memory.
static CUresult check_host_copy(const Stream *stream, bool may_wait) {
  REQUIRE(!may_wait || !stream->capture, CUDA_ERROR_NOT_SUPPORTED,
          "the stand-in captures no copies of pageable memory");
  return may_wait ? check_unsafe_call() : CUDA_SUCCESS;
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
  TRY(check_host_copy(stream, synchronous || !pinned));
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
  TRY(check_host_copy(stream, synchronous || !pinned));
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

// Checks one side of a strided copy by the reference's rules, and finds its rows.
static CUresult find_rows(Context *context, const CUDA_MEMCPY3D *copy, const CopySide *side,
                          int access, Span *span, Rows *rows, bool *pageable) {
  bool on_host = side->memory_type == MEMORY_TYPE_HOST;
  REQUIRE_VALUE(on_host || side->memory_type == MEMORY_TYPE_DEVICE,
                "the stand-in lacks memory type %d", side->memory_type);
  REQUIRE_VALUE(!side->level_of_detail && !side->reserved,
                "the level of detail and the reserved field must be 0");
  REQUIRE_VALUE(side->pitch <= (uint64_t)settings.max_pitch, "the pitch is above the maximum");
  REQUIRE_VALUE(side->x_bytes <= side->pitch && copy->width_bytes <= side->pitch - side->x_bytes,
                "the pitch is less than x and the width");
  size_t height = !side->height && copy->depth == 1 ? side->y + copy->height : side->height;
  REQUIRE_VALUE(side->y <= height && copy->height <= height - side->y,
                "a plane's height is less than y and the copy's");
  uint64_t plane_pitch, reach;
  REQUIRE_VALUE(!__builtin_mul_overflow(side->pitch, height, &plane_pitch) &&
                    !__builtin_mul_overflow(plane_pitch, side->z + copy->depth, &reach),
                "the range wraps around");

  *rows =
      (Rows){copy->width_bytes, copy->height, copy->height * copy->depth, side->pitch, plane_pitch};
  uint64_t base = on_host ? (uintptr_t)side->host : side->device;
  span->start = base + side->z * plane_pitch + side->y * side->pitch + side->x_bytes;
  span->size =
      (copy->depth - 1) * plane_pitch + (copy->height - 1) * side->pitch + copy->width_bytes;
  // The reference does not say that the gaps may be unmapped, so they may not.
  bool pinned = true;
  TRY(on_host ? check_host_range((void *)span->start, span->size, &pinned)
              : check_device_range(context, span->start, span->size, access));
  *pageable = !pinned;
  return CUDA_SUCCESS;
}

static void stage_rows(Operation *operation) {
  Rows rows = operation->read_rows;
  operation->staging = zeroed(rows.count * rows.bytes);
  for (uint64_t i = 0; i < rows.count; i++) {
    copy_run((Span){(uintptr_t)operation->staging + i * rows.bytes, rows.bytes},
             row_at(operation->read, rows, i).start);
  }
  operation->read.size = 0;
}

// Pageable memory is treated as in plain uploads and downloads.
API cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *copy, Handle handle) {
  ENTER_CONTEXT();
  Stream *stream;
  TRY(find_stream(context, handle, &stream));
  REQUIRE_VALUE(copy, "the parameters are null");
  if (!copy->width_bytes || !copy->height || !copy->depth) return CUDA_SUCCESS;
  Operation operation = {.run = run_copy};
  bool from_pageable = false, to_pageable = false;
  TRY(find_rows(context, copy, &copy->source, ACCESS_READ, &operation.read, &operation.read_rows,
                &from_pageable));
  TRY(find_rows(context, copy, &copy->target, ACCESS_READ_WRITE, &operation.written,
                &operation.written_rows, &to_pageable));
  REQUIRE_VALUE(
      !rows_overlap(operation.read, operation.read_rows, operation.written, operation.written_rows),
      "the source and the target overlap");
  TRY(check_host_copy(stream, from_pageable || to_pageable));
  if (from_pageable) stage_rows(&operation);
  Fence done = enqueue(stream, operation);
  if (to_pageable) run_until(done);
  return context->failure;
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
