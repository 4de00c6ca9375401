#include "tests/support/rng.h"

uint64_t rng_next(struct rng *rng)
{
    uint64_t mixed = rng->state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

int64_t rng_between(struct rng *rng, int64_t low, int64_t high)
{
    return low + (int64_t)(rng_next(rng) % ((uint64_t)(high - low) + 1));
}

int64_t rng_size(struct rng *rng, int64_t high)
{
    int64_t bits = high ? 64 - __builtin_clzll((uint64_t)high) : 1;
    int64_t top = high >> rng_between(rng, 0, bits - 1);
    return rng_between(rng, top / 2, top);
}

bool rng_one_in(struct rng *rng, int64_t times)
{
    return rng_between(rng, 1, times) == 1;
}

/* A sum of six uniform numbers, which needs no maths library and so is the same everywhere. */
double rng_normal(struct rng *rng)
{
    const uint64_t part = (1 << 21) - 1;
    uint64_t sum = 0;
    for (int i = 0; i < 2; i++) {
        uint64_t bits = rng_next(rng);
        sum += (bits & part) + (bits >> 21 & part) + (bits >> 42 & part);
    }
    return ((double)sum / (double)part - 3) * 1.4142135623730951;
}
