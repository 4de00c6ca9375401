/* Reading a caller's sampling job: checking it, and finding each row's settings. */
#ifndef KERNELS_SAMPLE_JOB_H
#define KERNELS_SAMPLE_JOB_H

#include "kernels/common/weight.h"
#include "kernels/sample/philox.h"
#include "kernels/topk/job.h"

/* A setting's `value` is a float64 if it is a real number, and is spelt out if it was absent; but `uniform`
 * stays absent. */
struct sample_job {
    /* The rows, their masks, `tie_break`, `index_dtype` and `logsumexp`, as a selection of nothing that
     * job_accept() has filled in. */
    gputopk_job logits;

    gputopk_setting temperature, k, top_p, min_p, seed, step, uniform;
    void *indices;
    float *values;
    float *logprobs;
    void *counts;
};

/* Checks and reads jobs[index], which the caller compiled as `job_size` bytes. */
C_LINKAGE gputopk_status sample_job_read(const gputopk_sample_job *jobs, size_t index, size_t job_size,
                                         struct sample_job *job);

HOST_DEVICE bool setting_is_given(const gputopk_setting *setting)
{
    return setting->data || setting->value.dtype;
}

/* A real number, clamped to 0..high. */
HOST_DEVICE double setting_real_at(const gputopk_setting *setting, int64_t row, double high)
{
    if (!setting->data) {
        return setting->value.as.f64;
    }
    int64_t at = setting->shared ? 0 : row;
    double value = setting->dtype == GPUTOPK_FLOAT32 ? ((const float *)setting->data)[at]
                                                     : ((const double *)setting->data)[at];
    return value > 0 ? (value < high ? value : high) : 0;
}

/* An integer, modulo 2^64. */
HOST_DEVICE uint64_t setting_integer_at(const gputopk_setting *setting, int64_t row)
{
    if (!setting->data) {
        return setting->value.as.u64;
    }
    int64_t at = setting->shared ? 0 : row;
    return setting->dtype == GPUTOPK_INT32 ? (uint64_t)((const int32_t *)setting->data)[at]
                                           : ((const uint64_t *)setting->data)[at];
}

/* What one row keeps. */
struct sample_rules {
    float temperature; /* above 0 */
    float top_p;       /* above 0 */
    uint32_t k;        /* 1 to n; or 0 for no limit */
    uint64_t least_weight;
};

HOST_DEVICE struct sample_rules sample_rules_at(const struct sample_job *job, int64_t row)
{
    float temperature = (float)setting_real_at(&job->temperature, row, FLT_MAX);
    float top_p = (float)setting_real_at(&job->top_p, row, 1);
    float min_p = (float)setting_real_at(&job->min_p, row, 1);
    uint64_t k = setting_integer_at(&job->k, row);
    bool is_greedy = temperature == 0 || top_p == 0;
    struct sample_rules rules = {
        is_greedy ? 1 : temperature,
        is_greedy ? 1 : top_p,
        is_greedy ? 1 : (uint32_t)(k <= (uint64_t)job->logits.n ? k : 0),
        (uint64_t)ceilf(min_p * WEIGHT_ONE),
    };
    return rules;
}

/* A row's random number, times 2^64. */
HOST_DEVICE uint64_t sample_uniform_at(const struct sample_job *job, int64_t row)
{
    if (setting_is_given(&job->uniform)) {
        return (uint64_t)(setting_real_at(&job->uniform, row, 1 - 0x1p-53) * 0x1p64);
    }
    return philox(setting_integer_at(&job->seed, row), setting_integer_at(&job->step, row)) >> 11 << 11;
}

/* The nucleus ends with the element at which the running weight reaches this. `top_p` is below 1. */
HOST_DEVICE uint64_t sample_nucleus_weight(float top_p, uint64_t total)
{
    __extension__ unsigned __int128 share = (unsigned __int128)(uint64_t)(top_p * 0x1p64F) * total;
    uint64_t weight = (uint64_t)(share >> 64) + ((uint64_t)share != 0);
    return weight ? weight : 1;
}

/* The element is drawn at which the running weight reaches this. */
HOST_DEVICE uint64_t sample_drawn_weight(uint64_t uniform, uint64_t total)
{
    __extension__ unsigned __int128 share = (unsigned __int128)uniform * total;
    return (uint64_t)(share >> 64) + 1;
}

/* The least logit that can be drawn, in a row whose greatest is `top`. */
HOST_DEVICE float sample_least_logit(float top)
{
    return top > FLT_MAX ? top : -FLT_MAX;
}

/* One row's result. With a `count` of 0, the rest is not read. */
struct sample_draw {
    uint32_t index;
    float logit;
    uint64_t weight;
    uint64_t total;
    uint32_t count;
};

HOST_DEVICE void sample_write(const struct sample_job *job, int64_t row, struct sample_draw draw)
{
    if (job->indices) {
        job_store_index(&job->logits, job->indices, row, draw.count ? (int64_t)draw.index : -1);
    }
    if (job->values) {
        job->values[row] = draw.count ? draw.logit : -INFINITY;
    }
    if (job->logprobs) {
        job->logprobs[row] = draw.count ? (float)weight_log_ratio(draw.weight, draw.total) : -INFINITY;
    }
    if (job->counts) {
        job_store_index(&job->logits, job->counts, row, draw.count);
    }
}

#endif
