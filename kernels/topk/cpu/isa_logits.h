/* The loops over logits, for each instruction set's file to include. They are plain C over blocks of a fixed
 * size, which the compiler turns into vector code. */
#ifndef KERNELS_TOPK_CPU_ISA_LOGITS_H
#define KERNELS_TOPK_CPU_ISA_LOGITS_H

#include "kernels/topk/cpu/element.h"
#include "kernels/topk/cpu/isa.h"

SPECIALIZED float widen_half(uint32_t bits)
{
    uint32_t size = (bits & 0x7fff) << 13;
    uint32_t scaled = bits_of_float(float_of_bits(size) * 0x1p112F);
    return float_of_bits((bits & 0x8000) << 16 | scaled | (size >= 0x7c00 << 13 ? 0x7f800000 : 0));
}

SPECIALIZED float widen_at(const void *data, int64_t index, uint32_t dtype)
{
    switch (dtype) {
    case GPUTOPK_FLOAT16:
        return widen_half(((const uint16_t *)data)[index]);
    case GPUTOPK_BFLOAT16:
        return float_of_bits((uint32_t)((const uint16_t *)data)[index] << 16);
    case GPUTOPK_FLOAT32:
        return ((const float *)data)[index];
    default:
        return (float)((const double *)data)[index];
    }
}

SPECIALIZED void widen_dtype(const void *restrict data, const uint64_t *allowed, int64_t blocks,
                             float *restrict logits, struct isa_peak *peak, uint32_t dtype)
{
    enum { LANES = 32 };
    uint32_t lane_bits[LANES];
    float tops[LANES];
    uint32_t nans[LANES] = {0};
    for (int lane = 0; lane < LANES; lane++) {
        lane_bits[lane] = UINT32_C(1) << lane;
        tops[lane] = -INFINITY;
    }
    for (int64_t first = 0; first < blocks * ISA_BLOCK; first += LANES) {
        uint32_t word = (uint32_t)(allowed[first / ISA_BLOCK] >> first % ISA_BLOCK);
        for (int lane = 0; lane < LANES; lane++) {
            float logit = widen_at(data, first + lane, dtype);
            uint32_t is_allowed = word & lane_bits[lane] ? UINT32_MAX : 0;
            uint32_t is_nan = isnan(logit) ? UINT32_MAX : 0;
            uint32_t counts = is_allowed & ~is_nan;
            logit = float_of_bits((bits_of_float(logit) & counts) | (bits_of_float(-INFINITY) & ~counts));
            logits[first + lane] = logit;
            nans[lane] |= is_allowed & is_nan;
            tops[lane] = logit > tops[lane] ? logit : tops[lane];
        }
    }
    for (int lane = 0; lane < LANES; lane++) {
        peak->top = tops[lane] > peak->top ? tops[lane] : peak->top;
        peak->has_nan |= nans[lane] != 0;
    }
}

static void widen(const void *data, uint32_t dtype, const uint64_t *allowed, int64_t blocks, float *logits,
                  struct isa_peak *peak)
{
    switch (dtype) {
    case GPUTOPK_FLOAT16:
        widen_dtype(data, allowed, blocks, logits, peak, GPUTOPK_FLOAT16);
        break;
    case GPUTOPK_BFLOAT16:
        widen_dtype(data, allowed, blocks, logits, peak, GPUTOPK_BFLOAT16);
        break;
    case GPUTOPK_FLOAT32:
        widen_dtype(data, allowed, blocks, logits, peak, GPUTOPK_FLOAT32);
        break;
    default:
        widen_dtype(data, allowed, blocks, logits, peak, GPUTOPK_FLOAT64);
    }
}

static uint64_t weigh(struct weigher weigher, const float *restrict logits, int64_t blocks,
                      uint64_t *restrict weights)
{
    uint64_t total = 0;
    for (; blocks; blocks--, logits += ISA_BLOCK, weights += ISA_BLOCK) {
        float exponents[ISA_BLOCK]; /* in one loop, the compiler would branch on their limits */
        for (int i = 0; i < ISA_BLOCK; i++) {
            exponents[i] = weight_exponent(&weigher, logits[i]);
        }
        for (int i = 0; i < ISA_BLOCK; i++) {
            weights[i] = weight_of_exponent(exponents[i]);
            total += weights[i];
        }
    }
    return total;
}

static struct isa_tally tally(const float *logits, const uint64_t *weights, int64_t blocks, float least)
{
    uint64_t weight = 0;
    uint32_t count = 0;
    for (int64_t i = 0; i < blocks * ISA_BLOCK; i++) {
        int32_t reaches = -(logits[i] >= least);
        weight += weights ? weights[i] & (uint64_t)(int64_t)reaches : 0;
        count -= (uint32_t)reaches;
    }
    return (struct isa_tally){weight, count};
}

#endif
