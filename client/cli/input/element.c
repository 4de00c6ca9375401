#include "client/cli/input/element.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an element is the first bytes of a uint64_t");

/* A float narrower than float64. Every pattern above `greatest` is a NaN, but for the infinity. */
struct float_format {
    int fraction_bits;
    int least_exponent; /* of a normal number */
    uint64_t greatest;
    bool has_infinity;
};

static const struct float_format *narrow_format(uint32_t dtype)
{
    static const struct float_format formats[] = {
        [GPUTOPK_FLOAT16] = {10, -14, 0x7bff, true},      [GPUTOPK_BFLOAT16] = {7, -126, 0x7f7f, true},
        [GPUTOPK_FLOAT32] = {23, -126, 0x7f7fffff, true}, [GPUTOPK_FLOAT8_E4M3FN] = {3, -6, 0x7e, false},
        [GPUTOPK_FLOAT8_E5M2] = {2, -14, 0x7b, true},
    };
    return dtype < sizeof formats / sizeof formats[0] && formats[dtype].greatest ? &formats[dtype] : NULL;
}

static bool is_signed_integer(uint32_t dtype)
{
    return dtype >= GPUTOPK_INT8 && dtype <= GPUTOPK_INT64;
}

static uint64_t sign_bit(uint32_t dtype)
{
    size_t size = gputopk_dtype_size(dtype);
    return size ? UINT64_C(1) << (8 * size - 1) : 0;
}

static double decode_magnitude(const struct float_format *format, uint64_t bits)
{
    if (bits > format->greatest) {
        return format->has_infinity && bits == format->greatest + 1 ? INFINITY : NAN;
    }
    uint64_t binade = bits >> format->fraction_bits;
    uint64_t doublings = binade ? binade - 1 : 0;
    uint64_t units = bits - (doublings << format->fraction_bits);
    return ldexp((double)units, format->least_exponent + (int)doublings - format->fraction_bits);
}

static bool encode_float(const struct float_format *format, uint64_t sign, double value, uint64_t *bits)
{
    if (isnan(value)) {
        *bits = sign - 1;
        return true;
    }
    *bits = signbit(value) ? sign : 0;
    if (isinf(value)) {
        *bits |= format->greatest + 1;
        return format->has_infinity;
    }
    int exponent = fabs(value) < ldexp(1, format->least_exponent) ? format->least_exponent : ilogb(value);
    /* The leading 1 of a normal number, and any carry from rounding, add to the exponent field. */
    uint64_t units = (uint64_t)nearbyint(ldexp(fabs(value), format->fraction_bits - exponent));
    uint64_t magnitude = ((uint64_t)(exponent - format->least_exponent) << format->fraction_bits) + units;
    *bits |= magnitude;
    return magnitude <= format->greatest;
}

static bool encode_integer(uint32_t dtype, gputopk_number number, uint64_t *bits)
{
    bool negative = number.dtype == GPUTOPK_INT64 && number.as.i64 < 0;
    uint64_t magnitude = negative ? 0 - number.as.u64 : number.as.u64;
    if (number.dtype == GPUTOPK_FLOAT64) {
        if (number.as.f64 != trunc(number.as.f64) || fabs(number.as.f64) >= 0x1p64) {
            return false;
        }
        negative = number.as.f64 < 0;
        magnitude = (uint64_t)fabs(number.as.f64);
    }
    *bits = negative ? 0 - magnitude : magnitude;
    uint64_t sign = sign_bit(dtype);
    if (is_signed_integer(dtype)) {
        return magnitude < sign + negative;
    }
    return !negative && magnitude >> 1 < sign;
}

gputopk_number element_get(const void *data, uint32_t dtype, size_t index)
{
    size_t size = gputopk_dtype_size(dtype);
    uint64_t bits = 0;
    memcpy(&bits, (const char *)data + index * size, size);

    uint64_t sign = sign_bit(dtype);
    const struct float_format *format = narrow_format(dtype);
    if (format) {
        double magnitude = decode_magnitude(format, bits & ~sign);
        return (gputopk_number){GPUTOPK_FLOAT64, {.f64 = bits & sign ? -magnitude : magnitude}};
    }
    if (is_signed_integer(dtype)) {
        return (gputopk_number){GPUTOPK_INT64, {.u64 = (bits ^ sign) - sign}};
    }
    return (gputopk_number){dtype == GPUTOPK_FLOAT64 ? GPUTOPK_FLOAT64 : GPUTOPK_UINT64, {.u64 = bits}};
}

bool element_set(void *data, uint32_t dtype, size_t index, gputopk_number number)
{
    const struct float_format *format = narrow_format(dtype);
    double value = number_as_double(number);
    uint64_t bits = 0;
    if (dtype == GPUTOPK_FLOAT64) {
        memcpy(&bits, &value, sizeof bits);
    } else if (format ? !encode_float(format, sign_bit(dtype), value, &bits)
                      : !encode_integer(dtype, number, &bits)) {
        return false;
    }
    size_t size = gputopk_dtype_size(dtype);
    memcpy((char *)data + index * size, &bits, size);
    return true;
}

static struct element_text format_finite(double value, bool wide)
{
    struct element_text out;
    for (int digits = wide ? DBL_DIG : FLT_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(out.text, sizeof out.text, "%.*g", digits, value);
        if ((wide ? strtod(out.text, NULL) : strtof(out.text, NULL)) == value) {
            break;
        }
    }
    return out;
}

struct element_text element_format(gputopk_number number, uint32_t dtype)
{
    struct element_text out;
    if (number.dtype == GPUTOPK_INT64) {
        snprintf(out.text, sizeof out.text, "%" PRId64, number.as.i64);
    } else if (number.dtype == GPUTOPK_UINT64) {
        snprintf(out.text, sizeof out.text, "%" PRIu64, number.as.u64);
    } else if (isnan(number.as.f64)) {
        out = (struct element_text){"NaN"};
    } else if (isinf(number.as.f64)) {
        snprintf(out.text, sizeof out.text, "%sInfinity", number.as.f64 < 0 ? "-" : "");
    } else {
        out = format_finite(number.as.f64, dtype == GPUTOPK_FLOAT64);
    }
    return out;
}

double number_as_double(gputopk_number number)
{
    if (number.dtype == GPUTOPK_INT64) {
        return (double)number.as.i64;
    }
    return number.dtype == GPUTOPK_UINT64 ? (double)number.as.u64 : number.as.f64;
}
