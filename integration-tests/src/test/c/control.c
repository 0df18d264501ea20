// What every call passes through, and the functions by which tests steer the stand-in.
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

#define DEFAULTS                                                                           \
  {                                                                                        \
    .device_count = DEVICES, .total_bytes = 16LL << 30, .pinned_limit_bytes = 32LL << 30,  \
    .peer_access = 1, .virtual_memory = 1, .numa_node = 0, .concurrent_managed_access = 1, \
    .page_bytes = GRANULE_BYTES, .pinned_refusal = CUDA_ERROR_OUT_OF_MEMORY,               \
    .max_pitch = INT32_MAX, .unified_addressing = 1,                                       \
  }

Settings settings = DEFAULTS;
Usage device_usage[DEVICES], managed_usage[DEVICES], pinned_usage;
bool initialised;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Function *functions;
static const char *running = "";
static char violations[1 << 14];

static struct {
  char function[64];
  int64_t skip;
  CUresult status;
} injection;

int lock_driver(void) { return pthread_mutex_lock(&mutex); }

void unlock_driver(int *unused) {
  (void)unused;
  pthread_mutex_unlock(&mutex);
}

void *zeroed(size_t bytes) {
  void *memory = calloc(1, bytes ? bytes : 1);
  if (!memory) abort();
  return memory;
}

void add_usage(Usage *usage, int64_t bytes) {
  usage->live += bytes;
  if (usage->live > usage->peak) usage->peak = usage->live;
}

// Tests name a function without its version suffix; the empty name matches all.
static bool matches(const char *symbol, const char *name) {
  size_t length = strcspn(symbol, "_");
  return !*name || (strlen(name) == length && strncmp(symbol, name, length) == 0);
}

CUresult count_call(Function *function) {
  if (function->calls++ == 0) {
    function->next = functions;
    functions = function;
  }
  running = function->name;
  if (!injection.status || !matches(running, injection.function) || injection.skip-- > 0) {
    return CUDA_SUCCESS;
  }
  CUresult status = injection.status;
  injection.status = CUDA_SUCCESS;
  snprintf(injection.function, sizeof injection.function, "%.*s", (int)strcspn(running, "_"),
           running);
  return status;
}

CUresult reject(CUresult status, const char *format, ...) {
  char reason[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  size_t used = strlen(violations);
  snprintf(violations + used, sizeof violations - used, "%s: %s\n", running, reason);
  if (!settings.quiet) fprintf(stderr, "stand-in CUDA violation: %s: %s\n", running, reason);
  return status;
}

API cuGetErrorName(CUresult status, const char **name) {
#define AS_CASE(enumerator, value) \
  case value:                      \
    *name = #enumerator;           \
    return CUDA_SUCCESS;
  switch (status) { STATUSES(AS_CASE) }
  *name = NULL;
  return CUDA_ERROR_INVALID_VALUE;
}

API cuGetErrorString(CUresult status, const char **text) {
  TRY(cuGetErrorName(status, text));
  *text = "from the stand-in driver";
  return CUDA_SUCCESS;
}

// Restores the settings, and forgets the injection, the violations and the peaks.
EXPORT void stand_in_reset(void) {
  LOCKED;
  settings = (Settings)DEFAULTS;
  injection.status = CUDA_SUCCESS;
  violations[0] = 0;
  pinned_usage.peak = pinned_usage.live;
  for (int i = 0; i < DEVICES; i++) device_usage[i].peak = device_usage[i].live;
}

// The address of a setting or counter, which tests use while no call is running; null if unknown.
EXPORT int64_t *stand_in_variable(const char *name, int device) {
  if (device < 0 || device >= DEVICES) return NULL;
  const struct {
    const char *name;
    int64_t *address;
  } variables[] = {
      {"device_count", &settings.device_count},
      {"total_bytes", &settings.total_bytes},
      {"pinned_limit_bytes", &settings.pinned_limit_bytes},
      {"peer_access", &settings.peer_access},
      {"virtual_memory", &settings.virtual_memory},
      {"numa_node", &settings.numa_node},
      {"concurrent_managed_access", &settings.concurrent_managed_access},
      {"unified_addressing", &settings.unified_addressing},
      {"nvlink_status", &settings.nvlink_status},
      {"pcie_status", &settings.pcie_status},
      {"first_device_handle", &settings.first_device_handle},
      {"page_bytes", &settings.page_bytes},
      {"integrated", &settings.integrated},
      {"resident_bytes", &settings.resident_bytes},
      {"pinned_refusal", &settings.pinned_refusal},
      {"max_pitch", &settings.max_pitch},
      {"quiet", &settings.quiet},
      {"interpret", &settings.interpret},
      {"work_failure", &settings.work_failure},
      {"live_bytes", &device_usage[device].live},
      {"peak_bytes", &device_usage[device].peak},
      {"live_pinned_bytes", &pinned_usage.live},
      {"peak_pinned_bytes", &pinned_usage.peak},
  };
  for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
    if (strcmp(name, variables[i].name) == 0) return variables[i].address;
  }
  return NULL;
}

EXPORT int64_t stand_in_live_handles(void) {
  LOCKED;
  int64_t count = 0;
  for (int kind = 0; kind < KINDS; kind++) count += live_objects[kind];
  return count;
}

EXPORT int64_t stand_in_calls(const char *name) {
  LOCKED;
  int64_t count = 0;
  for (Function *function = functions; function; function = function->next) {
    if (matches(function->name, name)) count += function->calls;
  }
  return count;
}

// Makes one call fail without effect, after so many matching calls have passed.
EXPORT void stand_in_inject(const char *name, int64_t skip, CUresult status) {
  LOCKED;
  snprintf(injection.function, sizeof injection.function, "%s", name);
  injection.skip = skip;
  injection.status = status;
}

// Ends the injection, and writes the name of the function that it hit, if any.
EXPORT void stand_in_take_injected(char *text, int64_t capacity) {
  LOCKED;
  snprintf(text, capacity, "%s", injection.status ? "" : injection.function);
  injection.status = CUDA_SUCCESS;
  injection.function[0] = 0;
}

EXPORT void stand_in_take_violations(char *text, int64_t capacity) {
  LOCKED;
  snprintf(text, capacity, "%s", violations);
  violations[0] = 0;
}
