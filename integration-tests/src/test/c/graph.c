// Graphs. One holds addresses and no memory, so each launch checks what lies there by then.
#include <stdlib.h>
#include <string.h>

#include "driver.h"

typedef struct {
  Object object;
  Recording recording;
  // Of an executable one.
  Stream *streams[MOST_BRANCHES];
  Fence last_launch;
} Graph;

int add_node(Recording *recording, Node node) {
  recording->nodes = realloc(recording->nodes, (recording->count + 1) * sizeof node);
  if (!recording->nodes) abort();
  recording->nodes[recording->count] = node;
  return recording->count++;
}

void free_recording(Recording *recording) {
  for (int i = 0; i < recording->count; i++) {
    free(recording->nodes[i].operation.staging);
    free(recording->nodes[i].operation.referenced);
  }
  free(recording->nodes);
}

static void *duplicate(const void *bytes, size_t size) {
  return bytes ? memcpy(zeroed(size), bytes, size) : NULL;
}

static Operation copy_operation(Operation operation) {
  operation.staging = duplicate(operation.staging, operation.staging_bytes);
  operation.referenced = duplicate(operation.referenced, operation.referenced_count * sizeof(Span));
  return operation;
}

static void destroy_graph(Object *object) {
  free_recording(&((Graph *)object)->recording);
  free(object);
}

static Graph *copy_graph(Context *context, Kind kind, const Recording *recording) {
  Graph *graph = new_object(sizeof *graph, kind, context, destroy_graph);
  graph->recording.branches = recording->branches;
  for (const Node *node = recording->nodes; node < recording->nodes + recording->count; node++) {
    add_node(&graph->recording,
             (Node){node->branch, node->awaited, copy_operation(node->operation)});
  }
  return graph;
}

Handle new_graph(Context *context, const Recording *recording) {
  return copy_graph(context, GRAPH, recording)->object.handle;
}

static CUresult find_graph(Context *context, Handle handle, Kind kind, Graph **graph) {
  *graph = find_object(handle, kind);
  REQUIRE_VALUE(*graph && (*graph)->object.owner == context,
                "the graph is unknown, destroyed, or of another context");
  return CUDA_SUCCESS;
}

API cuGraphInstantiateWithFlags(Handle *executable, Handle handle, uint64_t flags) {
  ENTER_CONTEXT();
  Graph *graph;
  TRY(find_graph(context, handle, GRAPH, &graph));
  REQUIRE_VALUE(flags == 0, "the stand-in lacks flags for graphs");
  Graph *copy = copy_graph(context, EXECUTABLE_GRAPH, &graph->recording);
  for (int i = 1; i < copy->recording.branches; i++) copy->streams[i] = new_stream(context, false);
  *executable = copy->object.handle;
  return CUDA_SUCCESS;
}

static CUresult check_memory(const Context *context, const Operation *operation) {
  for (size_t i = 0; i < operation->referenced_count; i++) {
    TRY(check_addressable(context, operation->referenced[i], ACCESS_READ));
  }
  TRY(check_addressable(context, operation->read, ACCESS_READ));
  return check_addressable(context, operation->written, ACCESS_READ_WRITE);
}

// Branches get streams of their own, so that work which the graph leaves unordered is reordered.
API cuGraphLaunch(Handle executable, Handle handle) {
  ENTER_CONTEXT();
  Graph *graph;
  Stream *stream;
  TRY(find_graph(context, executable, EXECUTABLE_GRAPH, &graph));
  TRY(find_stream(context, handle, &stream));
  REQUIRE(!stream->capture, CUDA_ERROR_NOT_SUPPORTED,
          "the stand-in cannot capture a launch of a graph");
  const Node *nodes = graph->recording.nodes;
  int count = graph->recording.count;
  for (int i = 0; i < count; i++) TRY(check_memory(context, &nodes[i].operation));

  graph->streams[0] = stream;
  enqueue(stream, (Operation){.awaited = graph->last_launch});
  Fence *done = zeroed(count * sizeof *done);
  for (int i = 0; i < count; i++) {
    Operation operation = copy_operation(nodes[i].operation);
    if (nodes[i].awaited != NO_NODE) operation.awaited = done[nodes[i].awaited];
    done[i] = enqueue(graph->streams[nodes[i].branch], operation);
  }
  free(done);
  graph->last_launch = (Fence){stream, stream->enqueued};
  return CUDA_SUCCESS;
}

// Launches stay enqueued.
static CUresult destroy(Context *context, Handle handle, Kind kind) {
  Graph *graph;
  TRY(find_graph(context, handle, kind, &graph));
  delete_object(&graph->object);
  return CUDA_SUCCESS;
}

API cuGraphDestroy(Handle handle) {
  ENTER_CONTEXT();
  return destroy(context, handle, GRAPH);
}

API cuGraphExecDestroy(Handle handle) {
  ENTER_CONTEXT();
  return destroy(context, handle, EXECUTABLE_GRAPH);
}
