// A strict stand-in for libcuda.so.1, for tests alone. One lock guards all of its state.
#ifndef STAND_IN_DRIVER_H_
#define STAND_IN_DRIVER_H_

#include <stdbool.h>

#include "abi.h"

#define EXPORT __attribute__((visibility("default")))
#define API EXPORT CUresult

enum {
  DEVICES = 2,
  GRANULE_BYTES = 2 << 20,
  HOST_PAGE_BYTES = 4096,
  BUS_ID_BYTES = 13,
  MAX_THREADS_PER_BLOCK = 1024,
  MAX_SHARED_BYTES = 48 << 10,
};

// control.c: the lock, settings, counters, injected errors and violations.

typedef struct {
  int64_t device_count, total_bytes, pinned_limit_bytes, peer_access, virtual_memory, numa_node;
  int64_t concurrent_managed_access, unified_addressing, nvlink_status, pcie_status;
  int64_t first_device_handle;  // Handles are opaque, so they need not be the ordinals.
  int64_t page_bytes;           // The step in which large allocations take memory.
  int64_t integrated;           // A bit for each device whose memory is the host's.
  int64_t resident_bytes;       // If set, memory is refused past it, as under WSL2.
  int64_t pinned_refusal;       // The status past the limit on pinned memory.
  int64_t max_pitch;
  int64_t quiet, interpret;
  int64_t work_failure;  // The status with which the next work to run ruins its context.
} Settings;

typedef struct {
  int64_t live, peak;
} Usage;

typedef struct Function {
  const char *name;
  int64_t calls;
  struct Function *next;
} Function;

extern Settings settings;
extern Usage device_usage[DEVICES], managed_usage[DEVICES], pinned_usage;
extern bool initialised;

int lock_driver(void);
void unlock_driver(int *unused);
CUresult count_call(Function *function);
void add_usage(Usage *usage, int64_t bytes);
void *zeroed(size_t bytes);

// Records that the caller broke a rule, and returns the status.
CUresult reject(CUresult status, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define TRY(call)                \
  do {                           \
    CUresult status_ = (call);   \
    if (status_) return status_; \
  } while (0)

#define REQUIRE(condition, status, ...)                   \
  do {                                                    \
    if (!(condition)) return reject(status, __VA_ARGS__); \
  } while (0)

#define REQUIRE_VALUE(condition, ...) REQUIRE(condition, CUDA_ERROR_INVALID_VALUE, __VA_ARGS__)

#define LOCKED __attribute__((cleanup(unlock_driver))) int lock_ = lock_driver()

#define ENTER_UNINITIALISED()                      \
  LOCKED;                                          \
  static Function function_ = {__func__, 0, NULL}; \
  TRY(count_call(&function_))

#define ENTER()          \
  ENTER_UNINITIALISED(); \
  REQUIRE(initialised, CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called")

// Also declares `context`, which is current and has not failed.
#define ENTER_CONTEXT() \
  ENTER();              \
  Context *context;     \
  TRY(usable_context(&context))

// objects.c: handles, which are never reused, so that a stale one is always noticed.

typedef enum {
  CONTEXT,
  STREAM,
  EVENT,
  MODULE,
  KERNEL,
  REGION,
  GRANULE,
  SESSION,
  GRAPH,
  EXECUTABLE_GRAPH,
  KINDS
} Kind;

typedef struct Capture Capture;
typedef struct Context Context;
typedef struct Stream Stream;

typedef struct Object {
  Kind kind;
  Handle handle;
  Context *owner;                    // Null if it outlives every context.
  void (*destroy)(struct Object *);  // Frees whatever it holds, and itself.
} Object;

extern int64_t live_objects[KINDS];

void *new_object(size_t bytes, Kind kind, Context *owner, void (*destroy)(Object *));
void *find_object(Handle handle, Kind kind);
void delete_object(Object *object);
void delete_objects_of(Context *owner);
void free_object(Object *object);

// context.c and device.c

struct Context {
  Object object;
  CUdevice device;
  int retains;  // Zero unless it is primary.
  CUresult failure;
  Stream *null_stream;
  Handle *peers;
  size_t peer_count;
};

CUresult check_device(int ordinal);
CUresult to_ordinal(CUdevice *device);
CUresult usable_context(Context **context);
bool has_peer_access(const Context *context, Handle peer);
bool has_peer_on(const Context *context, CUdevice device);

// regions.c: what lies behind addresses.

typedef struct {
  Object object;
  CUdevice device;
  size_t size;
  unsigned char *bytes;
  int references;  // Its handle, and its mappings.
} Granule;

typedef enum { ALLOCATION, MAPPING, MANAGED, PINNED, RESERVATION } RegionKind;

typedef struct {
  Object object;
  RegionKind kind;
  uint64_t start, size;
  CUdevice device;
  unsigned char *bytes;
  Granule *granule;     // Of a mapping.
  int access[DEVICES];  // Of a mapping.
  int mappings;         // Of a reservation.
} Region;

typedef struct {
  uint64_t start, size;
} Span;

// Device bytes are stored XORed with this, so that untouched pages read as junk, not as zeroes.
enum { JUNK = 0xA5 };

uint64_t round_up(uint64_t value, uint64_t unit);
CUdeviceptr new_addresses(uint64_t size, uint64_t alignment);
bool was_device_address(uint64_t value);
Region *add_region(RegionKind kind, uint64_t start, uint64_t size, Context *owner,
                   void (*destroy)(Object *));
void remove_region(Region *region);
Region *region_in(uint64_t start, uint64_t size);
Region *reservation_at(uint64_t address);
unsigned char *take_device_bytes(CUdevice device, uint64_t size);
void return_device_bytes(CUdevice device, unsigned char *bytes, uint64_t size);
void check_subscription(CUdevice device);
unsigned char *take_pages(uint64_t size);
CUresult check_device_range(const Context *context, CUdeviceptr start, uint64_t size, int access);
CUresult check_addressable(const Context *context, Span span, int access);

// schedule.c: deferred work.

typedef struct {
  Stream *stream;  // Null stands for no work.
  uint64_t count;  // Reached when the stream has finished so many operations.
} Fence;

// The part of a span that a strided copy touches. With no rows, it is the whole span.
typedef struct {
  uint64_t bytes, per_plane, count, pitch, plane_pitch;
} Rows;

typedef struct Operation {
  struct Operation *next;
  uint64_t ticket;  // Its place among all operations, in the order of the calls.
  Fence awaited;
  Span read, written;
  Rows read_rows, written_rows;
  Span *referenced;  // Memory that a kernel was given.
  size_t referenced_count;
  void *staging;
  size_t staging_bytes;  // Of work that a graph can hold.
  uint64_t argument;
  void (*run)(const struct Operation *);
} Operation;

struct Stream {
  Handle context;
  bool blocking;
  Capture *capture;
  uint64_t enqueued, finished;
  Operation *head, *tail;
  Stream *next_busy;
  bool held;
  uint64_t horizon;
  Operation *beyond_horizon;
};

Stream *new_stream(Context *context, bool blocking);
Fence enqueue(Stream *stream, Operation operation);
bool is_reached(Fence fence);
void run_until(Fence fence);
void step_towards(Fence fence);
void run_context(const Context *context);
void settle_region(const Region *region);

// rows.c: the bytes that work really touches.

uint64_t row_count(Rows rows);
Span row_at(Span span, Rows rows, uint64_t index);
bool overlap(Span a, Span b);
bool rows_overlap(Span a, Rows a_rows, Span b, Rows b_rows);

// nvml.c

void write_bus_id(char *text, int capacity, CUdevice device);

// stream.c

CUresult look_up_stream(Context *context, Handle handle, Stream **stream);
// The same for a stream that is about to be used, which a capture may forbid.
CUresult find_stream(Context *context, Handle handle, Stream **stream);

// graph.c: recorded work. A branch is what one stream added.

enum { MOST_BRANCHES = 8, NO_NODE = -1 };

typedef struct {
  int branch;
  int awaited;  // An earlier node, beside the one before it in its branch.
  Operation operation;
} Node;

typedef struct {
  Node *nodes;
  int count, branches;
} Recording;

int add_node(Recording *recording, Node node);
void free_recording(Recording *recording);
Handle new_graph(Context *context, const Recording *recording);

// capture.c. A check that fails invalidates the captures that it concerns.

typedef struct {
  int steps[MOST_BRANCHES];
} Progress;

typedef struct {
  uint64_t capture;  // Zero if the event was not recorded in one.
  int node;
  Progress progress;
} CapturedPoint;

// For a "potentially unsafe" call. NVIDIA lists none but allocation, so every call counts that
// takes, maps or frees memory, changes a context, or may wait for the device.
CUresult check_unsafe_call(void);
CUresult check_stream_usable(const Stream *stream);
CUresult check_stream_wait(const Stream *stream);
CUresult check_event_wait(const CapturedPoint *point);
CUresult check_context_wait(const Context *context);
void capture_work(Stream *stream, Operation operation);
CapturedPoint capture_point(Stream *stream);
CUresult capture_wait(Stream *stream, const CapturedPoint *point);
void abandon_capture(Stream *stream);

#endif
