#include "proto/names.h"

#include <criterion/criterion.h>
#include <string.h>

static int64_t parse(enum name_set set, const char *text)
{
    uint32_t value;
    return name_parse(set, text, strlen(text), &value) ? (int64_t)value : -1;
}

Test(names, are_those_of_the_protocol)
{
    static const char *const lists[] = {
        [NAMES_DTYPE] =
            ("float16, bfloat16, float32, float64, float8_e4m3fn, float8_e5m2, int8, int16, int32, "
             "int64, uint8, uint16, uint32 or uint64"),
        [NAMES_TIE_BREAK] = "prefer_smaller_index, prefer_larger_index or unspecified",
        [NAMES_DETERMINISM] = "gpu_to_gpu, run_to_run or not_guaranteed",
        [NAMES_ORDERING] = "stable_sorted, ranked, sorted, unsorted or by_index",
        [NAMES_NAN] = "greatest, omit, raise or last",
        [NAMES_PAD] = "zero or worst",
        [NAMES_BACKEND] = "auto, gpu or cpu",
    };
    for (enum name_set set = 0; set < sizeof lists / sizeof lists[0]; set++) {
        struct name_list list = name_list(set);
        cr_assert_str_eq(list.text, lists[set]);
        for (uint32_t value = 0; value < 32; value++) {
            cr_assert(!name_of(set, value) || parse(set, name_of(set, value)) == value);
        }
    }
}

Test(names, may_be_short_and_in_any_case)
{
    static const char *const short_names[] = {"F16",         "bF16", "f32", "f64", "FLOAT8_E4M3FN",
                                              "float8_E5M2", "i8",   "i16", "i32", "I64",
                                              "u8",          "u16",  "u32", "u64"};
    for (uint32_t dtype = GPUTOPK_FLOAT16; dtype <= GPUTOPK_UINT64; dtype++) {
        cr_assert_eq(parse(NAMES_DTYPE, short_names[dtype - GPUTOPK_FLOAT16]), dtype);
    }
}

Test(names, must_be_whole)
{
    cr_assert_eq(parse(NAMES_DTYPE, ""), -1);
    cr_assert_eq(parse(NAMES_DTYPE, "float"), -1);
    cr_assert_eq(parse(NAMES_DTYPE, "float32x"), -1);
    cr_assert_not(name_parse(NAMES_BACKEND, "cpu\0\0", 5, &(uint32_t){0}));
    cr_assert_null(name_of(NAMES_DTYPE, GPUTOPK_DTYPE_NONE));
}
