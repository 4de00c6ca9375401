/* The draw that the contract prescribes, step by step after a plain sort. */
#ifndef TESTS_SUPPORT_DRAW_ORACLE_H
#define TESTS_SUPPORT_DRAW_ORACLE_H

#include <stdbool.h>
#include <stdint.h>

/* One row's, all in range. */
struct draw_settings {
    double uniform;
    int64_t k; /* 0 or less for no limit */
    float temperature, top_p, min_p;
    bool prefers_larger_index;
};

struct drawn {
    int64_t index;
    int64_t count;
    float value;
    float logprob;
};

/* What a mask rules out is -inf in `logits`. It aborts if memory runs out. */
struct drawn draw_oracle(const float *logits, int64_t n, const struct draw_settings *settings);

#endif
