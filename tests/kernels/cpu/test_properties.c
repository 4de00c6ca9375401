/* Seeded cases against the oracle. */
#include "tests/kernels/cpu/harness.h"
#include "tests/support/element.h"
#include "tests/support/oracle.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

static void check_any_cases(enum isa_level level)
{
    if (!isa_at(level)) {
        cr_skip_test("this processor lacks the instruction set");
    }
    struct case_spec spec = case_spec_any();
    for (uint64_t seed = 0; seed < 600; seed++) {
        struct test_case test;
        case_make_with_extras(&test, seed * ISA_LEVELS + level, &spec);
        harness_check(&test, harness_eager(isa_at(level), 1));
        harness_check(&test, harness_eager(isa_at(level), 2 + (unsigned)seed % 3));
        case_free(&test);
    }
}

Test(cpu_properties, portable)
{
    check_any_cases(ISA_PORTABLE);
}

Test(cpu_properties, avx2)
{
    check_any_cases(ISA_AVX2);
}

Test(cpu_properties, avx512)
{
    check_any_cases(ISA_AVX512);
}

Test(cpu_properties, every_dtype_and_pattern_in_a_sampled_row)
{
    uint64_t seed = 0;
    for (int dtype = GPUTOPK_FLOAT16; dtype <= GPUTOPK_UINT64; dtype++) {
        for (int pattern = 0; pattern < PATTERN_COUNT; pattern++) {
            harness_check_spec(seed++, (struct case_spec){dtype, 1, 20011, CASE_ANY, pattern, 0});
        }
    }
}

Test(cpu_properties, every_length_around_a_block_and_a_chunk)
{
    for (int64_t n = 0; n <= 200; n++) {
        harness_check_spec((uint64_t)n, (struct case_spec){CASE_ANY, 3, n, CASE_ANY, CASE_ANY, CASE_ANY});
        harness_check_spec((uint64_t)n,
                           (struct case_spec){CASE_ANY, 1, 4000 + n, CASE_ANY, CASE_ANY, CASE_ANY});
    }
}

Test(cpu_properties, every_dtype_and_pattern_in_many_short_rows)
{
    struct rng rng = {1};
    for (int dtype = GPUTOPK_FLOAT16; dtype <= GPUTOPK_UINT64; dtype++) {
        for (int i = 0; i < 8 * PATTERN_COUNT; i++) {
            int64_t rows = rng_between(&rng, 4, 140);
            int64_t n = 1 + rng_size(&rng, ISA_SHORT_ROW);
            int64_t k = 1 + rng_size(&rng, n);
            harness_check_spec((uint64_t)rng_between(&rng, 0, INT32_MAX),
                               (struct case_spec){dtype, rows, n, k, i / 8, i % 4 == 0});
        }
    }
}

Test(cpu_properties, magnitudes_in_many_short_rows)
{
    for (uint64_t seed = 0; seed < 500; seed++) {
        struct test_case test;
        case_make(&test, seed, &(struct case_spec){CASE_ANY, 70, 9, 4, CASE_ANY, 0});
        test.job.magnitude = 1;
        harness_check(&test, harness_eager(isa_best(), 1));
        case_free(&test);
    }
}

Test(cpu_properties, long_rows_with_small_and_huge_k)
{
    const int64_t n = 500009;
    const int64_t ks[] = {1, 50, 2048, 100000, n - 1, n};
    for (uint64_t i = 0; i < sizeof ks / sizeof ks[0]; i++) {
        harness_check_spec(i, (struct case_spec){GPUTOPK_FLOAT32, 1, n, ks[i], PATTERN_NORMAL, 0});
        harness_check_spec(i, (struct case_spec){CASE_ANY, 1, n, ks[i], CASE_ANY, CASE_ANY});
    }
}

Test(cpu_properties, unlike_jobs_share_a_call)
{
    enum { JOBS = 40 };
    static struct test_case tests[JOBS];
    gputopk_job jobs[JOBS];
    struct case_spec spec = case_spec_any();
    for (uint64_t i = 0; i < JOBS; i++) {
        case_make_with_extras(&tests[i], 5000 + i, &spec);
        jobs[i] = tests[i].job;
    }
    for (unsigned threads = 0; threads <= 4; threads++) {
        cr_assert_eq(gputopk_select_cpu(jobs, JOBS, sizeof jobs[0], threads), GPUTOPK_OK);
        for (size_t i = 0; i < JOBS; i++) {
            const char *fault = case_check(&tests[i]);
            cr_assert_null(fault, "%u threads: %s", threads, fault);
            case_reset(&tests[i]);
        }
    }
    for (size_t i = 0; i < JOBS; i++) {
        case_free(&tests[i]);
    }
}

Test(cpu_properties, a_row_past_2_to_the_32)
{
    const int64_t past = INT64_C(1) << 32;
    const size_t size = (size_t)past + 100;
    uint8_t *data =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    cr_assert_neq(data, MAP_FAILED);
    madvise(data, size, MADV_HUGEPAGE); /* the zeros are then read in fewer faults */
    data[5] = data[past + 5] = 7;
    data[past + 99] = 9;

    int64_t indices[4];
    gputopk_job job = {
        .data = data, .dtype = GPUTOPK_UINT8, .rows = 1, .n = (int64_t)size, .k = 4, .indices = indices};
    cr_assert_eq(gputopk_select_cpu(&job, 1, sizeof job, 1), GPUTOPK_OK);
    cr_assert_arr_eq(indices, ((int64_t[]){past + 99, 5, past + 5, 0}), sizeof indices);

    job.tie_break = GPUTOPK_PREFER_LARGER_INDEX;
    job.ordering = GPUTOPK_RANKED;
    cr_assert_eq(gputopk_select_cpu(&job, 1, sizeof job, 2), GPUTOPK_OK);
    cr_assert_arr_eq(indices, ((int64_t[]){past + 99, past + 5, 5, past + 98}), sizeof indices);
    munmap(data, size);
}

struct scribbler {
    struct test_case *test;
    atomic_bool started;
    atomic_bool stop;
};

/* Keeps overwriting every input, columns too, with zeros, ones and noise. */
static void *scribble(void *argument)
{
    struct scribbler *scribbler = argument;
    struct rng rng = {scribbler->test->seed};
    atomic_store(&scribbler->started, true);
    while (!atomic_load(&scribbler->stop)) {
        for (size_t i = 0; i < scribbler->test->array_count; i++) {
            const struct case_array *array = &scribbler->test->arrays[i];
            int64_t first = rng_between(&rng, 0, (int64_t)array->size - 1);
            int64_t count = array->is_output ? 0 : rng_size(&rng, (int64_t)array->size - first);
            memset(array->bytes + first, rng_one_in(&rng, 2) ? 0 : (int)rng_between(&rng, 1, 255),
                   (size_t)count);
        }
    }
    return NULL;
}

static bool indices_are_in_range(const gputopk_job *job)
{
    bool holds = true;
    for (int64_t row = 0; job->indices && row < job->rows; row++) {
        for (int64_t i = 0; i < oracle_width(job); i++) {
            int64_t index =
                element_load_integer(job->indices, row * oracle_out_stride(job) + i, job->index_dtype);
            holds &= index >= -1 && index < job->n; /* an entry that was not written fails too */
        }
    }
    return holds;
}

/* The sanitizers watch the accesses, since each of a case's arrays has its exact size. */
Test(cpu_properties, input_that_changes_during_the_call_does_no_harm)
{
    for (uint64_t seed = 0; seed < 60; seed++) {
        struct test_case test;
        case_make(&test, seed, &(struct case_spec){CASE_ANY, 3, 30000, CASE_ANY, CASE_ANY, 1});
        struct scribbler scribbler = {.test = &test};
        pthread_t thread;
        cr_assert_eq(pthread_create(&thread, NULL, scribble, &scribbler), 0);
        while (!atomic_load(&scribbler.started)) {
            sched_yield();
        }
        for (unsigned run = 0; run < 10; run++) {
            struct select_settings settings = harness_eager(isa_best(), 1 + run % 2);
            case_reset(&test);
            cr_assert_eq(select_on_cpu(&test.job, 1, sizeof test.job, &settings), GPUTOPK_OK);
            cr_assert(indices_are_in_range(&test.job), "seed %d", (int)seed);
        }
        atomic_store(&scribbler.stop, true);
        pthread_join(thread, NULL);
        case_free(&test);
    }
}
