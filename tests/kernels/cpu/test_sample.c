/* Sampling on the CPU: against the oracle, by hand, by its distribution, and what it refuses. */
#include "kernels/sample/cpu/sample.h"
#include "tests/support/draw_case.h"

#include <criterion/criterion.h>
#include <fenv.h>

#define REAL(number) ((gputopk_setting){.value = {GPUTOPK_FLOAT64, {.f64 = (number)}}})
#define INTEGER(number) ((gputopk_setting){.value = {GPUTOPK_INT64, {.i64 = (number)}}})

static void check(struct draw_case *test, struct select_settings settings)
{
    const gputopk_sample_job job = draw_case_job(test, &test->rows.job, test->bytes);
    gputopk_status status = sample_on_cpu(&job, 1, sizeof job, &settings);
    const char *fault = status ? gputopk_kernels_error() : draw_case_check(test);
    cr_assert_null(fault, "%s, %u threads: %s", settings.isa->name, settings.threads, fault);
}

static void check_spec(uint64_t seed, struct case_spec spec)
{
    struct draw_case test;
    draw_case_make(&test, seed, spec);
    for (enum isa_level level = ISA_PORTABLE; level < ISA_LEVELS; level++) {
        if (isa_at(level)) {
            check(&test, (struct select_settings){isa_at(level), 1 + (unsigned)((seed + level) % 3), 64});
        }
    }
    draw_case_free(&test);
}

Test(cpu_sample, random_jobs)
{
    for (uint64_t seed = 0; seed < 500; seed++) {
        check_spec(seed, case_spec_any());
    }
}

Test(cpu_sample, every_pattern_with_no_limit_on_k)
{
    for (uint64_t seed = 0; seed < 12 * PATTERN_COUNT; seed++) {
        check_spec(seed, (struct case_spec){CASE_ANY, 8, 3001, 0, (int)(seed % PATTERN_COUNT), CASE_ANY});
    }
}

Test(cpu_sample, the_callers_rounding_mode_changes_nothing_and_is_kept)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct draw_case test;
        draw_case_make(&test, seed, (struct case_spec){CASE_ANY, 8, 700, CASE_ANY, PATTERN_NORMAL, 0});
        fesetround(FE_UPWARD);
        check(&test, (struct select_settings){isa_best(), 2, 64});
        cr_assert_eq(fegetround(), FE_UPWARD);
        fesetround(FE_TONEAREST);
        draw_case_free(&test);
    }
}

/* A bit for each of four elements that some random number draws. */
static unsigned drawable(const float *logits, gputopk_sample_job job)
{
    int64_t index = 0;
    job.data = logits;
    job.dtype = GPUTOPK_FLOAT32;
    job.rows = 1;
    job.n = 4;
    job.indices = &index;
    unsigned set = 0;
    for (int i = 0; i < 100; i++) {
        job.uniform = REAL(i / 100.0);
        cr_assert_eq(gputopk_sample_cpu(&job, 1, sizeof job, 1), GPUTOPK_OK);
        set |= index < 0 ? 0 : 1U << index;
    }
    return set;
}

#define DRAWABLE(logits, ...) drawable(logits, (gputopk_sample_job){__VA_ARGS__})

Test(cpu_sample, by_hand)
{
    const float equal[] = {0, -0.0F, 0, 0};
    cr_expect_eq(DRAWABLE(equal, .top_p = REAL(0.5)), 0x3);
    cr_expect_eq(DRAWABLE(equal, .top_p = REAL(0.51)), 0x7);
    cr_expect_eq(DRAWABLE(equal, .k = INTEGER(3), .tie_break = GPUTOPK_PREFER_LARGER_INDEX), 0xe);
    cr_expect_eq(DRAWABLE(equal, .temperature = REAL(0)), 0x1);
    cr_expect_eq(DRAWABLE(equal, .mask = (const uint32_t[]){0xa}), 0xa);

    const float tenths[] = {logf(1), logf(4), logf(2), logf(3)};
    cr_expect_eq(DRAWABLE(tenths, .top_p = REAL(0.5)), 0xa);
    cr_expect_eq(DRAWABLE(tenths, .top_p = REAL(0.5), .k = INTEGER(2)), 0x2);
    cr_expect_eq(DRAWABLE(tenths, .min_p = REAL(0.4)), 0xe);
    cr_expect_eq(DRAWABLE(tenths, .min_p = REAL(0.4), .temperature = REAL(0.5)), 0xa);

    const float infinite[] = {INFINITY, 3e38F, NAN, INFINITY};
    const float nothing[] = {-INFINITY, NAN, -NAN, -INFINITY};
    cr_expect_eq(DRAWABLE(infinite, .k = INTEGER(-1)), 0x9);
    cr_expect_eq(DRAWABLE(nothing, .k = INTEGER(2)), 0);
}

/* Counts the draws of successive steps, or of successive seeds, against probabilities from exp(). */
static double chi_squared(bool by_step)
{
    enum { N = 64, KEPT = 41, DRAWS = 40000 };
    float logits[N];
    double weights[N] = {0};
    double total = 0;
    for (int rank = 0; rank < N; rank++) {
        logits[rank * 27 % N] = (float)-rank / 16;
        weights[rank * 27 % N] = rank < KEPT ? exp(-rank / 16.0 / 0.8) : 0;
        total += weights[rank * 27 % N];
    }
    int64_t index = 0;
    gputopk_sample_job job = {.data = logits, .dtype = GPUTOPK_FLOAT32, .rows = 1, .n = N, .indices = &index};
    job.temperature = REAL(0.8);
    job.k = INTEGER(KEPT);
    int counts[N] = {0};
    for (int i = 0; i < DRAWS; i++) {
        job.seed = INTEGER(by_step ? 1 : i);
        job.step = INTEGER(by_step ? i : 0);
        counts[gputopk_sample_cpu(&job, 1, sizeof job, 1) == GPUTOPK_OK ? index : 0]++;
    }
    double sum = 0;
    for (int i = 0; i < N; i++) {
        double expected = DRAWS * weights[i] / total;
        sum += counts[i] == expected ? 0 : pow(counts[i] - expected, 2) / expected;
    }
    return sum;
}

/* With 40 degrees of freedom, one sum in a thousand lies beyond each limit. */
Test(cpu_sample, draws_follow_the_distribution)
{
    for (int by_step = 0; by_step < 2; by_step++) {
        double sum = chi_squared(by_step);
        cr_expect(sum > 17.9 && sum < 73.4, "%g", sum);
    }
}

static int64_t drawn_index;

static gputopk_sample_job valid_job(void)
{
    static const float logits[] = {1, 2};
    return (gputopk_sample_job){.data = logits,
                                .dtype = GPUTOPK_FLOAT32,
                                .rows = 1,
                                .n = 2,
                                .seed = INTEGER(0),
                                .indices = &drawn_index};
}

/* The job follows a valid one, which must not run either. */
static void expect_refused(gputopk_sample_job job, const char *field)
{
    const gputopk_sample_job jobs[] = {valid_job(), job};
    drawn_index = -7;
    cr_expect_eq(gputopk_sample_cpu(jobs, 2, sizeof job, 1), GPUTOPK_INVALID_ARGUMENT, "%s", field);
    const char *message = gputopk_kernels_error();
    cr_expect(strstr(message, "job 1: ") && strstr(message, field) && drawn_index == -7, "%s: got \"%s\"",
              field, message);
}

#define EXPECT_REFUSED(field, ...)                                                                           \
    do {                                                                                                     \
        gputopk_sample_job changed = valid_job();                                                            \
        changed.field = __VA_ARGS__;                                                                         \
        expect_refused(changed, #field);                                                                     \
    } while (0)

Test(cpu_sample, mistakes_are_named)
{
    static const float array[2];
    EXPECT_REFUSED(dtype, GPUTOPK_INT32);
    EXPECT_REFUSED(temperature, REAL(-1));
    EXPECT_REFUSED(temperature, REAL(1e39));
    EXPECT_REFUSED(top_p, REAL(NAN));
    EXPECT_REFUSED(min_p, REAL(1.1));
    EXPECT_REFUSED(k, INTEGER(-2));
    EXPECT_REFUSED(k, REAL(2));
    EXPECT_REFUSED(seed, INTEGER(-1));
    EXPECT_REFUSED(seed, (gputopk_setting){0});
    EXPECT_REFUSED(uniform, REAL(0.5));
    EXPECT_REFUSED(step, (gputopk_setting){.data = array, .dtype = GPUTOPK_FLOAT32});
    EXPECT_REFUSED(top_p, (gputopk_setting){.data = (const char *)array + 1, .dtype = GPUTOPK_FLOAT32});
    EXPECT_REFUSED(counts, (char *)&drawn_index + 4);

    gputopk_sample_job job = valid_job();
    cr_expect_eq(gputopk_sample_cpu(&job, 1, sizeof job - 1, 1), GPUTOPK_INVALID_ARGUMENT);
    job.n = GPUTOPK_LOGITS_MAX_N + 1;
    cr_expect_eq(gputopk_sample_cpu(&job, 1, sizeof job, 1), GPUTOPK_TOO_LARGE);
}

Test(sample, the_manuals_job)
{
    const int64_t rows = 2, vocabulary = 3;
    const uint16_t logits[] = {0x3f80, 0x4000, 0, 0, 0, 0x4200}; /* 1, 2, 0; and 0, 0, 32 */
    const float temperatures[] = {0, 1};
    const uint64_t seeds[] = {7, 8};
    const int32_t positions[] = {0, 5};
    int64_t tokens[2];
    float logprobs[2];
    // clang-format off
    const gputopk_sample_job job = {
        .data = logits, .dtype = GPUTOPK_BFLOAT16, .rows = rows, .n = vocabulary,
        .top_p = {.value = {GPUTOPK_FLOAT64, {.f64 = 0.95}}},
        .temperature = {.data = temperatures, .dtype = GPUTOPK_FLOAT32},
        .seed = {.data = seeds, .dtype = GPUTOPK_UINT64},
        .step = {.data = positions, .dtype = GPUTOPK_INT32},
        .indices = tokens, .logprobs = logprobs};
    // clang-format on
    cr_assert_eq(gputopk_sample_cpu(&job, 1, sizeof job, 1), GPUTOPK_OK, "%s", gputopk_kernels_error());
    cr_assert(tokens[0] == 1 && tokens[1] == 2 && logprobs[0] == 0 && logprobs[1] == 0);
}
