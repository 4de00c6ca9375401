#include "client/cli/input/element.h"

#include <criterion/criterion.h>

#include <math.h>

static gputopk_number real(double value)
{
    return (gputopk_number){GPUTOPK_FLOAT64, {.f64 = value}};
}

static double value_of(uint64_t bits, uint32_t dtype)
{
    return element_get(&bits, dtype, 0).as.f64;
}

/* The bits that are stored, or -1 for a refusal. */
static int64_t bits_of(gputopk_number number, uint32_t dtype)
{
    int64_t bits = 0;
    return element_set(&bits, dtype, 0, number) ? bits : -1;
}

static const struct {
    uint32_t dtype;
    int64_t one;
    int64_t greatest;
    double greatest_value;
    double least_value;
} floats[] = {
    {GPUTOPK_FLOAT16, 0x3c00, 0x7bff, 65504, 0x1p-24},
    {GPUTOPK_BFLOAT16, 0x3f80, 0x7f7f, 0x1.fep127, 0x1p-133},
    {GPUTOPK_FLOAT8_E4M3FN, 0x38, 0x7e, 448, 0x1p-9},
    {GPUTOPK_FLOAT8_E5M2, 0x3c, 0x7b, 57344, 0x1p-16},
};

Test(element, narrow_floats_have_their_landmarks)
{
    for (size_t i = 0; i < sizeof floats / sizeof floats[0]; i++) {
        uint32_t dtype = floats[i].dtype;
        cr_expect_eq(value_of((uint64_t)floats[i].one, dtype), 1);
        cr_expect_eq(value_of((uint64_t)floats[i].greatest, dtype), floats[i].greatest_value);
        cr_expect_eq(value_of(1, dtype), floats[i].least_value);
        cr_expect(isnan(value_of((uint64_t)bits_of(real(NAN), dtype), dtype)));
        cr_expect(signbit(value_of((uint64_t)bits_of(real(-0.0), dtype), dtype)));
        cr_expect_eq(bits_of(real(floats[i].greatest_value * 1.2), dtype), -1);
        cr_expect_eq(bits_of(real(INFINITY), dtype),
                     dtype == GPUTOPK_FLOAT8_E4M3FN ? -1 : floats[i].greatest + 1);
    }
}

Test(element, narrow_floats_round_to_the_nearest_and_halves_to_even)
{
    for (size_t i = 0; i < sizeof floats / sizeof floats[0]; i++) {
        uint32_t dtype = floats[i].dtype;
        size_t wrong = 0;
        for (int64_t bits = 0; bits < floats[i].greatest; bits++) {
            double value = value_of((uint64_t)bits, dtype);
            double half = (value + value_of((uint64_t)bits + 1, dtype)) / 2;
            wrong += bits_of(real(value), dtype) != bits;
            wrong += bits_of(real(nextafter(half, 0)), dtype) != bits;
            wrong += bits_of(real(half), dtype) != bits + bits % 2;
            wrong += bits_of(real(nextafter(half, INFINITY)), dtype) != bits + 1;
        }
        cr_expect_eq(wrong, 0, "dtype %u", dtype);
    }
}

Test(element, integers_must_be_whole_and_in_range)
{
    cr_expect_eq(bits_of(real(-128), GPUTOPK_INT8), 0x80);
    cr_expect_eq(bits_of(real(127), GPUTOPK_INT8), 0x7f);
    cr_expect_eq(bits_of(real(255), GPUTOPK_UINT8), 0xff);
    cr_expect_eq(bits_of(real(-0x1p63), GPUTOPK_INT64), INT64_MIN);
    cr_expect_eq(bits_of(real(0x1p63), GPUTOPK_UINT64), INT64_MIN);

    cr_expect_eq(bits_of(real(-129), GPUTOPK_INT8), -1);
    cr_expect_eq(bits_of(real(128), GPUTOPK_INT8), -1);
    cr_expect_eq(bits_of(real(256), GPUTOPK_UINT8), -1);
    cr_expect_eq(bits_of(real(-2), GPUTOPK_UINT64), -1);
    cr_expect_eq(bits_of(real(0x1p63), GPUTOPK_INT64), -1);
    cr_expect_eq(bits_of(real(0x1p64), GPUTOPK_UINT64), -1);
    cr_expect_eq(bits_of(real(0.5), GPUTOPK_INT32), -1);
    cr_expect_eq(bits_of(real(NAN), GPUTOPK_INT32), -1);
    cr_expect_eq(bits_of((gputopk_number){GPUTOPK_UINT64, {.u64 = UINT64_C(1) << 63}}, GPUTOPK_INT64), -1);
}

Test(element, text_has_just_the_digits_that_read_back)
{
    cr_expect_str_eq(element_format(real(0.1F), GPUTOPK_FLOAT32).text, "0.1");
    cr_expect_str_eq(element_format(real(16777215), GPUTOPK_FLOAT32).text, "16777215");
    cr_expect_str_eq(element_format(real(0.1 + 0.2), GPUTOPK_FLOAT64).text, "0.30000000000000004");
    cr_expect_str_eq(element_format(real(2000), GPUTOPK_FLOAT64).text, "2000");
    cr_expect_str_eq(element_format(real(-INFINITY), GPUTOPK_FLOAT16).text, "-Infinity");
}
