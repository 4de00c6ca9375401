#include "tests/kernels/search/vectors.h"

#include "tests/support/element.h"

#include <float.h>
#include <math.h>

static double any_magnitude(struct rng *rng, uint32_t dtype)
{
    return ldexp(1,
                 (int)(dtype == GPUTOPK_FLOAT16 ? rng_between(rng, -24, 16) : rng_between(rng, -149, 128)));
}

/* `common` gives every row of a cluster the same numbers. */
static double draw_element(enum vectors_kind kind, struct rng *rng, struct rng *common, uint32_t dtype,
                           uint32_t j)
{
    switch (kind) {
    case VECTORS_CROWDED:
        return rng_normal(common) + rng_normal(rng) / 16;
    case VECTORS_CLUSTERED:
        return rng_normal(common) + rng_normal(rng) / 4;
    case VECTORS_ALIKE:
        return rng_normal(common) * (1 + rng_normal(rng) * 1e-6);
    case VECTORS_EQUAL:
        return rng_normal(common);
    case VECTORS_SMALL_INTEGERS:
        return (double)rng_between(rng, -1, 2);
    case VECTORS_SPARSE:
        return rng_one_in(rng, 12) ? rng_normal(rng) : 0;
    case VECTORS_ALIGNED:
        return j ? (double)rng_between(rng, 120, 121) + 0.499 : 127;
    case VECTORS_MIXED_ELEMENTS:
        return rng_normal(rng) * any_magnitude(rng, dtype);
    default:
        return rng_normal(rng);
    }
}

static uint64_t finite_bits(double value, uint32_t dtype)
{
    double greatest = dtype == GPUTOPK_FLOAT16 ? 65504 : FLT_MAX;
    return element_of(fmax(fmin(value, greatest), -greatest), dtype);
}

void vectors_draw(struct vectors source, struct rng *rng, const struct search_space *space, int64_t count,
                  void *to)
{
    size_t size = gputopk_dtype_size(space->dtype);
    for (int64_t row = 0; row < count; row++) {
        struct rng common = {source.seed + (source.kind == VECTORS_CLUSTERED ? rng_next(rng) % 7 : 0)};
        double scale = source.kind == VECTORS_SCALED       ? any_magnitude(&common, space->dtype)
                       : source.kind == VECTORS_MIXED_ROWS ? any_magnitude(rng, space->dtype)
                                                           : 1;
        uint64_t any = 0;
        for (uint32_t j = 0; j < space->dimension; j++) {
            uint64_t bits =
                finite_bits(scale * draw_element(source.kind, rng, &common, space->dtype, j), space->dtype);
            element_store(to, row * space->dimension + j, size, bits);
            any |= bits << (65 - 8 * size);
        }
        if (!any && space->metric == GPUTOPK_COSINE) {
            element_store(to, row * space->dimension, size, 1);
        }
    }
}
