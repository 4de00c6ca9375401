/* Rounding vectors to a stored dtype. The loops have no branches, so that the compiler vectorises them. */
#ifndef KERNELS_SEARCH_CPU_ISA_IMPORT_H
#define KERNELS_SEARCH_CPU_ISA_IMPORT_H

#include "kernels/search/cpu/isa.h"

enum { BLOCK = 1024 }; /* elements that pass through float32 at a time */

static size_t size_of(uint32_t dtype)
{
    return dtype == GPUTOPK_FLOAT64 ? 8 : search_element_size(dtype);
}

static uint32_t load_half(const char *from, size_t j)
{
    uint16_t bits;
    memcpy(&bits, from + j * sizeof bits, sizeof bits);
    return bits;
}

static void widen(const char *restrict from, uint32_t dtype, size_t count, float *restrict to)
{
    if (dtype == GPUTOPK_FLOAT32) {
        memcpy(to, from, count * sizeof *to);
    } else if (dtype == GPUTOPK_FLOAT64) {
        for (size_t j = 0; j < count; j++) {
            double value;
            memcpy(&value, from + j * sizeof value, sizeof value);
            to[j] = (float)value;
        }
    } else if (dtype == GPUTOPK_BFLOAT16) {
        for (size_t j = 0; j < count; j++) {
            to[j] = search_float_of_bits(load_half(from, j) << 16);
        }
    } else {
        for (size_t j = 0; j < count; j++) {
            uint32_t bits = load_half(from, j);
            uint32_t not_finite = (bits & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
            to[j] = search_float_of_bits(search_bits_of_float(search_widen_half(bits)) | not_finite);
        }
    }
}

/* These two take the bits of a size, and give infinity for a NaN. */
static uint32_t round_to_bfloat(uint32_t size)
{
    size = (int32_t)size < 0x7f800000 ? size : 0x7f800000;
    return (size + 0x7fff + (size >> 16 & 1)) >> 16;
}

static uint32_t round_to_half(uint32_t size)
{
    size = (int32_t)size < 0x47800000 ? size : 0x47800000;
    uint32_t normal = (size - (112U << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    /* Floats just above 0.5 lie as far apart as subnormal float16s do. */
    uint32_t subnormal = search_bits_of_float(search_float_of_bits(size) + 0.5F) - search_bits_of_float(0.5F);
    uint32_t is_subnormal = (int32_t)size < 113 << 23 ? UINT32_MAX : 0;
    return (subnormal & is_subnormal) | (normal & ~is_subnormal);
}

static void narrow(const float *restrict from, uint32_t dtype, size_t count, uint16_t *restrict to)
{
    for (size_t j = 0; j < count; j++) {
        uint32_t bits = search_bits_of_float(from[j]);
        uint32_t size = bits & INT32_MAX;
        to[j] = (uint16_t)((dtype == GPUTOPK_FLOAT16 ? round_to_half(size) : round_to_bfloat(size)) |
                           bits >> 31 << 15);
    }
}

static void convert(const char *from, uint32_t from_dtype, size_t count, void *to, uint32_t to_dtype)
{
    if (from_dtype == to_dtype) {
        memcpy(to, from, count * size_of(to_dtype));
    } else if (to_dtype == GPUTOPK_FLOAT32) {
        widen(from, from_dtype, count, to);
    } else {
        for (size_t first = 0; first < count; first += BLOCK) {
            float block[BLOCK];
            size_t length = count - first < BLOCK ? count - first : BLOCK;
            widen(from + first * size_of(from_dtype), from_dtype, length, block);
            narrow(block, to_dtype, length, (uint16_t *)to + first);
        }
    }
}

static bool is_acceptable(const struct search_space *space, const void *row)
{
    /* Adding the exponent's lowest bit to a size carries into the sign only if it is not finite. */
    uint32_t any = 0, carried = 0;
    if (space->dtype == GPUTOPK_FLOAT32) {
        for (size_t j = 0; j < space->dimension; j++) {
            uint32_t size = search_bits_of_float(((const float *)row)[j]) & INT32_MAX;
            any |= size, carried |= size + (1U << 23);
        }
    } else {
        uint32_t lowest = space->dtype == GPUTOPK_FLOAT16 ? 1U << 26 : 1U << 23;
        for (size_t j = 0; j < space->dimension; j++) {
            uint32_t size = (uint32_t)((const uint16_t *)row)[j] << 16 & INT32_MAX;
            any |= size, carried |= size + lowest;
        }
    }
    return carried <= INT32_MAX && (any || space->metric != GPUTOPK_COSINE);
}

static int64_t import(const struct search_space *space, const void *from, uint32_t from_dtype, int64_t count,
                      void *to)
{
    for (int64_t row = 0; row < count; row++) {
        size_t first = (size_t)row * space->dimension;
        void *stored = (char *)to + first * size_of(space->dtype);
        convert((const char *)from + first * size_of(from_dtype), from_dtype, space->dimension, stored,
                space->dtype);
        if (!is_acceptable(space, stored)) {
            return row;
        }
    }
    return -1;
}

#endif
