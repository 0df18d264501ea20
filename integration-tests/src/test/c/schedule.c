// Runs enqueued work as late, and in as awkward an order, as CUDA allows.
//
// Nothing runs until the host waits or polls, and then only what that needs. So work that lacks a
// wait sees stale data. The host could still hide the lack by waiting for the earlier stream first.
// Therefore, before an operation runs, any later one that touches the same bytes, and that nothing
// orders behind it, overtakes it.
#include <inttypes.h>
#include <stdlib.h>

#include "driver.h"

static Stream *busy;  // The streams that hold work.
static uint64_t tickets;

// A stream is never freed, because fences to it outlive its handle.
Stream *new_stream(Context *context, bool blocking) {
  Stream *stream = zeroed(sizeof *stream);
  stream->context = context->object.handle;
  stream->blocking = blocking;
  return stream;
}

static Fence end_of(Stream *stream) { return (Fence){stream, stream->enqueued}; }

bool is_reached(Fence fence) { return !fence.stream || fence.stream->finished >= fence.count; }

static void append(Stream *stream, Operation operation) {
  Operation *node = zeroed(sizeof *node);
  *node = operation;
  node->ticket = ++tickets;
  if (stream->head) {
    stream->tail->next = node;
  } else {
    stream->head = node;
    stream->next_busy = busy;
    busy = stream;
  }
  stream->tail = node;
  stream->enqueued++;
}

Fence enqueue(Stream *stream, Operation operation) {
  if (stream->capture) {
    capture_work(stream, operation);
    return (Fence){0};
  }
  // The null stream and the blocking streams of its context wait for each other.
  Stream *null_stream = ((Context *)find_object(stream->context, CONTEXT))->null_stream;
  for (Stream *other = busy; other && stream->blocking; other = other->next_busy) {
    if (other != stream && other->blocking && other->context == stream->context &&
        (stream == null_stream || other == null_stream)) {
      append(stream, (Operation){.awaited = end_of(other)});
    }
  }
  append(stream, operation);
  return end_of(stream);
}

static bool conflict(const Operation *a, const Operation *b) {
  return rows_overlap(a->written, a->written_rows, b->written, b->written_rows) ||
         rows_overlap(a->written, a->written_rows, b->read, b->read_rows) ||
         rows_overlap(a->read, a->read_rows, b->written, b->written_rows);
}

// Finds a later, conflicting operation that can run while the held streams stand still. Each
// stream's horizon grows to the most operations that it could finish meanwhile.
static Fence find_overtaker(const Operation *operation) {
  for (Stream *stream = busy; stream; stream = stream->next_busy) {
    stream->horizon = stream->finished;
    stream->beyond_horizon = stream->held ? NULL : stream->head;
  }
  for (bool grew = true; grew;) {
    grew = false;
    for (Stream *stream = busy; stream; stream = stream->next_busy) {
      for (Operation *next; (next = stream->beyond_horizon); stream->beyond_horizon = next->next) {
        Fence awaited = next->awaited;
        if (!is_reached(awaited) && awaited.stream->horizon < awaited.count) break;
        stream->horizon++;
        grew = true;
        if (next->ticket > operation->ticket && conflict(next, operation)) {
          return (Fence){stream, stream->horizon};
        }
      }
    }
  }
  return (Fence){0};
}

static void run_head(Stream *stream) {
  Operation *operation = stream->head;
  if (operation->read.size || operation->written.size) {
    stream->held = true;
    for (Fence later; (later = find_overtaker(operation)).stream;) run_until(later);
    stream->held = false;
  }
  Context *context = find_object(stream->context, CONTEXT);
  if (!context->failure) {
    context->failure = (CUresult)settings.work_failure;
    settings.work_failure = CUDA_SUCCESS;
  }
  if (!context->failure && operation->run) operation->run(operation);

  stream->finished++;
  stream->head = operation->next;
  if (!stream->head) {
    Stream **link = &busy;
    while (*link != stream) link = &(*link)->next_busy;
    *link = stream->next_busy;
  }
  free(operation->staging);
  free(operation->referenced);
  free(operation);
}

void step_towards(Fence fence) {
  if (is_reached(fence)) return;
  Stream *stream = fence.stream;
  while (!is_reached(stream->head->awaited)) stream = stream->head->awaited.stream;
  run_head(stream);
}

void run_until(Fence fence) {
  while (!is_reached(fence)) step_towards(fence);
}

void run_context(const Context *context) {
  for (Stream *stream = busy; stream;) {
    if (stream->context == context->object.handle) {
      run_until(end_of(stream));
      stream = busy;
    } else {
      stream = stream->next_busy;
    }
  }
}

static bool uses(const Operation *operation, Span span) {
  for (size_t i = 0; i < operation->referenced_count; i++) {
    if (overlap(operation->referenced[i], span)) return true;
  }
  return overlap(operation->read, span) || overlap(operation->written, span);
}

static Stream *stream_using(Span span) {
  for (Stream *stream = busy; stream; stream = stream->next_busy) {
    if (((Context *)find_object(stream->context, CONTEXT))->failure) continue;
    for (Operation *operation = stream->head; operation; operation = operation->next) {
      if (uses(operation, span)) return stream;
    }
  }
  return NULL;
}

// Reports work that still uses a region about to go, and runs it, so that the test can carry on.
void settle_region(const Region *region) {
  for (Stream *stream; (stream = stream_using((Span){region->start, region->size}));) {
    reject(CUDA_SUCCESS, "pending work still uses the memory at %#" PRIx64, region->start);
    run_until(end_of(stream));
  }
}
