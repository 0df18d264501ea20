// Streams and events.
#include <time.h>

#include "driver.h"

typedef struct {
  Object object;
  Stream *stream;
} StreamHandle;

typedef struct {
  Object object;
  bool timed;
  Fence recorded;
  CapturedPoint captured;
  double milliseconds;
} Event;

CUresult look_up_stream(Context *context, Handle handle, Stream **stream) {
  *stream = context->null_stream;
  if (handle == 0 || handle == STREAM_LEGACY) return CUDA_SUCCESS;
  REQUIRE(handle != STREAM_PER_THREAD, CUDA_ERROR_NOT_SUPPORTED,
          "the stand-in lacks per-thread streams");
  StreamHandle *found = find_object(handle, STREAM);
  REQUIRE(found, CUDA_ERROR_INVALID_HANDLE, "the stream is unknown or destroyed");
  REQUIRE(found->object.owner == context, CUDA_ERROR_INVALID_HANDLE,
          "the stream's context is not current");
  *stream = found->stream;
  return CUDA_SUCCESS;
}

CUresult find_stream(Context *context, Handle handle, Stream **stream) {
  TRY(look_up_stream(context, handle, stream));
  return check_stream_usable(*stream);
}

static void destroy_stream(Object *object) {
  abandon_capture(((StreamHandle *)object)->stream);
  free_object(object);
}

static CUresult find_event(Handle handle, Event **event) {
  *event = find_object(handle, EVENT);
  REQUIRE(*event, CUDA_ERROR_INVALID_HANDLE, "the event is unknown or destroyed");
  return CUDA_SUCCESS;
}

// Each poll runs one operation, and admits it only at the next.
static CUresult poll(const Context *context, Fence fence) {
  if (context->failure || is_reached(fence)) return context->failure;
  step_towards(fence);
  return CUDA_ERROR_NOT_READY;
}

API cuStreamCreate(Handle *handle, unsigned flags) {
  ENTER_CONTEXT();
  REQUIRE_VALUE(flags <= STREAM_NON_BLOCKING, "unknown flags %#x", flags);
  StreamHandle *created = new_object(sizeof *created, STREAM, context, destroy_stream);
  created->stream = new_stream(context, flags != STREAM_NON_BLOCKING);
  *handle = created->object.handle;
  return CUDA_SUCCESS;
}

// Its work stays enqueued.
API cuStreamDestroy_v2(Handle handle) {
  ENTER_CONTEXT();
  Object *stream = find_object(handle, STREAM);
  REQUIRE(stream, CUDA_ERROR_INVALID_HANDLE, "the stream is unknown or destroyed");
  delete_object(stream);
  return CUDA_SUCCESS;
}

API cuStreamGetCtx(Handle handle, Handle *owner) {
  ENTER_CONTEXT();
  Object *stream = find_object(handle, STREAM);
  REQUIRE(stream || handle <= STREAM_PER_THREAD, CUDA_ERROR_INVALID_HANDLE,
          "the stream is unknown or destroyed");
  *owner = (stream ? stream->owner : context)->object.handle;
  return CUDA_SUCCESS;
}

API cuStreamGetFlags(Handle handle, unsigned *flags) {
  ENTER_CONTEXT();
  Stream *stream;
  TRY(look_up_stream(context, handle, &stream));
  *flags = stream->blocking ? 0 : STREAM_NON_BLOCKING;
  return CUDA_SUCCESS;
}

API cuStreamWaitEvent(Handle handle, Handle event_handle, unsigned flags) {
  ENTER_CONTEXT();
  Stream *stream;
  Event *event;
  TRY(find_stream(context, handle, &stream));
  TRY(find_event(event_handle, &event));
  REQUIRE_VALUE(flags == 0, "the stand-in lacks waits for events outside a graph");
  if (event->captured.capture || (stream->capture && event->recorded.stream)) {
    return capture_wait(stream, &event->captured);
  }
  enqueue(stream, (Operation){.awaited = event->recorded});
  return CUDA_SUCCESS;
}

API cuStreamQuery(Handle handle) {
  ENTER_CONTEXT();
  Stream *stream;
  TRY(find_stream(context, handle, &stream));
  TRY(check_stream_wait(stream));
  return poll(context, (Fence){stream, stream->enqueued});
}

API cuStreamSynchronize(Handle handle) {
  ENTER_CONTEXT();
  Stream *stream;
  TRY(find_stream(context, handle, &stream));
  TRY(check_stream_wait(stream));
  run_until(enqueue(stream, (Operation){0}));
  return context->failure;
}

API cuEventCreate(Handle *handle, unsigned flags) {
  ENTER_CONTEXT();
  REQUIRE_VALUE(flags <= (EVENT_BLOCKING_SYNC | EVENT_DISABLE_TIMING), "unknown flags %#x", flags);
  Event *event = new_object(sizeof *event, EVENT, context, free_object);
  event->timed = !(flags & EVENT_DISABLE_TIMING);
  *handle = event->object.handle;
  return CUDA_SUCCESS;
}

API cuEventDestroy_v2(Handle handle) {
  ENTER_CONTEXT();
  Event *event;
  TRY(find_event(handle, &event));
  delete_object(&event->object);
  return CUDA_SUCCESS;
}

static void note_time(const Operation *operation) {
  Event *event = find_object(operation->argument, EVENT);
  if (event && !is_reached(event->recorded)) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    event->milliseconds = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
  }
}

API cuEventRecord(Handle handle, Handle stream_handle) {
  ENTER_CONTEXT();
  Stream *stream;
  Event *event;
  TRY(find_stream(context, stream_handle, &stream));
  TRY(find_event(handle, &event));
  REQUIRE(event->object.owner == context, CUDA_ERROR_INVALID_HANDLE,
          "the event and the stream belong to different contexts");
  if (stream->capture) {
    event->captured = capture_point(stream);
    return CUDA_SUCCESS;
  }
  event->captured = (CapturedPoint){0};
  event->recorded = enqueue(stream, (Operation){.argument = handle, .run = note_time});
  return CUDA_SUCCESS;
}

API cuEventQuery(Handle handle) {
  ENTER();
  Event *event;
  TRY(find_event(handle, &event));
  TRY(check_event_wait(&event->captured));
  return poll(event->object.owner, event->recorded);
}

API cuEventSynchronize(Handle handle) {
  ENTER();
  Event *event;
  TRY(find_event(handle, &event));
  TRY(check_event_wait(&event->captured));
  run_until(event->recorded);
  return event->object.owner->failure;
}

API cuEventElapsedTime(float *milliseconds, Handle start_handle, Handle end_handle) {
  ENTER();
  Event *start, *end;
  TRY(find_event(start_handle, &start));
  TRY(find_event(end_handle, &end));
  TRY(check_event_wait(&start->captured));
  TRY(check_event_wait(&end->captured));
  REQUIRE(start->timed && end->timed, CUDA_ERROR_INVALID_HANDLE, "an event keeps no time");
  REQUIRE(start->recorded.stream && end->recorded.stream, CUDA_ERROR_INVALID_HANDLE,
          "an event was never recorded");
  REQUIRE(start->object.owner == end->object.owner, CUDA_ERROR_INVALID_HANDLE,
          "the events belong to different contexts");
  TRY(poll(start->object.owner, start->recorded));
  TRY(poll(end->object.owner, end->recorded));
  *milliseconds = (float)(end->milliseconds - start->milliseconds);
  return CUDA_SUCCESS;
}
