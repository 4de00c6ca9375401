#include "tests/kernels/cpu/harness.h"

#include <criterion/criterion.h>

struct select_settings harness_eager(const struct isa *isa, unsigned threads)
{
    return (struct select_settings){.isa = isa, .threads = threads, .thread_cost = 64};
}

void harness_check(struct test_case *test, struct select_settings settings)
{
    case_reset(test);
    gputopk_status status = select_on_cpu(&test->job, 1, sizeof test->job, &settings);
    const char *fault = status == GPUTOPK_OK ? case_check(test) : gputopk_kernels_error();
    cr_assert_null(fault, "%s, %u threads: %s", settings.isa->name, settings.threads, fault);
}

void harness_check_spec(uint64_t seed, struct case_spec spec)
{
    struct test_case test;
    case_make_with_extras(&test, seed, &spec);
    for (enum isa_level level = ISA_PORTABLE; level < ISA_LEVELS; level++) {
        if (isa_at(level)) {
            harness_check(&test, harness_eager(isa_at(level), 1));
        }
    }
    harness_check(&test, harness_eager(isa_best(), 3));
    case_free(&test);
}

void harness_run(const gputopk_job *job)
{
    cr_assert_eq(gputopk_select_cpu(job, 1, sizeof *job, 0), GPUTOPK_OK, "%s", gputopk_kernels_error());
}
