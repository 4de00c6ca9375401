/* libgputopk-kernels: exact top-k and sampling inside the caller's process, on a CUDA stream or on the CPU.
 *
 * The entries take an array of jobs. The CPU's and the GPU's give the same bytes, unless the ordering is
 * GPUTOPK_UNSORTED. Every function may be called from any thread; none prints or exits. This header needs no
 * CUDA header. */
#ifndef GPUTOPK_KERNELS_H
#define GPUTOPK_KERNELS_H

#include <gputopk/types.h>

#ifdef __cplusplus
extern "C" {
#endif

struct CUstream_st; /* what cudaStream_t and CUstream point to */

/* The longest row that the GPU entry takes; a job's rows are fewer than this. Select from a longer row in
 * pieces, and merge them with `ids`. */
#define GPUTOPK_GPU_MAX_N (INT64_C(1) << 31)

/* The greatest `n` of a job that samples, or that asks for `logsumexp`. More is GPUTOPK_TOO_LARGE. */
#define GPUTOPK_LOGITS_MAX_N (INT64_C(1) << 24)

/* An integer for each row. It is absent while `data` is NULL. */
typedef struct gputopk_column {
    const void *data;
    uint32_t dtype; /* GPUTOPK_INT64 (or 0), or GPUTOPK_INT32 */
} gputopk_column;

/* One selection: rows of elements, how to rank them, and where the winners go.
 *
 * Zero the struct, then set what you need: a zero field is absent or has its default. Later releases add
 * fields at the end, which is why every call takes sizeof(gputopk_job).
 *
 * Pointers are aligned to their element. For the GPU entry they are addresses that the device can reach
 * (device memory or mapped pinned memory), and the host never reads through them; so the values in columns
 * are not checked but clamped: to 0..k, to the row and to their arrays. No output may overlap anything else,
 * and columns must not change during a call. If `data`, `mask` or `ids` do, the result is meaningless, but
 * every output element is still written and no access leaves the job's arrays. */
typedef struct gputopk_job {
    /* The rows. */
    const void *data;
    int64_t rows;
    int64_t n;              /* elements in a row; with `offsets`, in the longest row or more */
    int64_t row_stride;     /* elements from one row to the next; 0 means n */
    gputopk_column offsets; /* packed rows: rows + 1 positions in `data`, never falling */
    int64_t packed_size;    /* with `offsets`, the elements in `data` */
    gputopk_column starts;  /* each row's window; indices still count from the row's first element */
    gputopk_column lengths;

    /* Which elements may win. */
    const uint32_t *mask; /* a bit for each element, lowest first, 1 = may win; not with `offsets` */
    int64_t mask_stride;  /* words from one row's mask to the next; 0 shares one mask among all rows */
    const int64_t *ids;   /* labels; an element labelled -1 cannot win. With `offsets`, laid out as `data` */
    int64_t ids_stride;   /* labels from one row's to the next; 0 shares n labels among all rows */
    gputopk_number threshold; /* only elements that rank at least as well may win */

    /* The selection. */
    int64_t k;          /* with `ks`, the greatest of them */
    gputopk_column ks;  /* a k for each row */
    uint32_t dtype;     /* gputopk_dtype of `data` */
    uint32_t smallest;  /* nonzero selects the smallest */
    uint32_t magnitude; /* nonzero ranks by absolute value */
    uint32_t tie_break; /* gputopk_tie_break; the set of winners is repeatable under every one */
    uint32_t ordering;  /* gputopk_ordering */
    uint32_t nan;       /* gputopk_nan */

    /* The result: `rows` rows of min(k, n) entries, a short row padded with index -1, id -1 and `pad`.
     * Any array may be NULL. */
    uint32_t index_dtype; /* of `indices` and `counts`: GPUTOPK_INT64 (or 0), or GPUTOPK_INT32 */
    uint32_t value_dtype; /* if set, values are float64(value) * value_scale, cast with saturation */
    double value_scale;   /* 0 means 1 */
    void *indices;
    void *values;
    int64_t *winner_ids; /* the winners' labels; needs `ids` */
    void *counts;        /* winners in each row */
    int64_t out_stride;  /* entries from one result row to the next; 0 means min(k, n) */
    int64_t *nan_row;    /* required by GPUTOPK_NAN_RAISE: receives the first row that holds a NaN, which
                            makes the rest of this job's result meaningless, or else -1 */

    /* Masks that only some rows use. With `mask_rows`, `mask` holds `mask_count` masks, and a `mask_stride`
     * of 0 means that they lie end to end, (n + 31) / 32 words each. */
    gputopk_column mask_rows; /* which of them each row uses, or -1 for none */
    int64_t mask_count;

    /* A packed result, in place of `out_stride`. Row r has the entries from out_offsets[r] up to
     * out_offsets[r + 1] of `indices`, `values` and `winner_ids`. It returns no more winners than fit there,
     * and pads the rest; entries that belong to no row are left alone.
     *
     * The running sums of min(k, length) leave no padding, unless a mask, a label, a threshold or
     * GPUTOPK_NAN_OMIT excludes elements. Then either close the gaps by `counts`, or run the job for `counts`
     * alone and take their running sums. None of this needs the host to read anything. */
    gputopk_column out_offsets; /* rows + 1 positions, never falling */
    int64_t out_size;           /* with `out_offsets`, the entries in each of those arrays */

    uint32_t pad; /* gputopk_pad, in the dtype of `values`. The worst goes with neither `magnitude` nor a
                     negative `value_scale` */

    /* If set, receives log(sum(exp(x))) for each row, over its window and mask, whatever else the job asks
     * for. `dtype` is float16, bfloat16, float32, or float64, which is rounded to float32 for this. An empty
     * sum gives -inf, and +inf gives +inf. A NaN gives NaN, unless `nan` is GPUTOPK_NAN_OMIT.
     *
     * The bytes depend only on which numbers are summed, not on their order, the batch or the device. They
     * cannot be put together from those of a row's pieces: to select from a row in pieces, get this from one
     * more job over the whole row, with a `k` of 0. */
    float *logsumexp;
} gputopk_job;

/* A setting of a draw: one number that the host knows, or an array that lies where the job's data does.
 * Zeroed, it is absent. A `value` out of range is refused, and an element out of range is clamped. */
typedef struct gputopk_setting {
    gputopk_number value; /* for every row; not with `data` */
    const void *data;     /* an element for each row */
    uint32_t dtype;       /* of `data`: float32 or float64 for a real number, else int32, int64 or uint64 */
    uint32_t shared;      /* nonzero: `data` has one element, which serves every row */
} gputopk_setting;

/* Draws one element from each row of logits:
 *
 *  1. An element can be drawn if its mask allows it and it is neither NaN nor -inf. If any is +inf, only
 *     those can be, and they weigh the same. Otherwise the weight is exp((x - the greatest x) / temperature).
 *  2. The best `k` are kept, ties going by `tie_break`.
 *  3. Of those, in the same order, the first is kept, and each whose predecessors together hold less than
 *     `top_p` of their weight.
 *  4. Of those, each is kept whose weight is at least `min_p`.
 *  5. By rising index, the first is drawn at which the running weight exceeds `uniform` times the total.
 *
 * The arithmetic is fixed (see docs/sampling-arithmetic.md). A row's result depends only on that row and its
 * settings: it is the same bytes on every device, in any batch and in every release. So a job may be cut
 * between any two rows, but never within one.
 *
 * What is said above gputopk_job holds here too, and fields of the same name mean the same. Settings must not
 * change during a call, but may between the replays of a CUDA graph. */
typedef struct gputopk_sample_job {
    /* The rows. */
    const void *data;
    int64_t rows;
    int64_t n;
    int64_t row_stride;
    gputopk_column offsets;
    int64_t packed_size;
    uint32_t dtype;     /* float16, bfloat16, float32, or float64, which is rounded to float32 */
    uint32_t tie_break; /* gputopk_tie_break; all but GPUTOPK_PREFER_LARGER_INDEX prefer the smaller */

    /* Which elements may be drawn. */
    const uint32_t *mask;
    int64_t mask_stride;
    gputopk_column mask_rows;
    int64_t mask_count;

    /* What is kept. Real numbers are rounded to float32, and a NaN in an array counts as 0. */
    gputopk_setting temperature; /* finite, 0 or more; 0 keeps only the best. Absent, it is 1 */
    gputopk_setting k;           /* an integer, -1 or more; -1, 0 and absent mean no limit */
    gputopk_setting top_p;       /* 0 to 1; 0 keeps only the best, and 1 all. Absent, it is 1 */
    gputopk_setting min_p;       /* 0 to 1. Absent, it is 0 */

    /* The random number, from either `seed` or `uniform`. The library has no randomness of its own: rows with
     * the same seed and step get the same number, so give each row its own. An element of a signed dtype
     * counts modulo 2^64. */
    gputopk_setting seed;    /* an integer, 0 to 2^64 - 1: the key of Philox4x32-10 */
    gputopk_setting step;    /* and its counter; needs `seed`. Absent, it is 0 */
    gputopk_setting uniform; /* the number itself, as float64: from 0 up to but not including 1 */

    /* The result: an entry for each row, which is -1, -inf, -inf and 0 where nothing can be drawn. Any array
     * may be NULL. */
    uint32_t index_dtype; /* of `indices` and `counts`: GPUTOPK_INT64 (or 0), or GPUTOPK_INT32 */
    void *indices;        /* the element that was drawn */
    float *values;        /* its logit */
    float *logprobs;      /* the log of its share of the weight that was kept */
    void *counts;         /* how many were kept, those that weigh 0 too */
    float *logsumexp;     /* of the logits as given: a gputopk_job's under GPUTOPK_NAN_OMIT */
} gputopk_sample_job;

/* Runs the jobs on the CPU, on up to `threads` threads; 0 means one for each core, and 1 only the caller's.
 * It allocates its own working memory. */
GPUTOPK_API gputopk_status gputopk_select_cpu(const gputopk_job *jobs, size_t count, size_t job_size,
                                              unsigned threads);

/* Loads the kernels onto the current device. It is optional, but without it CUDA loads each kernel when a
 * call first needs it, which takes time and may synchronise the device. A build without CUDA answers
 * GPUTOPK_UNSUPPORTED to every function with `gpu` in its name. */
GPUTOPK_API gputopk_status gputopk_gpu_prepare(void);

/* The scratch that gputopk_select_gpu() needs for these jobs on the current device; often 0. It depends on
 * sizes, options and which pointers are set, never on the data. */
GPUTOPK_API gputopk_status gputopk_gpu_scratch_size(const gputopk_job *jobs, size_t count, size_t job_size,
                                                    size_t *bytes);

/* Enqueues the jobs on `stream`, which belongs to the current device; like jobs share launches. It can be
 * captured in a CUDA graph, and after gputopk_gpu_prepare() it neither synchronises nor allocates. `jobs` may
 * be freed on return. `scratch` is device memory aligned to 16 bytes, with any contents, and is in use until
 * the work has run. If a job is invalid, nothing is enqueued. After GPUTOPK_DEVICE_ERROR, part of the work
 * may have been. */
GPUTOPK_API gputopk_status gputopk_select_gpu(const gputopk_job *jobs, size_t count, size_t job_size,
                                              void *scratch, size_t scratch_size, struct CUstream_st *stream);

/* The same three entries for sampling, under the same rules, with sizeof(gputopk_sample_job) as `job_size`.
 * The scratch also depends on the settings' `value`s, but never on what their arrays hold. */
GPUTOPK_API gputopk_status gputopk_sample_cpu(const gputopk_sample_job *jobs, size_t count, size_t job_size,
                                              unsigned threads);
GPUTOPK_API gputopk_status gputopk_sample_gpu_scratch_size(const gputopk_sample_job *jobs, size_t count,
                                                           size_t job_size, size_t *bytes);
GPUTOPK_API gputopk_status gputopk_sample_gpu(const gputopk_sample_job *jobs, size_t count, size_t job_size,
                                              void *scratch, size_t scratch_size, struct CUstream_st *stream);

/* Why this thread's last failing call above failed. The text lasts until its next failure. */
GPUTOPK_API const char *gputopk_kernels_error(void);

#ifdef __cplusplus
}
#endif

#endif
