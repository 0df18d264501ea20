// Modules and launches. A launch is checked and takes its place on the stream. It computes nothing
// unless a test has set `interpret`, or the environment has STAND_IN_INTERPRET.
#include <stdlib.h>
#include <string.h>

#include "driver.h"
#include "interpret.h"
#include "ptx.h"

enum { MAX_GRID_X = INT32_MAX, MAX_GRID_Y_Z = 65535, MAX_BLOCK_Z = 64 };

typedef struct Kernel {
  Object object;
  struct Kernel *next;
  char *name;
  const char *module_text;
  Signature signature;
} Kernel;

typedef struct {
  Object object;
  char *text;
  Kernel *kernels;
} Module;

static void destroy_kernel(Object *object) {
  free(((Kernel *)object)->name);
  free(object);
}

static void destroy_module(Object *object) {
  Module *module = (Module *)object;
  for (Kernel *kernel; (kernel = module->kernels);) {
    module->kernels = kernel->next;
    delete_object(&kernel->object);
  }
  free(module->text);
  free(module);
}

static CUresult load(Context *context, Handle *handle, const char *image) {
  REQUIRE_VALUE(image, "the image is null");
  char *text = ptx_load(image);
  REQUIRE(text, CUDA_ERROR_INVALID_PTX, "the image is not whole PTX text that ends in a zero byte");
  Module *module = new_object(sizeof *module, MODULE, context, destroy_module);
  module->text = text;
  *handle = module->object.handle;
  return CUDA_SUCCESS;
}

static CUresult find_module(Context *context, Handle handle, Module **module) {
  *module = find_object(handle, MODULE);
  REQUIRE(*module && (*module)->object.owner == context, CUDA_ERROR_INVALID_HANDLE,
          "the module is unknown, unloaded, or of another context");
  return CUDA_SUCCESS;
}

API cuModuleLoadData(Handle *handle, const char *image) {
  ENTER_CONTEXT();
  return load(context, handle, image);
}

API cuModuleLoadDataEx(Handle *handle, const char *image, unsigned count, int *options,
                       void **values) {
  ENTER_CONTEXT();
  REQUIRE_VALUE(!count || (options && values), "the options are null");
  return load(context, handle, image);
}

API cuModuleUnload(Handle handle) {
  ENTER_CONTEXT();
  Module *module;
  TRY(find_module(context, handle, &module));
  delete_object(&module->object);
  return CUDA_SUCCESS;
}

API cuModuleGetFunction(Handle *function, Handle handle, const char *name) {
  ENTER_CONTEXT();
  Module *module;
  TRY(find_module(context, handle, &module));
  REQUIRE_VALUE(name, "the name is null");
  Kernel *kernel = module->kernels;
  while (kernel && strcmp(kernel->name, name) != 0) kernel = kernel->next;
  if (!kernel) {
    Signature signature;
    PtxResult result = ptx_find_entry(module->text, name, &signature);
    REQUIRE(result != PTX_ABSENT, CUDA_ERROR_NOT_FOUND, "the module has no .entry %s", name);
    REQUIRE(result == PTX_FOUND, CUDA_ERROR_INVALID_PTX, "cannot read the parameters of %s", name);
    kernel = new_object(sizeof *kernel, KERNEL, context, destroy_kernel);
    kernel->name = strcpy(zeroed(strlen(name) + 1), name);
    kernel->module_text = module->text;
    kernel->signature = signature;
    kernel->next = module->kernels;
    module->kernels = kernel;
  }
  *function = kernel->object.handle;
  return CUDA_SUCCESS;
}

// Reads every parameter in full, as the driver does, and collects the device memory among them.
static CUresult read_parameters(Context *context, const Kernel *kernel, void **values, Span *memory,
                                size_t *count) {
  static unsigned char copy[MAX_PARAMETER_BYTES];
  for (size_t i = 0; i < kernel->signature.count; i++) {
    const Parameter *parameter = &kernel->signature.parameters[i];
    REQUIRE_VALUE(values && values[i], "parameter %zu of %s is missing", i, kernel->name);
    memcpy(copy, values[i], parameter->size);
    uint64_t address = 0;
    if (parameter->scalar_64) memcpy(&address, copy, sizeof address);
    const Region *region = address ? region_in(address, 1) : NULL;
    if (address && (parameter->pointer || region || was_device_address(address))) {
      REQUIRE_VALUE(!check_addressable(context, (Span){address, 1}, ACCESS_READ),
                    "parameter %zu of %s is neither mapped nor pinned memory", i, kernel->name);
      memory[(*count)++] = (Span){address, 1};
    }
  }
  return CUDA_SUCCESS;
}

API cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   Handle handle, void **values, void **extra) {
  ENTER_CONTEXT();
  Stream *stream;
  TRY(find_stream(context, handle, &stream));
  Kernel *kernel = find_object(function, KERNEL);
  REQUIRE(kernel && kernel->object.owner == context, CUDA_ERROR_INVALID_HANDLE,
          "the function is unknown, unloaded, or of another context");
  REQUIRE_VALUE(grid_x && grid_y && grid_z && grid_x <= MAX_GRID_X && grid_y <= MAX_GRID_Y_Z &&
                    grid_z <= MAX_GRID_Y_Z,
                "the grid of %s is %u x %u x %u", kernel->name, grid_x, grid_y, grid_z);
  double threads = (double)block_x * block_y * block_z;
  unsigned long own_limit = kernel->signature.max_threads;
  REQUIRE_VALUE(threads > 0 && threads <= MAX_THREADS_PER_BLOCK && block_z <= MAX_BLOCK_Z &&
                    (!own_limit || threads <= own_limit),
                "the block of %s is %u x %u x %u", kernel->name, block_x, block_y, block_z);
  REQUIRE_VALUE(shared_bytes <= MAX_SHARED_BYTES, "%u bytes of shared memory", shared_bytes);
  REQUIRE(!extra, CUDA_ERROR_NOT_SUPPORTED, "the stand-in takes no packed parameters");

  Span memory[MAX_PARAMETERS];
  size_t count = 0;
  TRY(read_parameters(context, kernel, values, memory, &count));
  Operation operation = {.referenced_count = count};
  if (settings.interpret || getenv("STAND_IN_INTERPRET")) {
    REQUIRE(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1, CUDA_ERROR_NOT_SUPPORTED,
            "the stand-in interprets launches of one dimension alone");
    TRY(interpret_later(&operation, kernel->module_text, kernel->name, &kernel->signature, values,
                        grid_x, block_x));
  }
  operation.referenced = memcpy(zeroed(count * sizeof(Span)), memory, count * sizeof(Span));
  enqueue(stream, operation);
  return CUDA_SUCCESS;
}
