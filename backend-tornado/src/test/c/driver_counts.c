// Sits between TornadoVM and the OpenCL driver, and counts what really passes.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>

#define DRIVER(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

atomic_llong written_bytes;
atomic_llong read_bytes;
atomic_llong live_bytes;
atomic_llong peak_bytes;

// The driver calls this when it frees the memory, which may be later than the release.
static void CL_CALLBACK freed(cl_mem buffer, void *size) {
  (void)buffer;
  live_bytes -= (intptr_t)size;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                      cl_int *status) {
  cl_mem buffer = DRIVER(clCreateBuffer)(context, flags, size, host, status);
  if (buffer) {
    clSetMemObjectDestructorCallback(buffer, freed, (void *)size);
    long long live = live_bytes += (long long)size;
    long long peak = peak_bytes;
    while (live > peak && !atomic_compare_exchange_weak(&peak_bytes, &peak, live)) {
    }
  }
  return buffer;
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                            size_t size, const void *host, cl_uint waits, const cl_event *wait_list,
                            cl_event *event) {
  written_bytes += (long long)size;
  return DRIVER(clEnqueueWriteBuffer)(queue, buffer, blocking, offset, size, host, waits, wait_list,
                                      event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                           size_t size, void *host, cl_uint waits, const cl_event *wait_list,
                           cl_event *event) {
  read_bytes += (long long)size;
  return DRIVER(clEnqueueReadBuffer)(queue, buffer, blocking, offset, size, host, waits, wait_list,
                                     event);
}
