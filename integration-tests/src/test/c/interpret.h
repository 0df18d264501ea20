// Runs the simplest PTX on the processor: integer kernels without branches.
#ifndef STAND_IN_INTERPRET_H_
#define STAND_IN_INTERPRET_H_

#include "driver.h"
#include "ptx.h"

// Makes an operation run a kernel. Rejects a kernel with an instruction that it does not know.
CUresult interpret_later(Operation *operation, const char *text, const char *name,
                         const Signature *signature, void **values, unsigned blocks,
                         unsigned block_threads);

#endif
