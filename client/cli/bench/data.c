#include "client/cli/bench/data.h"

#include <string.h>

#define FLOAT32_FRACTION_BITS 23
#define FLOAT32_BIAS 127

/* 0 for an integer. */
static int exponent_bits(uint32_t dtype)
{
    switch (dtype) {
    case GPUTOPK_FLOAT8_E4M3FN:
        return 4;
    case GPUTOPK_FLOAT8_E5M2:
    case GPUTOPK_FLOAT16:
        return 5;
    case GPUTOPK_BFLOAT16:
    case GPUTOPK_FLOAT32:
        return 8;
    case GPUTOPK_FLOAT64:
        return 11;
    default:
        return 0;
    }
}

static bool is_unsigned(uint32_t dtype)
{
    return dtype == GPUTOPK_UINT8 || dtype == GPUTOPK_UINT16 || dtype == GPUTOPK_UINT32 ||
           dtype == GPUTOPK_UINT64;
}

/* SplitMix64. */
static uint64_t next_random(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

/* The sum of three uniform numbers, within [-3, 3). */
static float bell(uint64_t random)
{
    const uint64_t field = (1 << 21) - 1;
    int32_t sum = (int32_t)((random & field) + (random >> 21 & field) + (random >> 42 & field));
    return (float)(sum - (3 << 20)) * 0x1p-20F;
}

/* A small number in another float format, cut towards zero. What would be subnormal becomes zero. */
static uint64_t float_bits(float number, int width, int exponent_width)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    int exponent = (int)(bits >> FLOAT32_FRACTION_BITS & 0xff);
    int biased = exponent - FLOAT32_BIAS + (1 << (exponent_width - 1)) - 1;
    if (exponent == 0 || biased <= 0) {
        return 0;
    }
    int fraction_width = width - 1 - exponent_width;
    uint64_t fraction = (uint64_t)bits << (64 - FLOAT32_FRACTION_BITS) >> (64 - fraction_width);
    return (uint64_t)(bits >> 31) << (width - 1) | (uint64_t)biased << fraction_width | fraction;
}

/* Sizes are spelt out so that each copy is one instruction. */
static void copy_element(void *to, const void *from, size_t size)
{
    switch (size) {
    case 1:
        memcpy(to, from, 1);
        break;
    case 2:
        memcpy(to, from, 2);
        break;
    case 4:
        memcpy(to, from, 4);
        break;
    default:
        memcpy(to, from, 8);
    }
}

void bench_data_fill(void *elements, size_t count, uint32_t dtype, uint64_t seed)
{
    size_t size = gputopk_dtype_size(dtype);
    int exponent_width = exponent_bits(dtype);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = next_random(&seed);
        if (exponent_width) {
            bits = float_bits(bell(bits), 8 * (int)size, exponent_width);
        }
        copy_element((char *)elements + i * size, &bits, size);
    }
}

/* A row, and what turns an element's bits into a key that rises with its value. */
struct row {
    const char *elements;
    size_t size;
    uint64_t flip_always;
    uint64_t flip_if_negative;
};

/* With the sign bit at the top. The data holds no NaN and no -0.0. */
static uint64_t key_at(const struct row *row, int64_t index)
{
    uint64_t bits = 0;
    copy_element(&bits, row->elements + (size_t)index * row->size, row->size);
    bits <<= 64 - 8 * row->size;
    return bits ^ row->flip_always ^ (row->flip_if_negative & -(bits >> 63));
}

static bool ranks_before(uint64_t key, int64_t index, uint64_t other_key, int64_t other_index)
{
    return key > other_key || (key == other_key && index < other_index);
}

/* Winners in strict order are distinct; if only k - 1 elements rank before the last, they are the best. */
static bool verify_row(const struct row *row, int64_t n, int64_t k, const int64_t *indices,
                       const char *values)
{
    for (int64_t j = 0; j < k; j++) {
        int64_t index = indices[j];
        if (index < 0 || index >= n ||
            memcmp(values + (size_t)j * row->size, row->elements + (size_t)index * row->size, row->size) !=
                0 ||
            (j > 0 &&
             !ranks_before(key_at(row, indices[j - 1]), indices[j - 1], key_at(row, index), index))) {
            return false;
        }
    }
    if (k == 0) {
        return true;
    }
    int64_t last = indices[k - 1];
    uint64_t last_key = key_at(row, last);
    int64_t before = 0;
    for (int64_t i = 0; i < n; i++) {
        before += ranks_before(key_at(row, i), i, last_key, last);
    }
    return before == k - 1;
}

bool bench_data_verify(const struct bench_shape *shape, const void *data, const gputopk_result *result)
{
    int64_t k = shape->k < shape->n ? shape->k : shape->n;
    if (result->rows != shape->rows || result->k != k) {
        return false;
    }
    struct row row = {
        .size = gputopk_dtype_size(shape->dtype),
        .flip_always = is_unsigned(shape->dtype) ? 0 : UINT64_C(1) << 63,
        .flip_if_negative = exponent_bits(shape->dtype) ? INT64_MAX : 0,
    };
    for (int64_t r = 0; r < shape->rows; r++) {
        row.elements = (const char *)data + (size_t)(r * shape->n) * row.size;
        const int64_t *indices = (const int64_t *)result->indices + r * k;
        const char *values = (const char *)result->values + (size_t)(r * k) * row.size;
        if (((const int64_t *)result->counts)[r] != k || !verify_row(&row, shape->n, k, indices, values)) {
            return false;
        }
    }
    return true;
}

bool bench_data_same(const gputopk_result *one, const gputopk_result *other)
{
    size_t entries = (size_t)(one->rows * one->k);
    return one->rows == other->rows && one->k == other->k &&
           memcmp(one->indices, other->indices, entries * sizeof(int64_t)) == 0 &&
           memcmp(one->values, other->values, entries * gputopk_dtype_size(one->dtype)) == 0 &&
           memcmp(one->counts, other->counts, (size_t)one->rows * sizeof(int64_t)) == 0;
}
