/* What every array that the command line has read must satisfy. */
#ifndef TESTS_FUZZ_ARRAY_H
#define TESTS_FUZZ_ARRAY_H

#include "client/cli/input/array.h"
#include "tests/fuzz/fuzz.h"

static inline void fuzz_check_array(const struct array *array, uint32_t wanted_dtype)
{
    size_t size = gputopk_dtype_size(array->dtype);
    REQUIRE(size != 0 && (uintptr_t)array->data % size == 0);
    REQUIRE(!wanted_dtype || array->dtype == wanted_dtype);
    fuzz_read(array->data, array->count * size);
    if (!array->offsets) {
        size_t count = 0;
        REQUIRE(!__builtin_mul_overflow(array->rows, array->n, &count) && count == array->count);
        return;
    }
    REQUIRE(array->offsets[0] == 0 && (size_t)array->offsets[array->rows] == array->count);
    for (size_t row = 0; row < array->rows; row++) {
        REQUIRE((size_t)(array->offsets[row + 1] - array->offsets[row]) <= array->n);
    }
}

#endif
