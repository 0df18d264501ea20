// Reads a kernel's signature out of PTX text.
#ifndef STAND_IN_PTX_H_
#define STAND_IN_PTX_H_

#include <stdbool.h>
#include <stddef.h>

enum { MAX_PARAMETERS = 64, MAX_PARAMETER_BYTES = 4096 };

typedef struct {
  size_t size;
  bool scalar_64;  // It is one 64-bit integer, so it could hold an address.
  bool pointer;    // It is declared as a pointer, or the kernel converts it to a global address.
} Parameter;

typedef struct {
  size_t count;
  Parameter parameters[MAX_PARAMETERS];
  unsigned long max_threads;  // Zero unless the kernel limits its block.
} Signature;

typedef enum { PTX_FOUND, PTX_ABSENT, PTX_MALFORMED } PtxResult;

// Returns a copy without comments, which the caller frees; null if the text is not PTX.
char *ptx_load(const char *image);

PtxResult ptx_find_entry(const char *text, const char *name, Signature *signature);

#endif
