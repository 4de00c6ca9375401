/* A seeded generator (SplitMix64) that gives the same numbers on every machine. */
#ifndef TESTS_SUPPORT_RNG_H
#define TESTS_SUPPORT_RNG_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rng {
    uint64_t state; /* any seed */
};

uint64_t rng_next(struct rng *rng);

/* Uniform over low..high, both included. */
int64_t rng_between(struct rng *rng, int64_t low, int64_t high);

/* From 0..high, with each order of magnitude about as likely as any other. */
int64_t rng_size(struct rng *rng, int64_t high);

/* True once in `times`. */
bool rng_one_in(struct rng *rng, int64_t times);

/* Close to the standard normal distribution. */
double rng_normal(struct rng *rng);

#ifdef __cplusplus
}
#endif

#endif
