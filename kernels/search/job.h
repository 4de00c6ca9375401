/* Exact search among stored vectors: what the CPU's and the GPU's kernels take. It is private to the daemon.
 *
 * A score is the one that docs/collections.md defines, and a result is the same bytes wherever it ran. */
#ifndef KERNELS_SEARCH_JOB_H
#define KERNELS_SEARCH_JOB_H

#include <gputopk/kernels.h>

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    SEARCH_MAX_DIMENSION = 16384,
    SEARCH_GRANULE = 64,      /* codes are laid out for this many rows at a time */
    SEARCH_MAX_QUERIES = 256, /* in one job */
    SEARCH_MAX_SCAN_K = 4096, /* a job with a greater k must be exhaustive */
};

#define SEARCH_NEVER UINT64_MAX /* the end of a row that has not been deleted */

struct search_space {
    uint32_t dimension;
    uint32_t metric; /* gputopk_metric */
    uint32_t dtype;  /* of the stored vectors: GPUTOPK_FLOAT32, GPUTOPK_FLOAT16 or GPUTOPK_BFLOAT16 */
};

/* A run of rows. Each array starts at a multiple of 256 bytes, and has room for `capacity` rows.
 *
 * While a job runs, later rows may be appended, and ends lowered to versions after the job's. Neither changes
 * its result, and on the CPU neither is a data race. What lies beyond `rows` may be any bytes. */
struct search_segment {
    const void *vectors;    /* row after row. For a GPU they may lie in pinned host memory */
    const void *codes;      /* see codes.h */
    const int64_t *columns; /* `capacity` ids, then as many values of each attribute */
    const uint64_t *ends;   /* for each row, the first version that lacks it; written atomically */
    int64_t rows;           /* 1 or more */
    int64_t capacity;       /* a multiple of SEARCH_GRANULE, under 2^24 */
};

/* A run of the job's `numbers`, which rise within it. */
struct search_list {
    int64_t first;
    int64_t count;
};

/* Holds for a row whose value in the column is from `min` to `max` and, unless `among` is empty, in it. */
struct search_rule {
    int64_t column; /* 0 for the id */
    int64_t min;
    int64_t max;
    struct search_list among;
};

/* A run of the job's `rules`, all of which must hold. */
struct search_filter {
    int32_t first;
    int32_t count;
};

struct search_query {
    int64_t k;  /* 1 or more */
    int64_t at; /* where its k places begin, in the job's `ids` and `scores` */
    struct search_list excluded;
    float threshold; /* only scores at least as good may win; without one, the worst infinity */
    int32_t filter;  /* one of the job's, or -1 */
    bool prefers_larger_id;
};

#define SEARCH_GAVE_UP (-1)

struct search_outcome {
    int64_t count;  /* of its winners, which lie best first; or SEARCH_GAVE_UP */
    int64_t scored; /* rows that were scored exactly */
};

/* For a GPU, every array lies where it can reach it: in its memory or, if small, in pinned host memory, which
 * is slow to read twice. The host then reads only the counts. Arrays are aligned to their elements alone. */
struct search_job {
    struct search_space space;
    uint64_t version;

    /* The rows. Those that the version has bear distinct ids. */
    const struct search_segment *segments;
    const float *centre; /* that all their codes were made with */
    int64_t segment_count;
    int64_t granules; /* the sum of each segment's rows over SEARCH_GRANULE, rounded up; under 2^25 */

    /* The queries. Their vectors have passed search_import(), unless a GPU scans for them: it gives up on any
     * that would not. */
    const float *vectors;
    const struct search_query *queries;
    const struct search_filter *filters;
    const struct search_rule *rules;
    const int64_t *numbers;
    int64_t query_count;
    int64_t filter_count;
    int64_t rule_count;
    int64_t number_count;
    int64_t greatest_k;
    int64_t total_k;

    /* A GPU may give up on a query whose scan leaves too many rows, or too few. An exhaustive job never does:
     * it scores every eligible row, in bounded memory, and its time grows with each query. */
    bool is_exhaustive;

    /* The result. Places beyond a query's count hold anything. */
    int64_t *ids;
    float *scores;
    struct search_outcome *outcomes;
};

/* On up to `threads` threads, the caller's among them. It never gives up, and fails only for want of the
 * working memory that it allocates. */
size_t search_cpu_working_size(const struct search_job *job, unsigned threads);
gputopk_status search_run_cpu(const struct search_job *job, unsigned threads);

/* As gputopk_gpu_prepare(), gputopk_gpu_scratch_size() and gputopk_select_gpu(). */
gputopk_status search_gpu_prepare(void);
gputopk_status search_gpu_scratch_size(const struct search_job *job, size_t *bytes);
gputopk_status search_enqueue_gpu(const struct search_job *job, void *scratch, size_t scratch_size,
                                  struct CUstream_st *stream);

#ifdef __cplusplus
}
#endif

#endif
