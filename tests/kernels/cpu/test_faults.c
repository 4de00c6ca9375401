/* Failing each allocation and thread in turn. The linker sends this program's calls to the wrappers. */
#include "tests/kernels/cpu/harness.h"
#include "tests/support/draw_case.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

static atomic_long allocations_left = -1; /* the one after these fails; negative for none */
static atomic_long live_allocations;
static long threads_left = -1;

static bool may_allocate(void)
{
    return atomic_fetch_sub(&allocations_left, 1) != 0;
}

static void *count_if_new(void *memory, bool is_new)
{
    atomic_fetch_add(&live_allocations, memory && is_new);
    return memory;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker prescribes these names */
__typeof__(malloc) __real_malloc, __wrap_malloc;
__typeof__(calloc) __real_calloc, __wrap_calloc;
__typeof__(realloc) __real_realloc, __wrap_realloc;
__typeof__(free) __real_free, __wrap_free;
__typeof__(pthread_create) __real_pthread_create, __wrap_pthread_create;

void *__wrap_malloc(size_t size)
{
    return may_allocate() ? count_if_new(__real_malloc(size), true) : NULL;
}

void *__wrap_calloc(size_t count, size_t size)
{
    return may_allocate() ? count_if_new(__real_calloc(count, size), true) : NULL;
}

void *__wrap_realloc(void *memory, size_t size)
{
    bool is_new = memory == NULL;
    return may_allocate() ? count_if_new(__real_realloc(memory, size), is_new) : NULL;
}

void __wrap_free(void *memory)
{
    atomic_fetch_sub(&live_allocations, memory != NULL);
    __real_free(memory);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                          void *argument)
{
    return threads_left-- == 0 ? EAGAIN : __real_pthread_create(thread, attributes, start, argument);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void sweep_allocations(int64_t rows, unsigned threads)
{
    struct test_case test;
    case_make(&test, 1, &(struct case_spec){GPUTOPK_FLOAT32, rows, 20000, 30, PATTERN_NORMAL, 0});
    struct select_settings settings = harness_eager(isa_best(), threads);
    long failures = 0;
    for (bool failed = true; failed; failures += failed) {
        long live_before = atomic_load(&live_allocations);
        atomic_store(&allocations_left, failures);
        gputopk_status status = select_on_cpu(&test.job, 1, sizeof test.job, &settings);
        failed = atomic_exchange(&allocations_left, -1) < 0;
        long leaked = atomic_load(&live_allocations) - live_before;
        cr_assert_eq(status, failed ? GPUTOPK_NO_MEMORY : GPUTOPK_OK, "allocation %ld", failures);
        cr_assert_eq(leaked, 0, "allocation %ld", failures);
    }
    cr_expect_gt(failures, 1);
    cr_expect_not_null(strstr(gputopk_kernels_error(), "memory"));
    cr_expect_null(case_check(&test));
    case_free(&test);
}

Test(cpu_faults, any_failed_allocation_fails_the_call_and_leaks_nothing)
{
    sweep_allocations(2, 1);
    sweep_allocations(2, 3);  /* in pieces */
    sweep_allocations(30, 3); /* by rows */
}

Test(cpu_faults, a_failed_allocation_fails_a_draw_and_leaks_nothing)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct draw_case test;
        draw_case_make(&test, seed, (struct case_spec){CASE_ANY, 2, 2000, CASE_ANY, PATTERN_NORMAL, 0});
        const gputopk_sample_job job = draw_case_job(&test, &test.rows.job, test.bytes);
        bool failed = true;
        for (long allowed = 0; failed; allowed++) {
            long live_before = atomic_load(&live_allocations);
            atomic_store(&allocations_left, allowed);
            gputopk_status status = gputopk_sample_cpu(&job, 1, sizeof job, 1);
            failed = atomic_exchange(&allocations_left, -1) < 0;
            long leaked = atomic_load(&live_allocations) - live_before;
            cr_assert(status == (failed ? GPUTOPK_NO_MEMORY : GPUTOPK_OK) && !leaked, "allocation %ld",
                      allowed);
        }
        cr_expect_null(draw_case_check(&test));
        draw_case_free(&test);
    }
}

Test(cpu_faults, the_work_is_done_by_however_many_threads_start)
{
    struct test_case test;
    case_make(&test, 1, &(struct case_spec){GPUTOPK_FLOAT32, 2, 20000, 30, PATTERN_NORMAL, 0});
    for (long allowed = 0; allowed < 3; allowed++) {
        threads_left = allowed;
        harness_check(&test, harness_eager(isa_best(), 4));
        cr_expect_lt(threads_left, 0);
    }
    case_free(&test);
}
