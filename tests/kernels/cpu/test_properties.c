/* Seeded cases against the oracle. */
#include "tests/kernels/cpu/harness.h"

#include <criterion/criterion.h>

static void check_any_cases(enum isa_level level)
{
    if (!isa_at(level)) {
        cr_skip_test("this processor lacks the instruction set");
    }
    struct case_spec spec = case_spec_any();
    for (uint64_t seed = 0; seed < 1200; seed++) {
        struct test_case test;
        case_make(&test, seed * ISA_LEVELS + level, &spec);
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
