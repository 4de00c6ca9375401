/* The arithmetic of docs/sampling-arithmetic.md, written from that page and apart from the product. */
#ifndef TESTS_SUPPORT_ARITHMETIC_H
#define TESTS_SUPPORT_ARITHMETIC_H

#include <stdint.h>

#define ARITHMETIC_ONE (UINT64_C(1) << 39)

uint64_t arithmetic_weight(float logit, float top, float temperature);

/* log(weight / other) */
double arithmetic_log_ratio(uint64_t weight, uint64_t other);

/* NaN if a logit is. */
float arithmetic_logsumexp(const float *logits, int64_t count);

/* The random number of a seed and a step, from 0 up to 1. */
double arithmetic_uniform(uint64_t seed, uint64_t step);

#endif
