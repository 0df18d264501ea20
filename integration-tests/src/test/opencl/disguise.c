// A layer for the OpenCL loader that presents PoCL's devices as other makers' GPUs.
//
// DISGUISE_CARDS describes them in PoCL's order, each as "name,vendor,vendor id,MiB,integrated;".
// DISGUISE_PLATFORM renames the platform. Every command takes COMMAND_TICKS by its profile.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Places in the loader's table of functions.
enum {
  PLATFORM_INFO = 1,
  DEVICE_IDS = 2,
  DEVICE_INFO = 3,
  CONTEXT_INFO = 8,
  CREATE_BUFFER = 14,
  PROFILING_INFO = 45,
};

enum {
  CL_INVALID_VALUE = -30,
  CL_DEVICE_TYPE_GPU = 1 << 2,
  CL_MEM_ALLOC_HOST_PTR = 1 << 4,
  CL_MEM_FORCE_HOST_MEMORY_INTEL = 1 << 20,
  CL_PLATFORM_NAME = 0x902,
  CL_DEVICE_TYPE = 0x1000,
  CL_DEVICE_VENDOR_ID = 0x1001,
  CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
  CL_DEVICE_NAME = 0x102B,
  CL_DEVICE_VENDOR = 0x102C,
  CL_DEVICE_EXTENSIONS = 0x1030,
  CL_DEVICE_PLATFORM = 0x1031,
  CL_DEVICE_HOST_UNIFIED_MEMORY = 0x1035,
  CL_CONTEXT_DEVICES = 0x1081,
  CL_PROFILING_COMMAND_END = 0x1283,
  CL_LAYER_API_VERSION = 0x4240,
};

enum { MOST_FUNCTIONS = 256, MOST_CARDS = 8, COMMAND_TICKS = 24000 };

typedef int Query(void *object, uint32_t name, size_t room, void *value, size_t *size);
typedef int ListDevices(void *platform, uint64_t type, uint32_t room, void **ids, uint32_t *count);
typedef void *CreateBuffer(void *context, uint64_t flags, size_t size, void *host, int *status);

typedef struct {
  char name[64], vendor[64];
  uint32_t vendor_id, mebibytes, integrated;
} Card;

static void *const *driver;
static void *layer[MOST_FUNCTIONS];

static int answer(const void *source, size_t bytes, size_t room, void *value, size_t *size) {
  if (value && room < bytes) return CL_INVALID_VALUE;
  if (value) memcpy(value, source, bytes);
  if (size) *size = bytes;
  return 0;
}

#define NUMBER(type, number) answer(&(type){number}, sizeof(type), room, value, size)
#define TEXT(text) answer(text, strlen(text) + 1, room, value, size)

static Card card_of(void *device) {
  void *platform, *ids[MOST_CARDS];
  uint32_t count = 0;
  ((Query *)driver[DEVICE_INFO])(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
  ((ListDevices *)driver[DEVICE_IDS])(platform, 0xFFFFFFFF, MOST_CARDS, ids, &count);
  const char *rest = getenv("DISGUISE_CARDS");
  for (uint32_t i = 0; i < count && i < MOST_CARDS; i++) {
    Card card;
    int length = 0;
    sscanf(rest, "%63[^,],%63[^,],%x,%u,%u;%n", card.name, card.vendor, &card.vendor_id,
           &card.mebibytes, &card.integrated, &length);
    if (length > 0 && ids[i] == device) return card;
    rest += length;
  }
  fprintf(stderr, "disguise: a device has no card\n");
  abort();
}

static int is_intels(Card card) { return strcmp(card.vendor, "Intel") == 0; }

static int platform_info(void *platform, uint32_t name, size_t room, void *value, size_t *size) {
  const char *given = getenv("DISGUISE_PLATFORM");
  if (name == CL_PLATFORM_NAME && given) return TEXT(given);
  return ((Query *)driver[PLATFORM_INFO])(platform, name, room, value, size);
}

static int device_info(void *device, uint32_t name, size_t room, void *value, size_t *size) {
  Card card = card_of(device);
  if (name == CL_DEVICE_TYPE) return NUMBER(uint64_t, CL_DEVICE_TYPE_GPU);
  if (name == CL_DEVICE_NAME) return TEXT(card.name);
  if (name == CL_DEVICE_VENDOR) return TEXT(card.vendor);
  if (name == CL_DEVICE_VENDOR_ID) return NUMBER(uint32_t, card.vendor_id);
  if (name == CL_DEVICE_GLOBAL_MEM_SIZE) return NUMBER(uint64_t, (uint64_t)card.mebibytes << 20);
  if (name == CL_DEVICE_HOST_UNIFIED_MEMORY) return NUMBER(uint32_t, card.integrated);
  if (name == CL_DEVICE_EXTENSIONS && is_intels(card)) {
    return TEXT("cl_khr_icd cl_intel_mem_force_host_memory cl_khr_fp16");
  }
  return ((Query *)driver[DEVICE_INFO])(device, name, room, value, size);
}

// Says where Intel's driver would put a host buffer. For other cards, PoCL refuses Intel's flag.
static void *create_buffer(void *context, uint64_t flags, size_t size, void *host, int *status) {
  void *device;
  ((Query *)driver[CONTEXT_INFO])(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
  if (is_intels(card_of(device)) && flags & CL_MEM_ALLOC_HOST_PTR) {
    int forced = flags & CL_MEM_FORCE_HOST_MEMORY_INTEL;
    fprintf(stderr, "disguise: host buffer in %s memory\n", forced ? "host" : "video");
    flags &= ~(uint64_t)CL_MEM_FORCE_HOST_MEMORY_INTEL;
  }
  return ((CreateBuffer *)driver[CREATE_BUFFER])(context, flags, size, host, status);
}

static int profiling_info(void *event, uint32_t name, size_t room, void *value, size_t *size) {
  (void)event;
  return NUMBER(uint64_t, name == CL_PROFILING_COMMAND_END ? COMMAND_TICKS : 0);
}

int clGetLayerInfo(uint32_t name, size_t room, void *value, size_t *size) {
  return name == CL_LAYER_API_VERSION ? NUMBER(uint32_t, 100) : CL_INVALID_VALUE;
}

int clInitLayer(uint32_t count, void *const *target, uint32_t *own_count, void *const **own) {
  if (count <= PROFILING_INFO || count > MOST_FUNCTIONS) return CL_INVALID_VALUE;
  driver = target;
  memcpy(layer, target, count * sizeof *layer);
  layer[PLATFORM_INFO] = platform_info;
  layer[DEVICE_INFO] = device_info;
  layer[CREATE_BUFFER] = create_buffer;
  layer[PROFILING_INFO] = profiling_info;
  *own_count = count;
  *own = layer;
  return 0;
}
