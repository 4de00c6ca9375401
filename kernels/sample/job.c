#include "kernels/sample/job.h"

#include "kernels/common/error.h"

/* The size of gputopk_sample_job in its first release, which every later one accepts. */
#define FIRST_JOB_SIZE (offsetof(gputopk_sample_job, logsumexp) + sizeof(float *))

/* Each of the functions below that returns text returns what is wrong, or NULL. */

static const char *check_array(const gputopk_setting *setting, bool is_real)
{
    uint32_t dtype = setting->dtype;
    if (setting->value.dtype) {
        return "takes either value or data";
    }
    if (is_real && dtype != GPUTOPK_FLOAT32 && dtype != GPUTOPK_FLOAT64) {
        return "its data must be float32 or float64";
    }
    if (!is_real && dtype != GPUTOPK_INT32 && dtype != GPUTOPK_INT64 && dtype != GPUTOPK_UINT64) {
        return "its data must be int32, int64 or uint64";
    }
    return job_is_aligned(setting->data, gputopk_dtype_size(dtype)) ? NULL : "must be aligned to its dtype";
}

/* Makes the value a float64, which is NaN if it has no valid dtype. */
static double spell_out_real(gputopk_number *value, double absent)
{
    double real = NAN;
    if (value->dtype == GPUTOPK_DTYPE_NONE) {
        real = absent;
    } else if (value->dtype == GPUTOPK_FLOAT64) {
        real = value->as.f64;
    } else if (value->dtype == GPUTOPK_INT64) {
        real = (double)value->as.i64;
    } else if (value->dtype == GPUTOPK_UINT64) {
        real = (double)value->as.u64;
    }
    *value = (gputopk_number){GPUTOPK_FLOAT64, {.f64 = real}};
    return real;
}

static const char *read_float32(gputopk_setting *setting, double absent, float high, const char *range)
{
    if (setting->data) {
        return check_array(setting, true);
    }
    float value = (float)spell_out_real(&setting->value, absent);
    return value >= 0 && value <= high ? NULL : range;
}

static const char *read_integer(gputopk_setting *setting, int64_t least, const char *range)
{
    if (setting->data) {
        return check_array(setting, false);
    }
    gputopk_number *value = &setting->value;
    if (!value->dtype) {
        *value = (gputopk_number){GPUTOPK_UINT64, {.u64 = 0}};
    }
    return value->dtype == GPUTOPK_UINT64 || (value->dtype == GPUTOPK_INT64 && value->as.i64 >= least)
               ? NULL
               : range;
}

static const char *read_uniform(struct sample_job *job)
{
    gputopk_setting *uniform = &job->uniform;
    if (!setting_is_given(uniform)) {
        return setting_is_given(&job->seed) || !job->logits.rows ? NULL : "must be set, or else seed";
    }
    if (setting_is_given(&job->seed) || setting_is_given(&job->step)) {
        return "cannot go with seed or step";
    }
    if (uniform->data) {
        return check_array(uniform, true);
    }
    double value = spell_out_real(&uniform->value, 0);
    return value >= 0 && value < 1 ? NULL : "must be from 0 up to but not including 1";
}

static gputopk_status read_settings(struct sample_job *job, size_t index)
{
    const char *const uniform_fault = read_uniform(job); /* first, while absent settings still show */
    const char *const faults[][2] = {
        {"temperature", read_float32(&job->temperature, 1, FLT_MAX, "must be finite, and 0 or more")},
        {"k", read_integer(&job->k, -1, "must be an integer, -1 or more")},
        {"top_p", read_float32(&job->top_p, 1, 1, "must be from 0 to 1")},
        {"min_p", read_float32(&job->min_p, 0, 1, "must be from 0 to 1")},
        {"seed", read_integer(&job->seed, 0, "must be an integer, 0 or more")},
        {"step", read_integer(&job->step, 0, "must be an integer, 0 or more")},
        {"uniform", uniform_fault},
    };
    for (size_t i = 0; i < sizeof faults / sizeof faults[0]; i++) {
        if (faults[i][1]) {
            return kernels_fail(GPUTOPK_INVALID_ARGUMENT, "job %zu: %s: %s", index, faults[i][0],
                                faults[i][1]);
        }
    }
    return GPUTOPK_OK;
}

static gputopk_status check_outputs(const struct sample_job *job, size_t index)
{
    size_t index_size = job->logits.index_dtype == GPUTOPK_INT32 ? sizeof(int32_t) : sizeof(int64_t);
    if (job_is_aligned(job->indices, index_size) && job_is_aligned(job->counts, index_size) &&
        job_is_aligned(job->values, sizeof(float)) && job_is_aligned(job->logprobs, sizeof(float))) {
        return GPUTOPK_OK;
    }
    return kernels_fail(GPUTOPK_INVALID_ARGUMENT,
                        "job %zu: indices, values, logprobs and counts: must be aligned to their element",
                        index);
}

gputopk_status sample_job_read(const gputopk_sample_job *jobs, size_t index, size_t job_size,
                               struct sample_job *job)
{
    if (!jobs || job_size < FIRST_JOB_SIZE) {
        return kernels_fail(GPUTOPK_INVALID_ARGUMENT,
                            "jobs: must be set, with sizeof(gputopk_sample_job) as job_size");
    }
    gputopk_sample_job given;
    gputopk_status status = job_copy(jobs, index, job_size, &given, sizeof given);
    if (status) {
        return status;
    }
    *job = (struct sample_job){
        .temperature = given.temperature,
        .k = given.k,
        .top_p = given.top_p,
        .min_p = given.min_p,
        .seed = given.seed,
        .step = given.step,
        .uniform = given.uniform,
        .indices = given.indices,
        .values = given.values,
        .logprobs = given.logprobs,
        .counts = given.counts,
    };

    /* Field by field, so that the padding stays zero and the selection may take its plain kernels. */
    gputopk_job *logits = &job->logits;
    memset(logits, 0, sizeof *logits);
    logits->data = given.data;
    logits->rows = given.rows;
    logits->n = given.n;
    logits->row_stride = given.row_stride;
    logits->offsets = given.offsets;
    logits->packed_size = given.packed_size;
    logits->dtype = given.dtype;
    logits->tie_break = given.tie_break;
    logits->nan = GPUTOPK_NAN_OMIT;
    logits->mask = given.mask;
    logits->mask_stride = given.mask_stride;
    logits->mask_rows = given.mask_rows;
    logits->mask_count = given.mask_count;
    logits->index_dtype = given.index_dtype;
    logits->logsumexp = given.logsumexp;

    status = job_check_logits(logits, index, "sampling");
    status = status ? status : job_accept(logits, index);
    status = status ? status : check_outputs(job, index);
    return status ? status : read_settings(job, index);
}
