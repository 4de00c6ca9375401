#include "tests/support/pattern.h"

#include "tests/support/element.h"

#include <math.h>

/* What is drawn once for a whole row. */
struct row {
    uint32_t dtype;
    int64_t n;
    uint64_t last_step;
    uint64_t few[4];
    uint64_t narrow_first;
    uint64_t narrow_steps;
    int64_t burst_length;
    int64_t high_burst;
    int64_t low_burst;
    int64_t period;
    int64_t phase;
};

/* Normal about `mean`. For integers the unit is a 32nd of the dtype's range, about its middle. */
static uint64_t normal(const struct row *row, double mean, struct rng *rng)
{
    double value = mean + rng_normal(rng);
    if (element_is_float(row->dtype)) {
        return element_of(value, row->dtype);
    }
    return element_at_step((uint64_t)((0.5 + value / 32) * (double)row->last_step), row->dtype);
}

static uint64_t special(const struct row *row, struct rng *rng)
{
    uint64_t ones = UINT64_MAX >> __builtin_clzll(row->last_step);
    uint64_t greatest = element_at_step(row->last_step, row->dtype);
    const uint64_t sizes[] = {0, 0, 1, 2, greatest - 1, greatest, greatest + 1, ones >> 1};
    return (sizes[rng_between(rng, 0, 7)] ^ (rng_one_in(rng, 2) ? ones / 2 + 1 : 0)) & ones;
}

/* Rises strictly if the dtype has enough numbers, and crosses the middle of its range. */
static uint64_t rising(const struct row *row, int64_t index)
{
    uint64_t n = (uint64_t)row->n;
    if (n > row->last_step) {
        return element_at_step((uint64_t)index / (n / row->last_step + 1), row->dtype);
    }
    uint64_t stride = row->last_step / n;
    return element_at_step((row->last_step - stride * n) / 2 + stride * (uint64_t)index, row->dtype);
}

static double burst_mean(const struct row *row, int64_t index)
{
    if (index >= row->high_burst && index < row->high_burst + row->burst_length) {
        return 10;
    }
    return index >= row->low_burst && index < row->low_burst + row->burst_length ? -10 : 0;
}

static double periodic_mean(const struct row *row, int64_t index)
{
    int64_t place = (index + row->phase) % row->period;
    if (place == 0) {
        return 10;
    }
    return place == 1 ? -10 : 0;
}

static uint64_t draw(const struct row *row, enum pattern pattern, int64_t index, struct rng *rng)
{
    switch (pattern) {
    case PATTERN_NORMAL:
        return normal(row, 0, rng);
    case PATTERN_FEW_VALUES:
        return row->few[rng_next(rng) % 4];
    case PATTERN_ALL_EQUAL:
        return row->few[0];
    case PATTERN_NARROW_RANGE:
        return element_at_step(row->narrow_first + rng_next(rng) % row->narrow_steps, row->dtype);
    case PATTERN_RISING:
        return rising(row, index);
    case PATTERN_FALLING:
        return rising(row, row->n - 1 - index);
    case PATTERN_SPECIALS:
        return special(row, rng);
    case PATTERN_MOSTLY_LOWEST:
        return rng_one_in(rng, 500) ? normal(row, 0, rng) : element_at_step(0, row->dtype);
    case PATTERN_BURST:
        return normal(row, burst_mean(row, index), rng);
    case PATTERN_PERIODIC:
        return normal(row, periodic_mean(row, index), rng);
    case PATTERN_SOME_NAN:
        return rng_one_in(rng, 100) ? element_of(rng_one_in(rng, 2) ? NAN : -NAN, row->dtype)
                                    : normal(row, 0, rng);
    default:
        return rng_next(rng);
    }
}

const char *pattern_name(enum pattern pattern)
{
    static const char *const names[PATTERN_COUNT] = {"random bits",   "normal", "few values", "all equal",
                                                     "narrow range",  "rising", "falling",    "specials",
                                                     "mostly lowest", "burst",  "periodic",   "some NaN"};
    return names[pattern];
}

void pattern_fill(void *elements, int64_t n, uint32_t dtype, enum pattern pattern, struct rng *rng)
{
    struct row row = {.dtype = dtype, .n = n, .last_step = element_last_step(dtype)};
    for (int i = 0; i < 4; i++) {
        row.few[i] = rng_one_in(rng, 4) ? special(&row, rng) : normal(&row, 0, rng);
    }
    row.narrow_steps = gputopk_dtype_size(dtype) > 2 ? 2048 : 16;
    row.narrow_first = rng_next(rng) % (row.last_step - row.narrow_steps);
    row.burst_length = rng_size(rng, n / 4) + 1;
    row.high_burst = rng_between(rng, 0, n);
    row.low_burst = rng_between(rng, 0, n);
    row.period = INT64_C(1) << rng_between(rng, 2, 12);
    row.phase = rng_between(rng, 0, 1) * (row.period - 1);
    for (int64_t i = 0; i < n; i++) {
        element_store(elements, i, gputopk_dtype_size(dtype), draw(&row, pattern, i, rng));
    }
}
