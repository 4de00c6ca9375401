/* The loops in whatever 16-byte vectors the compiler's target has, or in none. */
#define VECTOR_BYTES 16
#include "kernels/cpu/vector.h"

SPECIALIZED vector vector_max(vector a, vector b, size_t size)
{
    return vector_max_by_blend(a, b, size);
}

/* Each lane keeps the one bit that stands for it in its half, and a product sums a half's lanes. */
SPECIALIZED uint64_t vector_greater_bits(vector a, vector b, size_t size)
{
    size_t lanes = 8 / size;
    uint64_t weights = 0;
    uint64_t units = 0;
    for (size_t i = 0; i < lanes; i++) {
        weights |= UINT64_C(1) << (8 * size * i + i);
        units |= UINT64_C(1) << (8 * size * i);
    }
    vector_u64 kept = (vector_u64)vector_greater(a, b, size) & weights;
    return kept[0] * units >> (64 - 8 * size) | kept[1] * units >> (64 - 8 * size) << lanes;
}

#include "kernels/cpu/isa_loops.h"

const struct isa isa_portable = {"portable", find, find_maxima, bisect};
