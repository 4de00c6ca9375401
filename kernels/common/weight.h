/* The weight of a logit, shared by host and device: exp((x - top) / temperature) in fixed point, so that a
 * sum does not depend on its order.
 *
 * Every result here is part of the product's promise (docs/sampling-arithmetic.md) and must never change.
 * Each operation is rounded by itself, to the nearest, so compile it with -ffp-contract=off or -fmad=false.
 */
#ifndef KERNELS_COMMON_WEIGHT_H
#define KERNELS_COMMON_WEIGHT_H

#include "kernels/common/portable.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define WEIGHT_BITS 39 /* so that 2^24 weights fit in 64 bits */
#define WEIGHT_ONE (UINT64_C(1) << WEIGHT_BITS)

HOST_DEVICE uint32_t bits_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

HOST_DEVICE float float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Keys order logits other than NaN as their values do, and the two zeros have the same. */
HOST_DEVICE uint32_t logit_key(float logit)
{
    uint32_t bits = bits_of_float(logit + 0.0F);
    return bits ^ (bits >> 31 ? UINT32_MAX : UINT32_C(1) << 31);
}

HOST_DEVICE float logit_of_key(uint32_t key)
{
    return float_of_bits(key ^ (key >> 31 ? UINT32_C(1) << 31 : UINT32_MAX));
}

/* What a row's logits share. */
struct weigher {
    float stretch; /* a power of two that keeps both the differences and the slope within float32's range */
    float stretched_top;
    float slope;
};

/* `top` is the greatest logit, and above -inf. `temperature` is above 0. */
HOST_DEVICE struct weigher weigher_of(float top, float temperature)
{
    float stretch = fabsf(top) < 1 && temperature < 1 ? 0x1p32F : 0x1p-8F;
    double slope = 0x1.71547652b82fep0 / ((double)temperature * stretch); /* log2(e) */
    struct weigher weigher = {stretch, top * stretch, slope < FLT_MAX ? (float)slope : FLT_MAX};
    return weigher;
}

/* log2 of the weight, from -64 to 0. It never falls as the logit rises. Where the top is +inf, the difference
 * from another +inf is NaN, which counts as 0. */
HOST_DEVICE float weight_exponent(const struct weigher *weigher, float logit)
{
    float exponent = (logit * weigher->stretch - weigher->stretched_top) * weigher->slope;
    exponent = exponent < 0 ? exponent : 0;
    return exponent > -64 ? exponent : -64;
}

#define WEIGHT_ROUNDER 0x1.8p23F /* a sum with this is a whole number, which lies in the lowest bits */

/* WEIGHT_ONE * 2^(whole + fraction), where `rounded` is WEIGHT_ROUNDER + whole. The factor is exact, so it
 * can go into the coefficients. */
HOST_DEVICE float weight_power(float rounded, float fraction)
{
    const float one = WEIGHT_ONE;
    float power = 0x1.5bba14p-10F * one;
    power = power * fraction + 0x1.3cea88p-7F * one;
    power = power * fraction + 0x1.c6b752p-5F * one;
    power = power * fraction + 0x1.ebf9bcp-3F * one;
    power = power * fraction + 0x1.62e42ap-1F * one;
    power = power * fraction + one;
    return float_of_bits(bits_of_float(power) + (bits_of_float(rounded) << 23));
}

HOST_DEVICE uint64_t weight_of_exponent(float exponent)
{
    float rounded = exponent + WEIGHT_ROUNDER;
    float power = weight_power(rounded, exponent - (rounded - WEIGHT_ROUNDER));
    double whole = power + 0x1p52; /* rounds it, in a form that has vector instructions */
    uint64_t bits;
    memcpy(&bits, &whole, sizeof bits);
    return bits & (2 * WEIGHT_ONE - 1);
}

HOST_DEVICE uint64_t weight_of(const struct weigher *weigher, float logit)
{
#ifdef __CUDA_ARCH__
    /* The same weight in fewer instructions. `depth` is the exponent over -64, which a GPU clamps for free.
     * Each fused product is by a power of two, and so is inexact only where it is too small to change the
     * weight or too large to leave one. */
    float depth = __saturatef(fmaf(logit, -weigher->stretch, weigher->stretched_top) * (weigher->slope / 64));
    float rounded = fmaf(depth, -64, WEIGHT_ROUNDER);
    return __float2ull_rn(weight_power(rounded, fmaf(depth, -64, WEIGHT_ROUNDER - rounded)));
#else
    return weight_of_exponent(weight_exponent(weigher, logit));
#endif
}

/* log(weight / other), for two that are not 0. */
HOST_DEVICE double weight_log_ratio(uint64_t weight, uint64_t other)
{
    int octaves;
    double fraction = frexp((double)weight / (double)other, &octaves);
    if (fraction < 0.75) {
        fraction *= 2;
        octaves--;
    }
    double root = (fraction - 1) / (fraction + 1);
    double square = root * root;
    double series = 2.0 / 11;
    series = series * square + 2.0 / 9;
    series = series * square + 2.0 / 7;
    series = series * square + 2.0 / 5;
    series = series * square + 2.0 / 3;
    series = series * square + 2;
    return octaves * 0x1.62e42fefa39efp-1 + series * root; /* log(2) */
}

/* From the greatest logit and, if that is finite, the total weight at temperature 1. */
HOST_DEVICE float weight_logsumexp(float top, uint64_t total)
{
    return isfinite(top) ? (float)(top + weight_log_ratio(total, WEIGHT_ONE)) : top;
}

#endif
