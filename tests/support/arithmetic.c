#include "tests/support/arithmetic.h"

#include <float.h>
#include <math.h>

uint64_t arithmetic_weight(float logit, float top, float temperature)
{
    static const float coefficients[] = {0x1.5bba14p-10F, 0x1.3cea88p-7F, 0x1.c6b752p-5F,
                                         0x1.ebf9bcp-3F,  0x1.62e42ap-1F, 1};
    if (logit == top) {
        return ARITHMETIC_ONE;
    }
    int octaves = top > -1 && top < 1 && temperature < 1 ? 32 : -8;
    float slope = (float)fmin(M_LOG2E / ldexp(temperature, octaves), FLT_MAX);
    float exponent = fmaxf((ldexpf(logit, octaves) - ldexpf(top, octaves)) * slope, -64);
    float whole = rintf(exponent);
    float power = 0;
    for (int i = 0; i < 6; i++) {
        power = power * (exponent - whole) + coefficients[i];
    }
    return (uint64_t)llrintf(ldexpf(power, 39 + (int)whole));
}

double arithmetic_log_ratio(uint64_t weight, uint64_t other)
{
    double ratio = (double)weight / (double)other;
    int octaves = 0;
    while (ldexp(ratio, -octaves) < 0.75 || ldexp(ratio, -octaves) >= 1.5) {
        octaves += ratio < 1 ? -1 : 1;
    }
    double near_one = ldexp(ratio, -octaves);
    double root = (near_one - 1) / (near_one + 1);
    double series = 0;
    for (int odd = 11; odd > 0; odd -= 2) {
        series = series * (root * root) + 2.0 / odd;
    }
    return octaves * M_LN2 + series * root;
}

float arithmetic_logsumexp(const float *logits, int64_t count)
{
    float top = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        top = isnan(logits[i]) || logits[i] > top ? logits[i] : top;
    }
    if (!isfinite(top)) {
        return top;
    }
    uint64_t total = 0;
    for (int64_t i = 0; i < count; i++) {
        total += arithmetic_weight(logits[i], top, 1);
    }
    return (float)(top + arithmetic_log_ratio(total, ARITHMETIC_ONE));
}

double arithmetic_uniform(uint64_t seed, uint64_t step)
{
    uint64_t low = step; /* words 0 and 1 of the counter, and then 2 and 3 */
    uint64_t high = 0;
    for (uint32_t round = 0; round < 10; round++) {
        uint64_t of_word_0 = (low & UINT32_MAX) * 0xd2511f53;
        uint64_t of_word_2 = (high & UINT32_MAX) * 0xcd9e8d57;
        uint32_t key_0 = (uint32_t)seed + round * 0x9e3779b9;
        uint32_t key_1 = (uint32_t)(seed >> 32) + round * 0xbb67ae85;
        low = of_word_2 << 32 | ((of_word_2 ^ low) >> 32 ^ key_0);
        high = of_word_0 << 32 | ((of_word_0 ^ high) >> 32 ^ key_1);
    }
    return ldexp((double)(low >> 11), -53);
}
