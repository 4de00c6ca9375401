/* Rows of numbers as the daemon takes them: little-endian, row-major and aligned. */
#ifndef CLI_INPUT_ARRAY_H
#define CLI_INPUT_ARRAY_H

#include "client/cli/input/refuse.h"

struct array {
    const void *data;
    uint32_t dtype;
    size_t count; /* elements in `data` */
    size_t rows;
    size_t n;         /* elements in the longest row */
    int64_t *offsets; /* rows + 1 positions if the rows differ in length, else NULL */
    void *storage;    /* `data` if the array owns it, else NULL */
};

/* Gives the array zeroed storage for its `count` elements of its `dtype`. */
bool array_allocate(struct array *array, struct failure *failure);

/* Changes the dtype as element_set() does. After a failure the array is as it was. */
bool array_convert(struct array *array, uint32_t dtype, struct failure *failure);

/* Frees `storage` and `offsets`, and zeroes the struct. */
void array_free(struct array *array);

#endif
