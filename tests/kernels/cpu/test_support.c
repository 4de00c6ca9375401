/* The check that every backend's tests rest on must itself notice what is wrong. */
#include "tests/support/case.h"
#include "tests/support/oracle.h"

#include <criterion/criterion.h>

Test(support, a_change_to_any_output_byte_is_noticed)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct test_case test;
        case_make_with_extras(&test, seed, &(struct case_spec){GPUTOPK_INT16, 3, 20, 4, CASE_ANY, 1});
        oracle_select(&test.job);
        cr_assert_null(case_check(&test));
        for (size_t i = 0; i < test.array_count; i++) {
            const struct case_array *array = &test.arrays[i];
            for (size_t byte = 0; array->is_output && byte < array->size; byte++) {
                array->bytes[byte] ^= 1;
                if (!case_check(&test)) {
                    cr_assert_fail("seed %d: %s, byte %zu", (int)seed, array->name, byte);
                }
                array->bytes[byte] ^= 1;
            }
        }
        case_free(&test);
    }
}

Test(support, the_right_set_in_another_order_passes_only_as_unsorted)
{
    struct test_case test;
    case_make(&test, 1, &(struct case_spec){GPUTOPK_FLOAT32, 1, 100, 20, PATTERN_NORMAL, 0});
    test.job.ordering = GPUTOPK_BY_INDEX;
    oracle_select(&test.job);
    for (uint32_t ordering = GPUTOPK_STABLE_SORTED; ordering <= GPUTOPK_UNSORTED; ordering++) {
        test.job.ordering = ordering;
        cr_expect_eq(case_check(&test) == NULL, ordering == GPUTOPK_UNSORTED, "ordering %u", ordering);
    }
    case_free(&test);
}
