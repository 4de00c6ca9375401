#include "tests/support/draw_oracle.h"

#include "tests/support/arithmetic.h"
#include "tests/support/oracle.h"

#include <math.h>
#include <stdlib.h>

__extension__ typedef unsigned __int128 product;

struct candidate {
    int64_t index;
    int64_t preference; /* the least goes first among ties */
    float logit;
};

static int best_first(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->logit != b->logit) {
        return a->logit > b->logit ? -1 : 1;
    }
    return a->preference < b->preference ? -1 : 1;
}

/* Steps 1 and 2. Returns how many are left. */
static int64_t list_best(const float *logits, int64_t n, const struct draw_settings *settings,
                         struct candidate *list)
{
    int64_t count = 0;
    for (int64_t i = 0; i < n; i++) {
        if (logits[i] > -INFINITY) {
            list[count++] = (struct candidate){i, settings->prefers_larger_index ? -i : i, logits[i]};
        }
    }
    qsort(list, (size_t)count, sizeof *list, best_first);
    while (count && list[0].logit == INFINITY && list[count - 1].logit != INFINITY) {
        count--;
    }
    int64_t k = settings->temperature == 0 ? 1 : settings->k;
    return k > 0 && k < count ? k : count;
}

/* Compares part / whole with a share from 0 up to 1, cut to 64 binary places. */
static int compare_share(uint64_t part, uint64_t whole, double share)
{
    product left = (product)part << 64;
    product right = (product)(uint64_t)ldexp(share, 64) * whole;
    return (left > right) - (left < right);
}

struct drawn draw_oracle(const float *logits, int64_t n, const struct draw_settings *settings)
{
    struct candidate *list = oracle_allocate(n, sizeof *list);
    uint64_t *weights = oracle_allocate(n, sizeof *weights); /* by index */
    int64_t count = list_best(logits, n, settings, list);
    uint64_t total = 0;
    for (int64_t i = 0; i < count; i++) {
        weights[list[i].index] = arithmetic_weight(list[i].logit, list[0].logit, settings->temperature);
        total += weights[list[i].index];
    }

    struct drawn drawn = {-1, 0, -INFINITY, -INFINITY};
    uint64_t before = 0;
    uint64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t *weight = &weights[list[i].index];
        bool in_nucleus = i == 0 || settings->top_p == 1 || compare_share(before, total, settings->top_p) < 0;
        bool is_kept = in_nucleus && (double)*weight / (double)ARITHMETIC_ONE >= settings->min_p;
        before += *weight;
        *weight = is_kept ? *weight : 0;
        kept += *weight;
        drawn.count += is_kept;
    }

    for (uint64_t running = 0; kept && compare_share(running, kept, settings->uniform) <= 0;) {
        running += weights[++drawn.index];
    }
    if (kept) {
        drawn.value = logits[drawn.index];
        drawn.logprob = (float)arithmetic_log_ratio(weights[drawn.index], kept);
    }
    free(weights);
    free(list);
    return drawn;
}
