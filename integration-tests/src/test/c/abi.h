// The types and constants of CUDA's driver interface that the stand-in needs.
#ifndef STAND_IN_ABI_H_
#define STAND_IN_ABI_H_

#include <stddef.h>
#include <stdint.h>

#define STATUSES(X)                              \
  X(CUDA_SUCCESS, 0)                             \
  X(CUDA_ERROR_INVALID_VALUE, 1)                 \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2)                 \
  X(CUDA_ERROR_NOT_INITIALIZED, 3)               \
  X(CUDA_ERROR_STUB_LIBRARY, 34)                 \
  X(CUDA_ERROR_NO_DEVICE, 100)                   \
  X(CUDA_ERROR_INVALID_DEVICE, 101)              \
  X(CUDA_ERROR_INVALID_IMAGE, 200)               \
  X(CUDA_ERROR_INVALID_CONTEXT, 201)             \
  X(CUDA_ERROR_ALREADY_MAPPED, 208)              \
  X(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, 217)     \
  X(CUDA_ERROR_INVALID_PTX, 218)                 \
  X(CUDA_ERROR_INVALID_HANDLE, 400)              \
  X(CUDA_ERROR_ILLEGAL_STATE, 401)               \
  X(CUDA_ERROR_NOT_FOUND, 500)                   \
  X(CUDA_ERROR_NOT_READY, 600)                   \
  X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)             \
  X(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704) \
  X(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, 705)     \
  X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709)        \
  X(CUDA_ERROR_TOO_MANY_PEERS, 711)              \
  X(CUDA_ERROR_LAUNCH_FAILED, 719)               \
  X(CUDA_ERROR_NOT_SUPPORTED, 801)               \
  X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)  \
  X(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901)  \
  X(CUDA_ERROR_STREAM_CAPTURE_MERGE, 902)        \
  X(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, 903)    \
  X(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, 904)     \
  X(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, 905)    \
  X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)     \
  X(CUDA_ERROR_CAPTURED_EVENT, 907)              \
  X(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, 908) \
  X(CUDA_ERROR_UNKNOWN, 999)

#define AS_ENUMERATOR(name, value) name = value,
typedef enum { STATUSES(AS_ENUMERATOR) } CUresult;

typedef int CUdevice;
typedef uint64_t CUdeviceptr;

// Contexts, streams, events, modules, functions, granules and graphs. All are 64 opaque bits.
typedef uint64_t Handle;

enum { STREAM_LEGACY = 1, STREAM_PER_THREAD = 2 };
enum { STREAM_NON_BLOCKING = 1 };
enum { EVENT_BLOCKING_SYNC = 1, EVENT_DISABLE_TIMING = 2 };
enum { HOST_ALLOC_FLAGS = 7 };
enum { MEM_ATTACH_GLOBAL = 1 };
enum { ALLOCATION_TYPE_PINNED = 1, LOCATION_TYPE_DEVICE = 1 };
enum { ACCESS_NONE = 0, ACCESS_READ = 1, ACCESS_READ_WRITE = 3 };
enum { MEMORY_TYPE_HOST = 1, MEMORY_TYPE_DEVICE = 2 };

typedef struct {
  int type;
  int id;
} CUmemLocation;

typedef struct {
  int type;
  int requested_handle_types;
  CUmemLocation location;
  void *win32_metadata;
  unsigned char flags[8];
} CUmemAllocationProp;

typedef struct {
  CUmemLocation location;
  int flags;
} CUmemAccessDesc;

// CUDA spells these fields out twice, for the source and for the target.
typedef struct {
  size_t x_bytes, y, z, level_of_detail;
  int memory_type;
  void *host;
  CUdeviceptr device;
  Handle array;
  void *reserved;
  size_t pitch, height;
} CopySide;

typedef struct {
  CopySide source, target;
  size_t width_bytes, height, depth;
} CUDA_MEMCPY3D;

#endif
