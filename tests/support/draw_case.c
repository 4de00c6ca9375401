#include "tests/support/draw_case.h"

#include "tests/support/arithmetic.h"
#include "tests/support/element.h"
#include "tests/support/oracle.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) ((int64_t)(sizeof(array) / sizeof((array)[0])))

/* The arrays in `bytes`, each of which has 8 bytes for every row and one more. */
enum array {
    TEMPERATURE,
    K,
    TOP_P,
    MIN_P,
    SEED,
    STEP,
    UNIFORM,
    INDICES,
    VALUES,
    LOGPROBS,
    COUNTS,
    LOGSUMEXP,
    ARRAYS
};

static void *array_in(const struct draw_case *test, void *bytes, enum array which)
{
    return (char *)bytes + test->size / ARRAYS * which;
}

/* Only an array may hold a number that is out of range. */
static double draw_real(struct rng *rng, enum array which, bool in_array)
{
    static const double temperatures[] = {0, 1e-45, 1e-4, 0.05, 0.2, 0.2, 0.4, 0.7, 1, 1, 1.5, 100, FLT_MAX};
    static const double shares[] = {0,   1e-30, 1e-6, 0.01,  0.05,        0.25, 0.5,
                                    0.9, 0.9,   0.95, 0.999, 1 - 0x1p-24, 1};
    static const double wild[] = {NAN, -1, INFINITY, -INFINITY, 1e300};
    if (in_array && rng_one_in(rng, 20)) {
        return wild[rng_between(rng, 0, COUNT(wild) - 1)];
    }
    if (which == UNIFORM) {
        const double uniforms[] = {0, 1 - 0x1p-53, 0.5, ldexp((double)(rng_next(rng) >> 11), -53)};
        return uniforms[rng_one_in(rng, 3) ? rng_between(rng, 0, 2) : 3];
    }
    return which == TEMPERATURE
               ? temperatures[rng_between(rng, 0, COUNT(temperatures) - 1)]
               : shares[rng_between(rng, 0, which == MIN_P && rng_one_in(rng, 2) ? 4 : COUNT(shares) - 1)];
}

static uint64_t draw_integer(struct rng *rng, enum array which, int64_t n)
{
    const int64_t ks[] = {-1,
                          0,
                          1,
                          n,
                          n + 1,
                          INT64_MAX,
                          rng_size(rng, n),
                          rng_size(rng, n),
                          rng_between(rng, 2, 300),
                          rng_between(rng, 2, 64)};
    return which == K ? (uint64_t)ks[rng_between(rng, 0, COUNT(ks) - 1)]
                      : rng_next(rng) >> rng_between(rng, 0, 63);
}

static gputopk_setting draw_setting(struct draw_case *test, struct rng *rng, enum array which)
{
    static const uint32_t integers[] = {GPUTOPK_INT32, GPUTOPK_INT64, GPUTOPK_UINT64};
    const gputopk_job *rows = &test->rows.job;
    const bool is_real = which != K && which != SEED && which != STEP;
    gputopk_setting setting = {0};
    if (rng_one_in(rng, 2)) {
        setting.value = is_real
                            ? (gputopk_number){GPUTOPK_FLOAT64, {.f64 = draw_real(rng, which, false)}}
                            : (gputopk_number){GPUTOPK_UINT64, {.u64 = draw_integer(rng, which, rows->n)}};
        return setting;
    }
    void *array = array_in(test, test->bytes, which);
    setting.data = array;
    setting.shared = rng_one_in(rng, 5);
    setting.dtype = is_real ? (uint32_t)rng_between(rng, GPUTOPK_FLOAT32, GPUTOPK_FLOAT64)
                            : integers[rng_between(rng, 0, 2)];
    for (int64_t row = 0; row <= rows->rows; row++) {
        element_store(array, row, gputopk_dtype_size(setting.dtype),
                      is_real ? element_of(draw_real(rng, which, true), setting.dtype)
                              : draw_integer(rng, which, rows->n));
    }
    return setting;
}

static gputopk_setting maybe_draw_setting(struct draw_case *test, struct rng *rng, enum array which,
                                          int64_t absence)
{
    return rng_one_in(rng, absence) ? (gputopk_setting){0} : draw_setting(test, rng, which);
}

static double real_at(const gputopk_setting *setting, int64_t row, double absent, double most)
{
    if (!setting->data) {
        return setting->value.dtype ? setting->value.as.f64 : absent;
    }
    uint64_t bits =
        element_load(setting->data, setting->shared ? 0 : row, gputopk_dtype_size(setting->dtype));
    return fmin(fmax((double)element_value(bits, setting->dtype), 0), most);
}

static uint64_t integer_at(const gputopk_setting *setting, int64_t row)
{
    return setting->data
               ? (uint64_t)element_load_integer(setting->data, setting->shared ? 0 : row, setting->dtype)
               : setting->value.as.u64;
}

static struct draw_settings settings_at(const gputopk_sample_job *job, int64_t row)
{
    double seeded = arithmetic_uniform(integer_at(&job->seed, row), integer_at(&job->step, row));
    return (struct draw_settings){
        .uniform = real_at(&job->uniform, row, seeded, 1 - 0x1p-53),
        .k = (int64_t)integer_at(&job->k, row),
        .temperature = (float)real_at(&job->temperature, row, 1, FLT_MAX),
        .top_p = (float)real_at(&job->top_p, row, 1, 1),
        .min_p = (float)real_at(&job->min_p, row, 0, 1),
        .prefers_larger_index = job->tie_break == GPUTOPK_PREFER_LARGER_INDEX,
    };
}

static void expect(struct draw_case *test, enum array which, int64_t row, size_t size, uint64_t bits)
{
    element_store(array_in(test, test->expected, which), row, size, bits);
}

static void find_expected(struct draw_case *test)
{
    const gputopk_sample_job *job = &test->job;
    gputopk_job rows = test->rows.job;
    rows.starts = rows.lengths = (gputopk_column){0};
    rows.nan = GPUTOPK_NAN_OMIT;
    float *logits = oracle_allocate(rows.n, sizeof *logits);
    memcpy(test->expected, test->bytes, test->size);
    for (int64_t row = 0; row < rows.rows; row++) {
        oracle_logits(&rows, row, logits);
        test->settings[row] = settings_at(job, row);
        const struct drawn drawn = draw_oracle(logits, rows.n, &test->settings[row]);
        expect(test, INDICES, row, oracle_index_size(&rows), (uint64_t)drawn.index);
        if (job->values) {
            expect(test, VALUES, row, sizeof(float), element_of(drawn.value, GPUTOPK_FLOAT32));
        }
        if (job->logprobs) {
            expect(test, LOGPROBS, row, sizeof(float), element_of(drawn.logprob, GPUTOPK_FLOAT32));
        }
        if (job->counts) {
            expect(test, COUNTS, row, oracle_index_size(&rows), (uint64_t)drawn.count);
        }
        if (job->logsumexp) {
            expect(test, LOGSUMEXP, row, sizeof(float),
                   element_of(arithmetic_logsumexp(logits, rows.n), GPUTOPK_FLOAT32));
        }
    }
    free(logits);
}

void draw_case_make(struct draw_case *test, uint64_t seed, struct case_spec spec)
{
    struct rng rng = {~seed};
    if (spec.dtype == CASE_ANY) {
        spec.dtype = (int)rng_between(&rng, GPUTOPK_FLOAT16, GPUTOPK_FLOAT64);
    }
    if (spec.pattern == CASE_ANY && rng_one_in(&rng, 3)) {
        spec.pattern = PATTERN_NORMAL;
    }
    const int64_t k = spec.k;
    spec.k = 0;
    case_make_with_extras(&test->rows, seed, &spec);
    const gputopk_job *rows = &test->rows.job;
    test->size = ARRAYS * (size_t)(rows->rows + 1) * sizeof(uint64_t);
    test->bytes = memset(oracle_allocate(1, test->size), CASE_GUARD, test->size);
    test->expected = oracle_allocate(1, test->size);
    test->settings = oracle_allocate(rows->rows + 1, sizeof *test->settings);

    gputopk_sample_job *job = &test->job;
    *job = (gputopk_sample_job){
        .rows = rows->rows,
        .n = rows->n,
        .row_stride = rows->row_stride,
        .packed_size = rows->packed_size,
        .dtype = rows->dtype,
        .tie_break = rows->tie_break,
        .mask_stride = rows->mask_stride,
        .mask_count = rows->mask_count,
        .index_dtype = rows->index_dtype,
        .indices = array_in(test, test->bytes, INDICES),
    };
    job->temperature = maybe_draw_setting(test, &rng, TEMPERATURE, 4);
    job->k = k == CASE_ANY ? maybe_draw_setting(test, &rng, K, 3)
                           : (gputopk_setting){.value = {GPUTOPK_INT64, {.i64 = k}}};
    job->top_p = maybe_draw_setting(test, &rng, TOP_P, 4);
    job->min_p = maybe_draw_setting(test, &rng, MIN_P, 2);
    if (rng_one_in(&rng, 2)) {
        job->uniform = draw_setting(test, &rng, UNIFORM);
    } else {
        job->seed = draw_setting(test, &rng, SEED);
        job->step = maybe_draw_setting(test, &rng, STEP, 3);
    }
    job->values = rng_one_in(&rng, 8) ? NULL : array_in(test, test->bytes, VALUES);
    job->logprobs = rng_one_in(&rng, 8) ? NULL : array_in(test, test->bytes, LOGPROBS);
    job->counts = rng_one_in(&rng, 8) ? NULL : array_in(test, test->bytes, COUNTS);
    job->logsumexp = rng_one_in(&rng, 2) ? NULL : array_in(test, test->bytes, LOGSUMEXP);
    find_expected(test);
}

void draw_case_free(struct draw_case *test)
{
    free(test->settings);
    free(test->expected);
    free(test->bytes);
    case_free(&test->rows);
}

static void *moved(const struct draw_case *test, const void *array, void *bytes)
{
    return array ? (char *)bytes + ((const unsigned char *)array - test->bytes) : NULL;
}

gputopk_sample_job draw_case_job(struct draw_case *test, const gputopk_job *rows, void *bytes)
{
    memset(array_in(test, test->bytes, INDICES), CASE_GUARD, test->size / ARRAYS * (ARRAYS - INDICES));
    gputopk_sample_job job = test->job;
    job.data = rows->data;
    job.offsets = rows->offsets;
    job.mask = rows->mask;
    job.mask_rows = rows->mask_rows;
    gputopk_setting *settings[] = {&job.temperature, &job.k,    &job.top_p,  &job.min_p,
                                   &job.seed,        &job.step, &job.uniform};
    for (int64_t i = 0; i < COUNT(settings); i++) {
        settings[i]->data = moved(test, settings[i]->data, bytes);
    }
    job.indices = moved(test, job.indices, bytes);
    job.values = moved(test, job.values, bytes);
    job.logprobs = moved(test, job.logprobs, bytes);
    job.counts = moved(test, job.counts, bytes);
    job.logsumexp = moved(test, job.logsumexp, bytes);
    return job;
}

static const char *describe(struct draw_case *test, enum array which, size_t size, int64_t row)
{
    static const char *const names[] = {"indices", "values", "logprobs", "counts", "logsumexp"};
    const gputopk_sample_job *job = &test->job;
    const struct draw_settings *settings = &test->settings[row < job->rows ? row : job->rows];
    snprintf(test->text, sizeof test->text,
             "%s[%" PRId64 "] is 0x%" PRIx64 ", expected 0x%" PRIx64 "\n  seed %" PRIu64
             ", %s, dtype %u, %" PRId64 " x %" PRId64 ", tie_break %u, temperature %g, k %" PRId64
             ", top_p %g, min_p %g, uniform %a",
             which < INDICES ? "a setting" : names[which - INDICES], row,
             element_load(array_in(test, test->bytes, which), row, size),
             element_load(array_in(test, test->expected, which), row, size), test->rows.seed,
             pattern_name(test->rows.pattern), job->dtype, job->rows, job->n, job->tie_break,
             (double)settings->temperature, settings->k, (double)settings->top_p, (double)settings->min_p,
             settings->uniform);
    return test->text;
}

const char *draw_case_check(struct draw_case *test)
{
    for (size_t at = 0; at < test->size; at++) {
        if (test->bytes[at] != test->expected[at]) {
            enum array which = (enum array)(at / (test->size / ARRAYS));
            size_t size =
                which == INDICES || which == COUNTS ? oracle_index_size(&test->rows.job) : sizeof(float);
            return describe(test, which, size, (int64_t)(at % (test->size / ARRAYS) / size));
        }
    }
    return NULL;
}
