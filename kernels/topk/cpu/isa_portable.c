/* The loops in whatever 16-byte vectors the compiler's target has, or in none. */
#define VECTOR_BYTES 16
#include "kernels/topk/cpu/vector.h"

SPECIALIZED vector vector_max(vector a, vector b, size_t size)
{
    return vector_max_by_blend(a, b, size);
}

/* Each lane keeps the one bit that stands for it in its half, and a product sums a half's lanes. */
SPECIALIZED uint64_t vector_greater_bits(vector a, vector b, size_t size)
{
    size_t lanes = 8 / size;
    uint64_t units = UINT64_MAX / (UINT64_MAX >> (64 - 8 * size)); /* a 1 in each lane */
    vector_u64 kept = (vector_u64)vector_greater(a, b, size) & vector_lane_weights(size);
    return kept[0] * units >> (64 - 8 * size) | kept[1] * units >> (64 - 8 * size) << lanes;
}

#include "kernels/topk/cpu/isa_logits.h"
#include "kernels/topk/cpu/isa_loops.h"

const struct isa isa_portable = {"portable", find, find_maxima, bisect, rank_rows, widen, weigh, tally};
