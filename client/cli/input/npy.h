/* NumPy's .npy files, versions 1 to 3, in either order and byte order. No I/O. */
#ifndef CLI_INPUT_NPY_H
#define CLI_INPUT_NPY_H

#include "client/cli/input/array.h"

bool npy_has_magic(const void *bytes, size_t size);

/* Reads a whole file. The last axis makes the rows, and booleans become uint8.
 *
 * `dtype`, unless GPUTOPK_DTYPE_NONE, is the dtype wanted: numbers are converted to it, and opaque elements
 * of its size, which is how NumPy saves bfloat16 and float8, are taken to be of it.
 *
 * The array may point into `bytes`. The caller frees it with array_free(), after a failure too. */
bool npy_read(const void *bytes, size_t size, uint32_t dtype, struct array *array, struct failure *failure);

#endif
