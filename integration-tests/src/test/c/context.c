// Contexts, each thread's stack of current ones, and access between them.
#include <stdlib.h>

#include "driver.h"

enum { STACK_DEPTH = 64 };

static _Thread_local Handle stack[STACK_DEPTH];
static _Thread_local int depth;
static Context *primary[DEVICES];

static void destroy_context(Object *object) {
  free(((Context *)object)->peers);
  free(object);
}

static Context *new_context(CUdevice device) {
  Context *context = new_object(sizeof *context, CONTEXT, NULL, destroy_context);
  context->device = device;
  context->null_stream = new_stream(context, true);
  return context;
}

static void delete_context(Context *context) {
  run_context(context);
  delete_objects_of(context);
  delete_object(&context->object);
}

static CUresult find_context(Handle handle, Context **context) {
  *context = find_object(handle, CONTEXT);
  REQUIRE(*context, CUDA_ERROR_INVALID_CONTEXT, "the context is null, unknown or destroyed");
  return CUDA_SUCCESS;
}

static CUresult current_context(Context **context) {
  *context = depth > 0 ? find_object(stack[depth - 1], CONTEXT) : NULL;
  REQUIRE(depth > 0, CUDA_ERROR_INVALID_CONTEXT, "no context is current on this thread");
  REQUIRE(*context, CUDA_ERROR_CONTEXT_IS_DESTROYED, "the current context is destroyed");
  return CUDA_SUCCESS;
}

CUresult usable_context(Context **context) {
  TRY(current_context(context));
  return (*context)->failure;
}

static CUresult push(Handle handle) {
  REQUIRE_VALUE(depth < STACK_DEPTH, "contexts are pushed and never popped");
  stack[depth++] = handle;
  return CUDA_SUCCESS;
}

API cuDevicePrimaryCtxRetain(Handle *handle, CUdevice device) {
  ENTER();
  TRY(check_unsafe_call());
  TRY(to_ordinal(&device));
  if (!primary[device]) primary[device] = new_context(device);
  primary[device]->retains++;
  *handle = primary[device]->object.handle;
  return CUDA_SUCCESS;
}

API cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  ENTER();
  TRY(check_unsafe_call());
  TRY(to_ordinal(&device));
  REQUIRE(primary[device], CUDA_ERROR_INVALID_CONTEXT, "the primary context is not retained");
  if (--primary[device]->retains == 0) {
    delete_context(primary[device]);
    primary[device] = NULL;
  }
  return CUDA_SUCCESS;
}

API cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
  ENTER();
  TRY(to_ordinal(&device));
  *flags = 0;
  *active = primary[device] != NULL;
  return CUDA_SUCCESS;
}

API cuCtxCreate_v2(Handle *handle, unsigned flags, CUdevice device) {
  ENTER();
  TRY(to_ordinal(&device));
  REQUIRE_VALUE(flags <= 0xFF, "unknown flags %#x", flags);
  *handle = new_context(device)->object.handle;
  return push(*handle);
}

API cuCtxDestroy_v2(Handle handle) {
  ENTER();
  Context *context;
  TRY(find_context(handle, &context));
  REQUIRE(context->retains == 0, CUDA_ERROR_INVALID_CONTEXT, "a primary context is only released");
  if (depth > 0 && stack[depth - 1] == handle) depth--;
  delete_context(context);
  return CUDA_SUCCESS;
}

API cuCtxPushCurrent_v2(Handle handle) {
  ENTER();
  Context *context;
  TRY(find_context(handle, &context));
  TRY(context->failure);  // The reference allows any call to report an earlier fault.
  return push(handle);
}

API cuCtxPopCurrent_v2(Handle *handle) {
  ENTER();
  REQUIRE(depth > 0, CUDA_ERROR_INVALID_CONTEXT, "no context is current on this thread");
  depth--;
  if (handle) *handle = stack[depth];
  return CUDA_SUCCESS;
}

API cuCtxSetCurrent(Handle handle) {
  ENTER();
  Context *context;
  if (handle) TRY(find_context(handle, &context));
  if (depth > 0) depth--;
  return handle ? push(handle) : CUDA_SUCCESS;
}

API cuCtxGetCurrent(Handle *handle) {
  ENTER();
  *handle = depth > 0 ? stack[depth - 1] : 0;
  return CUDA_SUCCESS;
}

API cuCtxGetDevice(CUdevice *device) {
  ENTER();
  Context *context;
  TRY(current_context(&context));
  *device = context->device + (int)settings.first_device_handle;
  return CUDA_SUCCESS;
}

API cuCtxSynchronize(void) {
  ENTER_CONTEXT();
  TRY(check_context_wait(context));
  run_context(context);
  return context->failure;
}

bool has_peer_access(const Context *context, Handle peer) {
  for (size_t i = 0; i < context->peer_count; i++) {
    if (context->peers[i] == peer) return true;
  }
  return false;
}

bool has_peer_on(const Context *context, CUdevice device) {
  for (size_t i = 0; i < context->peer_count; i++) {
    Context *peer = find_object(context->peers[i], CONTEXT);
    if (peer && peer->device == device) return true;
  }
  return false;
}

API cuCtxEnablePeerAccess(Handle handle, unsigned flags) {
  ENTER_CONTEXT();
  TRY(check_unsafe_call());
  Context *peer;
  TRY(find_context(handle, &peer));
  REQUIRE_VALUE(flags == 0, "flags must be 0");
  REQUIRE(peer != context, CUDA_ERROR_INVALID_CONTEXT, "a context is not its own peer");
  REQUIRE(settings.peer_access && peer->device != context->device,
          CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "these devices are not peers");
  if (has_peer_access(context, handle)) return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
  context->peers = realloc(context->peers, (context->peer_count + 1) * sizeof(Handle));
  if (!context->peers) abort();
  context->peers[context->peer_count++] = handle;
  return CUDA_SUCCESS;
}

API cuCtxDisablePeerAccess(Handle handle) {
  ENTER_CONTEXT();
  TRY(check_unsafe_call());
  for (size_t i = 0; i < context->peer_count; i++) {
    if (context->peers[i] == handle) {
      context->peers[i] = context->peers[--context->peer_count];
      return CUDA_SUCCESS;
    }
  }
  return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
}
