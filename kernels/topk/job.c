#include "kernels/topk/job.h"

#include "kernels/common/error.h"
#include "kernels/common/order.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

/* The size of gputopk_job in the first release, which every later one accepts. */
#define FIRST_JOB_SIZE (offsetof(gputopk_job, nan_row) + sizeof(int64_t *))

/* No array may span more elements than this, so that byte positions cannot overflow. */
#define MAX_SPAN (INT64_MAX / 16)

/* Each of the checks below returns what is wrong, or NULL. */

static bool is_index_dtype(uint32_t dtype)
{
    return dtype == GPUTOPK_DTYPE_NONE || dtype == GPUTOPK_INT32 || dtype == GPUTOPK_INT64;
}

static size_t index_size(uint32_t dtype)
{
    return dtype == GPUTOPK_INT32 ? sizeof(int32_t) : sizeof(int64_t);
}

static bool is_stride(int64_t stride, int64_t least, int64_t rows)
{
    return stride == 0 || (stride >= least && stride <= MAX_SPAN / (rows ? rows : 1));
}

static int64_t mask_words(const gputopk_job *job)
{
    return (job->n + 31) / 32;
}

static const char *check_options(const gputopk_job *job)
{
    if (!gputopk_dtype_size(job->dtype)) {
        return "dtype: must be a gputopk_dtype";
    }
    if (job->tie_break > GPUTOPK_TIE_BREAK_UNSPECIFIED) {
        return "tie_break: must be a gputopk_tie_break";
    }
    if (job->ordering > GPUTOPK_BY_INDEX) {
        return "ordering: must be a gputopk_ordering";
    }
    if (job->nan > GPUTOPK_NAN_LAST) {
        return "nan: must be a gputopk_nan";
    }
    if (!is_index_dtype(job->index_dtype)) {
        return "index_dtype: must be int32 or int64";
    }
    bool narrow_float = job->value_dtype == GPUTOPK_FLOAT16 || job->value_dtype == GPUTOPK_BFLOAT16 ||
                        job->value_dtype == GPUTOPK_FLOAT8_E4M3FN || job->value_dtype == GPUTOPK_FLOAT8_E5M2;
    if (job->value_dtype && (narrow_float || !gputopk_dtype_size(job->value_dtype))) {
        return "value_dtype: must be float32, float64 or an integer type";
    }
    if (job->value_scale != 0 && !job->value_dtype) {
        return "value_scale: needs value_dtype";
    }
    if (job->pad > GPUTOPK_PAD_WORST) {
        return "pad: must be a gputopk_pad";
    }
    if (job->pad == GPUTOPK_PAD_WORST && (job->magnitude || job->value_scale < 0)) {
        return "pad: the worst goes with neither magnitude nor a negative value_scale";
    }
    return NULL;
}

static const char *check_threshold(const gputopk_job *job)
{
    const gputopk_number *threshold = &job->threshold;
    bool negative = false;
    switch (threshold->dtype) {
    case GPUTOPK_DTYPE_NONE:
    case GPUTOPK_UINT64:
        break;
    case GPUTOPK_INT64:
        negative = threshold->as.i64 < 0;
        break;
    case GPUTOPK_FLOAT64:
        if (isnan(threshold->as.f64)) {
            return "threshold: must not be NaN";
        }
        negative = threshold->as.f64 < 0;
        break;
    default:
        return "threshold: its dtype must be float64, int64 or uint64";
    }
    return negative && job->magnitude ? "threshold: must be 0 or more with magnitude" : NULL;
}

static const char *check_sizes(const gputopk_job *job)
{
    if (job->rows < 0 || job->n < 0 || job->k < 0 || job->packed_size < 0 || job->mask_count < 0) {
        return "rows, n, k, packed_size and mask_count: must be 0 or more";
    }
    if (job->rows > MAX_SPAN || job->packed_size > MAX_SPAN || !is_stride(job->n, 0, job->rows)) {
        return "rows, n and packed_size: describe more elements than memory can hold";
    }
    if (job->index_dtype == GPUTOPK_INT32 && job->n > INT32_MAX) {
        return "index_dtype: must be int64 where n is above 2^31 - 1";
    }
    if (!is_stride(job->row_stride, job->n, job->rows)) {
        return "row_stride: must be 0, or n or more";
    }
    if (!is_stride(job->mask_stride, mask_words(job), job->mask_rows.data ? job->mask_count : job->rows)) {
        return "mask_stride: must be 0, or enough words for n bits";
    }
    if (!is_stride(job->ids_stride, job->n, job->rows)) {
        return "ids_stride: must be 0, or n or more";
    }
    if (!is_stride(job->out_stride, job->k < job->n ? job->k : job->n, job->rows)) {
        return "out_stride: must be 0, or min(k, n) or more";
    }
    if (job->offsets.data && (job->row_stride || job->ids_stride || job->mask)) {
        return "offsets: cannot go with row_stride, ids_stride or mask";
    }
    if (job->offsets.data && job->rows && job->n && !job->packed_size && job->data) {
        return "packed_size: must be set with offsets";
    }
    return NULL;
}

static const char *check_pointers(const gputopk_job *job)
{
    const gputopk_column *columns[] = {&job->offsets, &job->starts,    &job->lengths,
                                       &job->ks,      &job->mask_rows, &job->out_offsets};
    for (size_t i = 0; i < sizeof columns / sizeof columns[0]; i++) {
        if (!is_index_dtype(columns[i]->dtype) ||
            !job_is_aligned(columns[i]->data, index_size(columns[i]->dtype))) {
            return "offsets, starts, lengths, ks, mask_rows and out_offsets: must be aligned arrays of int32 "
                   "or int64";
        }
    }
    bool has_elements = job->rows && job->n && (!job->offsets.data || job->packed_size);
    if ((has_elements && !job->data) || !job_is_aligned(job->data, gputopk_dtype_size(job->dtype))) {
        return "data: must be set, and aligned to its dtype";
    }
    if (!job_is_aligned(job->mask, sizeof *job->mask) || !job_is_aligned(job->ids, sizeof *job->ids)) {
        return "mask and ids: must be aligned to their element";
    }
    if (!job_is_aligned(job->indices, index_size(job->index_dtype)) ||
        !job_is_aligned(job->counts, index_size(job->index_dtype)) ||
        !job_is_aligned(job->values, gputopk_dtype_size(job->value_dtype ? job->value_dtype : job->dtype)) ||
        !job_is_aligned(job->winner_ids, sizeof *job->winner_ids) ||
        !job_is_aligned(job->nan_row, sizeof *job->nan_row) ||
        !job_is_aligned(job->logsumexp, sizeof *job->logsumexp)) {
        return "indices, values, winner_ids, counts, nan_row and logsumexp: must be aligned to their element";
    }
    if (job->winner_ids && !job->ids && has_elements) {
        return "winner_ids: needs ids";
    }
    if (job->nan == GPUTOPK_NAN_RAISE && !job->nan_row) {
        return "nan_row: must be set with GPUTOPK_NAN_RAISE";
    }
    return NULL;
}

static const char *check_mask_rows(const gputopk_job *job)
{
    if (!job->mask_rows.data) {
        return job->mask_count && job->rows ? "mask_count: needs mask_rows" : NULL;
    }
    if (job->n && !job->mask != !job->mask_count) {
        return "mask_rows: needs both mask and mask_count";
    }
    return is_stride(mask_words(job), 0, job->mask_count) ? NULL : "mask_count: is more than memory can hold";
}

static const char *check_out_offsets(const gputopk_job *job)
{
    if (job->out_size < 0 || job->out_size > MAX_SPAN) {
        return "out_size: must be 0 or more, and fit in memory";
    }
    if (job->out_size && !job->out_offsets.data) {
        return "out_size: needs out_offsets";
    }
    return job->out_offsets.data && job->out_stride ? "out_offsets: cannot go with out_stride" : NULL;
}

static void fill_defaults(gputopk_job *job)
{
    job->k = job->k < job->n ? job->k : job->n;
    job->row_stride = job->row_stride ? job->row_stride : job->n;
    if (!job->out_stride && !job->out_offsets.data) {
        job->out_stride = job->k;
    }
    if (!job->mask_stride && job->mask_rows.data) {
        job->mask_stride = mask_words(job);
    }
    job->index_dtype = job->index_dtype ? job->index_dtype : GPUTOPK_INT64;
    job->value_scale = job->value_scale != 0 ? job->value_scale : 1;
    if (job->tie_break != GPUTOPK_PREFER_LARGER_INDEX) {
        job->tie_break = GPUTOPK_PREFER_SMALLER_INDEX;
    }
}

gputopk_status job_check_logits(const gputopk_job *job, size_t index, const char *purpose)
{
    if (job->dtype < GPUTOPK_FLOAT16 || job->dtype > GPUTOPK_FLOAT64) {
        return kernels_fail(GPUTOPK_INVALID_ARGUMENT,
                            "job %zu: dtype: must be float16, bfloat16, float32 or float64 for %s", index,
                            purpose);
    }
    if (job->n > GPUTOPK_LOGITS_MAX_N) {
        return kernels_fail(GPUTOPK_TOO_LARGE, "job %zu: n: must be at most 2^24 for %s", index, purpose);
    }
    return GPUTOPK_OK;
}

gputopk_status job_copy(const void *jobs, size_t index, size_t job_size, void *job, size_t size)
{
    const unsigned char *bytes = (const unsigned char *)jobs + index * job_size;
    for (size_t i = size; i < job_size; i++) {
        if (bytes[i]) {
            return kernels_fail(GPUTOPK_UNSUPPORTED, "job %zu: sets a field that is newer than this library",
                                index);
        }
    }
    memset(job, 0, size);
    memcpy(job, bytes, job_size < size ? job_size : size);
    return GPUTOPK_OK;
}

gputopk_status job_accept(gputopk_job *job, size_t index)
{
    static const char *(*const checks[])(const gputopk_job *) = {
        check_options, check_threshold, check_sizes, check_pointers, check_mask_rows, check_out_offsets};
    for (size_t i = 0; i < sizeof checks / sizeof checks[0]; i++) {
        const char *fault = checks[i](job);
        if (fault) {
            return kernels_fail(GPUTOPK_INVALID_ARGUMENT, "job %zu: %s", index, fault);
        }
    }
    fill_defaults(job);
    return job->logsumexp ? job_check_logits(job, index, "logsumexp") : GPUTOPK_OK;
}

gputopk_status job_read(const gputopk_job *jobs, size_t index, size_t job_size, gputopk_job *job)
{
    if (!jobs || job_size < FIRST_JOB_SIZE) {
        return kernels_fail(GPUTOPK_INVALID_ARGUMENT,
                            "jobs: must be set, with sizeof(gputopk_job) as job_size");
    }
    gputopk_status status = job_copy(jobs, index, job_size, job, sizeof *job);
    return status ? status : job_accept(job, index);
}

uint64_t job_pad_bits(const gputopk_job *job)
{
    if (job->pad == GPUTOPK_PAD_ZERO) {
        return 0;
    }
    const struct order order =
        order_of(&(gputopk_job){.dtype = job->value_dtype ? job->value_dtype : job->dtype});
    return order_bits(&order, order.first_number + (job->smallest ? order.number_span : 0));
}
