/* Seeded rows of input, both ordinary and hard for a top-k. */
#ifndef TESTS_SUPPORT_PATTERN_H
#define TESTS_SUPPORT_PATTERN_H

#include "tests/support/rng.h"

#ifdef __cplusplus
extern "C" {
#endif

enum pattern {
    PATTERN_RANDOM_BITS,
    PATTERN_NORMAL,
    PATTERN_FEW_VALUES, /* four */
    PATTERN_ALL_EQUAL,
    PATTERN_NARROW_RANGE, /* up to 2048 neighbouring numbers */
    PATTERN_RISING,
    PATTERN_FALLING,
    PATTERN_SPECIALS,      /* zeros, subnormals, limits, infinities and NaNs, of both signs */
    PATTERN_MOSTLY_LOWEST, /* 99.8% -inf, or the dtype's least number */
    PATTERN_BURST,         /* the greatest elements lie in one run, and the least in another */
    PATTERN_PERIODIC,      /* a high or a low element once in every power of two */
    PATTERN_SOME_NAN,      /* 1% */
    PATTERN_COUNT
};

const char *pattern_name(enum pattern pattern);

void pattern_fill(void *elements, int64_t n, uint32_t dtype, enum pattern pattern, struct rng *rng);

#ifdef __cplusplus
}
#endif

#endif
