/* libgputopk: drawing one element from each row of logits. What <gputopk/client.h> says at its top holds here
 * too. With a seed, a row's draw is the same on every backend, in any batch and in every release. */
#ifndef GPUTOPK_SAMPLE_H
#define GPUTOPK_SAMPLE_H

#include <gputopk/client.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Zero the struct, then set what you need. NULL in its place means all defaults: a fresh random draw from the
 * softmax of the whole row. */
typedef struct gputopk_sample_options {
    /* The settings of all rows. Those whose 0 is not their default are numbers that can be absent. */
    gputopk_number temperature; /* 0 takes the best element; absent, it is 1 */
    int64_t k;                  /* keeps the best k; 0 or -1 keeps all */
    gputopk_number top_p;       /* of those, keeps the fewest that hold this share; absent, it is 1 */
    double min_p;               /* of those, keeps the ones that weigh this share of the best or more */
    gputopk_number seed;        /* the random number comes from this and `step` alone */
    uint64_t step;
    gputopk_number uniform; /* or it is this, from 0 up to but not including 1 */

    /* Each of these has an entry for each row, and takes the place of its setting above. */
    const float *temperatures;
    const int64_t *ks;
    const float *top_ps;
    const float *min_ps;
    const uint64_t *seeds;
    const uint64_t *steps;
    const double *uniforms;

    /* As in gputopk_options. */
    int64_t row_stride;
    const uint32_t *mask;
    const int64_t *mask_rows;
    uint32_t mask_per_row;
    uint32_t tie_break;
    uint32_t index_dtype;
    uint32_t logsumexp;
    uint32_t backend;
    uint32_t timeout_ms;
} gputopk_sample_options;

GPUTOPK_API gputopk_status gputopk_sample_sized(gputopk_client *client, const void *logits,
                                                gputopk_dtype dtype, int64_t rows, int64_t n,
                                                const gputopk_sample_options *options, size_t options_size,
                                                gputopk_result **result);
GPUTOPK_API gputopk_status gputopk_submit_sample_sized(gputopk_client *client, const void *logits,
                                                       gputopk_dtype dtype, int64_t rows, int64_t n,
                                                       const gputopk_sample_options *options,
                                                       size_t options_size, uint64_t tag);

/* Draws from each of `rows` rows of n floats. Arrays may lie wherever they may for gputopk_topk().
 *
 * The caller frees the result, whose k is 1. For each row, `indices` has the element drawn, `values` its
 * logit as float32, `logprobs` the log of its share of the weight that was kept, and `counts` how many
 * elements were kept. A row with nothing to draw has -1, -inf, -inf and 0. */
static inline gputopk_status gputopk_sample(gputopk_client *client, const void *logits, gputopk_dtype dtype,
                                            int64_t rows, int64_t n, const gputopk_sample_options *options,
                                            gputopk_result **result)
{
    return gputopk_sample_sized(client, logits, dtype, rows, n, options, sizeof *options, result);
}

/* Sends the same without waiting, as gputopk_submit() does. */
static inline gputopk_status gputopk_submit_sample(gputopk_client *client, const void *logits,
                                                   gputopk_dtype dtype, int64_t rows, int64_t n,
                                                   const gputopk_sample_options *options, uint64_t tag)
{
    return gputopk_submit_sample_sized(client, logits, dtype, rows, n, options, sizeof *options, tag);
}

#ifdef __cplusplus
}
#endif

#endif
