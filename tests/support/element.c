#include "tests/support/element.h"

#include <float.h>
#include <math.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "long double must hold every 64-bit integer");

struct format {
    int fraction_bits; /* 0 for integers */
    int bias;
    uint64_t greatest; /* infinity, where there is one; every pattern above it is a NaN */
};

static const struct format formats[GPUTOPK_UINT64 + 1] = {
    [GPUTOPK_FLOAT16] = {10, 15, 0x7c00},      [GPUTOPK_BFLOAT16] = {7, 127, 0x7f80},
    [GPUTOPK_FLOAT32] = {23, 127, 0x7f800000}, [GPUTOPK_FLOAT64] = {52, 1023, 0x7ff0000000000000},
    [GPUTOPK_FLOAT8_E4M3FN] = {3, 7, 0x7e},    [GPUTOPK_FLOAT8_E5M2] = {2, 15, 0x7c},
};

static uint64_t top_bit(uint32_t dtype)
{
    size_t size = gputopk_dtype_size(dtype);
    return size ? UINT64_C(1) << (8 * size - 1) : 0;
}

static bool is_signed_integer(uint32_t dtype)
{
    return dtype >= GPUTOPK_INT8 && dtype <= GPUTOPK_INT64;
}

uint64_t element_load(const void *array, int64_t index, size_t size)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)array + (size_t)index * size, size);
    return bits;
}

void element_store(void *array, int64_t index, size_t size, uint64_t bits)
{
    memcpy((char *)array + (size_t)index * size, &bits, size);
}

int64_t element_load_integer(const void *array, int64_t index, uint32_t dtype)
{
    return dtype == GPUTOPK_INT32 ? ((const int32_t *)array)[index] : ((const int64_t *)array)[index];
}

bool element_is_float(uint32_t dtype)
{
    return formats[dtype].fraction_bits != 0;
}

static double float_size(uint64_t bits, uint32_t dtype)
{
    const struct format *format = &formats[dtype];
    if (bits > format->greatest) {
        return NAN;
    }
    if (bits == format->greatest && dtype != GPUTOPK_FLOAT8_E4M3FN) {
        return INFINITY;
    }
    uint64_t one = UINT64_C(1) << format->fraction_bits;
    int exponent = (int)(bits >> format->fraction_bits);
    uint64_t digits = (bits & (one - 1)) + (exponent ? one : 0);
    return ldexp((double)digits, (exponent ? exponent : 1) - format->bias - format->fraction_bits);
}

long double element_value(uint64_t bits, uint32_t dtype)
{
    uint64_t top = top_bit(dtype);
    if (element_is_float(dtype)) {
        double size = float_size(bits & (top - 1), dtype);
        return bits & top ? -size : size;
    }
    return is_signed_integer(dtype) && bits & top ? (long double)bits - 2.0L * top : (long double)bits;
}

static uint64_t integer_of(double value, uint32_t dtype)
{
    if (isnan(value)) {
        return 0;
    }
    uint64_t least = element_at_step(0, dtype);
    uint64_t greatest = element_at_step(element_last_step(dtype), dtype);
    if (value <= element_value(least, dtype)) {
        return least;
    }
    if (value >= element_value(greatest, dtype)) {
        return greatest;
    }
    return (value < 0 ? -(uint64_t)-value : (uint64_t)value) & element_last_step(dtype);
}

static uint64_t narrow_float_of(double size, const struct format *format)
{
    if (!isfinite(size)) {
        return format->greatest + (isnan(size) != 0);
    }
    int exponent = size > 0 && ilogb(size) > -format->bias ? ilogb(size) : 1 - format->bias;
    uint64_t digits = (uint64_t)ldexp(size, format->fraction_bits - exponent);
    uint64_t bits = ((uint64_t)(exponent + format->bias - 1) << format->fraction_bits) + digits;
    return bits < format->greatest ? bits : format->greatest;
}

uint64_t element_of(double value, uint32_t dtype)
{
    if (dtype == GPUTOPK_FLOAT64) {
        return element_load(&value, 0, sizeof value);
    }
    if (dtype == GPUTOPK_FLOAT32) {
        float narrow = (float)value;
        return element_load(&narrow, 0, sizeof narrow);
    }
    if (element_is_float(dtype)) {
        return (signbit(value) ? top_bit(dtype) : 0) | narrow_float_of(fabs(value), &formats[dtype]);
    }
    return integer_of(value, dtype);
}

uint64_t element_at_step(uint64_t step, uint32_t dtype)
{
    uint64_t greatest = formats[dtype].greatest;
    if (element_is_float(dtype)) {
        return step > greatest ? step - greatest - 1 : top_bit(dtype) | (greatest - step);
    }
    return is_signed_integer(dtype) ? step ^ top_bit(dtype) : step;
}

uint64_t element_last_step(uint32_t dtype)
{
    return element_is_float(dtype) ? 2 * formats[dtype].greatest + 1 : 2 * top_bit(dtype) - 1;
}
