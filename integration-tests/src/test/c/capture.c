// Stream capture: which streams record their work instead of running it, and what that forbids.
#include <pthread.h>
#include <stdlib.h>

#include "driver.h"

enum { MODE_GLOBAL, MODE_THREAD_LOCAL, MODE_RELAXED };
enum { STATUS_NONE, STATUS_ACTIVE, STATUS_INVALIDATED };

struct Capture {
  Capture *next;
  uint64_t id;  // Never reused, so that an event can outlive it.
  int mode;
  pthread_t thread;
  bool invalidated;
  Recording recording;
  Stream *streams[MOST_BRANCHES];  // The first is where it began.
  // For each branch: how many of every branch's steps its next one comes after.
  Progress progress[MOST_BRANCHES];
};

static Capture *captures;
static uint64_t ids;
static _Thread_local int thread_mode = MODE_GLOBAL;

static CUresult invalidate(Capture *capture, CUresult status, const char *reason) {
  capture->invalidated = true;
  return reject(status, "%s", reason);
}

static CUresult check_valid(const Capture *capture) {
  REQUIRE(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
          "the capture was invalidated earlier");
  return CUDA_SUCCESS;
}

static Capture *find_capture(uint64_t id) {
  Capture *capture = captures;
  while (capture && capture->id != id) capture = capture->next;
  return capture;
}

static int branch_of(const Stream *stream) {
  int branch = 0;
  while (stream->capture->streams[branch] != stream) branch++;
  return branch;
}

static bool is_legacy(const Stream *stream) {
  return stream == ((Context *)find_object(stream->context, CONTEXT))->null_stream;
}

// Whether the legacy stream of a context would have to wait for it.
static bool blocks(const Capture *capture, Handle context) {
  for (int i = 0; i < capture->recording.branches; i++) {
    if (capture->streams[i]->blocking && capture->streams[i]->context == context) return true;
  }
  return false;
}

CUresult check_unsafe_call(void) {
  CUresult status = CUDA_SUCCESS;
  for (Capture *capture = captures; capture && thread_mode != MODE_RELAXED;
       capture = capture->next) {
    bool forbids = pthread_equal(capture->thread, pthread_self())
                       ? capture->mode != MODE_RELAXED
                       : capture->mode == MODE_GLOBAL && thread_mode == MODE_GLOBAL;
    if (forbids) {
      status = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                          "the call is unsafe during a capture, and this thread is not relaxed");
    }
  }
  return status;
}

CUresult check_stream_usable(const Stream *stream) {
  if (stream->capture) return check_valid(stream->capture);
  CUresult status = CUDA_SUCCESS;
  for (Capture *capture = captures; capture; capture = capture->next) {
    if (is_legacy(stream) && blocks(capture, stream->context)) {
      status = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                          "the legacy stream is used while a blocking stream captures");
    }
  }
  return status;
}

CUresult check_stream_wait(const Stream *stream) {
  if (!stream->capture) return check_unsafe_call();
  return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                    "the host waits for, or asks about, a capturing stream");
}

CUresult check_event_wait(const CapturedPoint *point) {
  if (!point->capture) return check_unsafe_call();
  Capture *capture = find_capture(point->capture);
  REQUIRE_VALUE(capture, "the event was last recorded in a capture that has ended");
  return invalidate(capture, CUDA_ERROR_CAPTURED_EVENT,
                    "the host waits for, or asks about, a captured event");
}

CUresult check_context_wait(const Context *context) {
  CUresult status = CUDA_SUCCESS;
  for (Capture *capture = captures; capture; capture = capture->next) {
    if (capture->streams[0]->context == context->object.handle) {
      status = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                          "the host waits for a context in which a stream captures");
    }
  }
  return status ? status : check_unsafe_call();
}

void capture_work(Stream *stream, Operation operation) {
  int branch = branch_of(stream);
  stream->capture->progress[branch].steps[branch]++;
  add_node(&stream->capture->recording, (Node){branch, NO_NODE, operation});
}

CapturedPoint capture_point(Stream *stream) {
  Capture *capture = stream->capture;
  int branch = branch_of(stream);
  int node = add_node(&capture->recording, (Node){.branch = branch, .awaited = NO_NODE});
  return (CapturedPoint){capture->id, node, capture->progress[branch]};
}

static CUresult join(Capture *capture, Stream *stream) {
  int branch = capture->recording.branches;
  if (is_legacy(stream)) {
    return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                      "the legacy stream cannot join a capture");
  }
  REQUIRE(branch < MOST_BRANCHES && stream->context == capture->streams[0]->context,
          CUDA_ERROR_NOT_SUPPORTED, "the stand-in captures %d streams of one context at most",
          MOST_BRANCHES);
  capture->recording.branches++;
  capture->streams[branch] = stream;
  capture->progress[branch].steps[branch] = 1;
  stream->capture = capture;
  return CUDA_SUCCESS;
}

CUresult capture_wait(Stream *stream, const CapturedPoint *point) {
  if (!point->capture) {
    return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                      "a capturing stream waits for an event from outside the capture");
  }
  Capture *capture = find_capture(point->capture);
  REQUIRE_VALUE(capture, "the event was last recorded in a capture that has ended");
  TRY(check_valid(capture));
  if (!stream->capture) TRY(join(capture, stream));
  if (stream->capture != capture) {
    capture->invalidated = true;
    return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE,
                      "the wait would merge two captures");
  }
  int branch = branch_of(stream);
  int *steps = capture->progress[branch].steps;
  for (int i = 0; i < MOST_BRANCHES; i++) {
    if (steps[i] < point->progress.steps[i]) steps[i] = point->progress.steps[i];
  }
  add_node(&capture->recording, (Node){.branch = branch, .awaited = point->node});
  return CUDA_SUCCESS;
}

static void end(Capture *capture) {
  Capture **link = &captures;
  while (*link != capture) link = &(*link)->next;
  *link = capture->next;
  for (int i = 0; i < capture->recording.branches; i++) capture->streams[i]->capture = NULL;
  free_recording(&capture->recording);
  free(capture);
}

void abandon_capture(Stream *stream) {
  if (stream->capture) {
    reject(CUDA_SUCCESS, "a stream is destroyed while it captures");
    end(stream->capture);
  }
}

API cuThreadExchangeStreamCaptureMode(int *mode) {
  ENTER();
  REQUIRE_VALUE(mode && *mode >= MODE_GLOBAL && *mode <= MODE_RELAXED, "the mode is unknown");
  int previous = thread_mode;
  thread_mode = *mode;
  *mode = previous;
  return CUDA_SUCCESS;
}

API cuStreamBeginCapture_v2(Handle handle, int mode) {
  ENTER_CONTEXT();
  Stream *stream;
  TRY(look_up_stream(context, handle, &stream));
  REQUIRE_VALUE(mode >= MODE_GLOBAL && mode <= MODE_RELAXED, "the mode is unknown");
  REQUIRE(!is_legacy(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
          "the legacy stream cannot capture");
  REQUIRE(!stream->capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing already");
  Capture *capture = zeroed(sizeof *capture);
  *capture = (Capture){.next = captures,
                       .id = ++ids,
                       .mode = mode,
                       .thread = pthread_self(),
                       .recording.branches = 1,
                       .streams = {stream}};
  captures = stream->capture = capture;
  return CUDA_SUCCESS;
}

static CUresult check_joined(const Capture *capture) {
  for (int i = 1; i < capture->recording.branches; i++) {
    REQUIRE(capture->progress[0].steps[i] == capture->progress[i].steps[i],
            CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a stream of the capture was not joined back");
  }
  return CUDA_SUCCESS;
}

API cuStreamEndCapture(Handle handle, Handle *graph) {
  ENTER_CONTEXT();
  Stream *stream;
  TRY(look_up_stream(context, handle, &stream));
  Capture *capture = stream->capture;
  *graph = 0;
  REQUIRE(capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
  if (stream != capture->streams[0]) {
    return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                      "the capture began on another stream");
  }
  if (capture->mode != MODE_RELAXED && !pthread_equal(capture->thread, pthread_self())) {
    return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
                      "the capture began on another thread");
  }
  CUresult status = check_valid(capture);
  if (!status) status = check_joined(capture);
  if (!status) *graph = new_graph(context, &capture->recording);
  end(capture);
  return status;
}

static CUresult describe(Context *context, Handle handle, int *status, uint64_t *id) {
  Stream *stream;
  TRY(look_up_stream(context, handle, &stream));
  // Only these calls may ask about the legacy stream then, so it breaks no rule.
  for (Capture *capture = captures; capture; capture = capture->next) {
    if (is_legacy(stream) && blocks(capture, stream->context)) {
      return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
  }
  Capture *own = stream->capture;
  *status = !own ? STATUS_NONE : own->invalidated ? STATUS_INVALIDATED : STATUS_ACTIVE;
  *id = own ? own->id : 0;
  return CUDA_SUCCESS;
}

API cuStreamIsCapturing(Handle handle, int *status) {
  ENTER_CONTEXT();
  uint64_t id;
  return describe(context, handle, status, &id);
}

API cuStreamGetCaptureInfo_v2(Handle handle, int *status, uint64_t *id, void *graph, void *nodes,
                              void *node_count) {
  ENTER_CONTEXT();
  REQUIRE_VALUE(!graph && !nodes && !node_count, "the stand-in shows no graph during its capture");
  return describe(context, handle, status, id);
}
