#include "kernels/search/codes.h"
#include "tests/kernels/search/vectors.h"
#include "tests/support/element.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

static const uint32_t narrow_dtypes[] = {GPUTOPK_FLOAT16, GPUTOPK_BFLOAT16};

/* The bits that a float is stored as, or -1 if it is refused. */
static int32_t stored_as(float value, uint32_t dtype)
{
    uint16_t bits;
    return search_import(&(struct search_space){1, GPUTOPK_DOT, dtype}, &value, GPUTOPK_FLOAT32, 1, &bits) < 0
               ? bits
               : -1;
}

Test(import, every_narrow_float_widens_exactly_or_is_refused)
{
    for (size_t i = 0; i < 2; i++) {
        for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
            uint16_t from = (uint16_t)bits, same;
            float wide;
            long double value = element_value(bits, narrow_dtypes[i]);
            int64_t widened = search_import(&(struct search_space){1, GPUTOPK_DOT, GPUTOPK_FLOAT32}, &from,
                                            narrow_dtypes[i], 1, &wide);
            int64_t copied = search_import(&(struct search_space){1, GPUTOPK_DOT, narrow_dtypes[i]}, &from,
                                           narrow_dtypes[i], 1, &same);
            if (isfinite(value) ? widened != -1 || copied != -1 || wide != value || same != from
                                : widened || copied) {
                cr_assert_fail("dtype %u, bits %x", narrow_dtypes[i], bits);
            }
        }
    }
}

Test(import, rounds_to_the_nearest_and_ties_to_even)
{
    for (size_t i = 0; i < 2; i++) {
        uint32_t dtype = narrow_dtypes[i];
        int32_t greatest = dtype == GPUTOPK_FLOAT16 ? 0x7bff : 0x7f7f;
        for (int32_t below = 0; below <= greatest; below++) {
            int32_t above = below < greatest ? below + 1 : -1;
            long double low = element_value((uint64_t)below, dtype);
            long double step =
                fabsl(element_value((uint64_t)(below < greatest ? above : below - 1), dtype) - low);
            float middle = (float)(low + step / 2);
            if (stored_as(-(float)low, dtype) != (below | 0x8000) ||
                stored_as(nextafterf(middle, 0), dtype) != below ||
                stored_as(middle, dtype) != (below % 2 ? above : below) ||
                stored_as(nextafterf(middle, INFINITY), dtype) != above) {
                cr_assert_fail("dtype %u, above %x", dtype, below);
            }
        }
        cr_assert(stored_as(NAN, dtype) == -1 && stored_as(-INFINITY, dtype) == -1);
    }
}

Test(import, float64_is_rounded_to_float32_first_and_need_not_be_aligned)
{
    enum { DIMENSION = 2500 };
    char from[1 + DIMENSION * sizeof(double)];
    for (size_t j = 0; j < DIMENSION; j++) {
        double value = j % 3 ? 2 : 1 + 0x1p-11 + 0x1p-40; /* rounded at once, this would go up */
        memcpy(from + 1 + j * sizeof value, &value, sizeof value);
    }
    uint16_t to[DIMENSION];
    cr_assert(search_import(&(struct search_space){DIMENSION, GPUTOPK_L2, GPUTOPK_FLOAT16}, from + 1,
                            GPUTOPK_FLOAT64, 1, to) == -1);
    for (size_t j = 0; j < DIMENSION; j++) {
        cr_assert(to[j] == (j % 3 ? 0x4000 : 0x3c00));
    }
}

Test(import, names_the_first_bad_row)
{
    const double from[4][2] = {{1, 2}, {-0.0, 1e-30}, {1e5, 0}, {1e39, 0}};
    float to[4][2];
    cr_assert(search_import(&(struct search_space){2, GPUTOPK_COSINE, GPUTOPK_FLOAT16}, from, GPUTOPK_FLOAT64,
                            4, to) == 1);
    cr_assert(search_import(&(struct search_space){2, GPUTOPK_DOT, GPUTOPK_FLOAT16}, from, GPUTOPK_FLOAT64, 4,
                            to) == 2);
    cr_assert(search_import(&(struct search_space){2, GPUTOPK_COSINE, GPUTOPK_FLOAT32}, from, GPUTOPK_FLOAT64,
                            4, to) == 3);
}

enum { SAMPLE = 200, WIDTH = 24 };

struct sample {
    float rows[SAMPLE][WIDTH];
    const void *starts[SAMPLE];
    float centre[WIDTH];
};

static const struct search_space space = {WIDTH, GPUTOPK_L2, GPUTOPK_FLOAT32};

static void draw_sample(struct sample *sample, struct vectors source, uint64_t seed)
{
    vectors_draw(source, &(struct rng){seed}, &space, SAMPLE, sample->rows);
    for (size_t i = 0; i < SAMPLE; i++) {
        sample->starts[i] = sample->rows[i];
    }
    search_find_centre(&space, sample->starts, SAMPLE, sample->centre);
}

Test(centre, a_huge_row_does_not_move_it)
{
    struct sample sample;
    draw_sample(&sample, (struct vectors){VECTORS_CROWDED, 1}, 1);
    sample.rows[7][3] = 1e30F;
    float centre[WIDTH];
    search_find_centre(&space, sample.starts, SAMPLE, centre);
    cr_assert(fabsf(centre[3] - sample.centre[3]) < 0.01F);
}

Test(centre, drifts_with_the_mean_and_not_with_the_sample)
{
    struct sample first, second;
    for (enum vectors_kind kind = VECTORS_NORMAL; kind <= VECTORS_SPARSE; kind++) {
        draw_sample(&first, (struct vectors){kind, 1}, 1);
        draw_sample(&second, (struct vectors){kind, 1}, 2);
        cr_assert_not(search_centre_has_drifted(&space, second.starts, SAMPLE, first.centre, second.centre),
                      "kind %d", kind);
    }
    draw_sample(&second, (struct vectors){VECTORS_CROWDED, 2}, 2);
    cr_assert(search_centre_has_drifted(&space, second.starts, SAMPLE, first.centre, second.centre));
}
