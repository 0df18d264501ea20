// The table behind every handle.
#include <stdlib.h>

#include "driver.h"

// Above 32 bits, so that a handle that was cut to an int is invalid.
static const Handle kFirstHandle = 0x5A0000000000;

int64_t live_objects[KINDS];
static Object **table;
static size_t used, capacity;

void *new_object(size_t bytes, Kind kind, Context *owner, void (*destroy)(Object *)) {
  if (used == capacity) {
    capacity = 2 * capacity + 1024;
    table = realloc(table, capacity * sizeof *table);
    if (!table) abort();
  }
  Object *object = zeroed(bytes);
  *object = (Object){kind, kFirstHandle + used, owner, destroy};
  table[used++] = object;
  live_objects[kind]++;
  return object;
}

void *find_object(Handle handle, Kind kind) {
  Object *object = handle - kFirstHandle < used ? table[handle - kFirstHandle] : NULL;
  return object && object->kind == kind ? object : NULL;
}

void delete_object(Object *object) {
  table[object->handle - kFirstHandle] = NULL;
  live_objects[object->kind]--;
  object->destroy(object);
}

void delete_objects_of(Context *owner) {
  for (size_t i = owner->object.handle - kFirstHandle; i < used; i++) {
    if (table[i] && table[i]->owner == owner) delete_object(table[i]);
  }
}

void free_object(Object *object) { free(object); }
