#include "tests/bench/search/measure.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SCRATCH_BYTES = 512 << 20, RUNS = 15, EXHAUSTIVE_QUERIES = 16 };

struct results {
    int64_t ids[SEARCH_MAX_QUERIES * MEASURE_MAX_K];
    float scores[SEARCH_MAX_QUERIES * MEASURE_MAX_K];
    struct search_outcome outcomes[SEARCH_MAX_QUERIES];
};

static struct pinned {
    struct search_query queries[SEARCH_MAX_QUERIES];
    struct search_filter filters[SEARCH_MAX_QUERIES];
    struct search_rule rules[SEARCH_MAX_QUERIES];
    struct results timed, checked;
} * pinned;

static void *scratch;
static cudaStream_t stream;

void measure_start(void)
{
    pinned = allocate_pinned(1, sizeof *pinned);
    check_cuda(cudaMalloc(&scratch, SCRATCH_BYTES));
    check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
}

static double now_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static void run(struct search_job job, struct results *results)
{
    job.ids = results->ids;
    job.scores = results->scores;
    job.outcomes = results->outcomes + (job.queries - pinned->queries);
    if (search_enqueue_gpu(&job, scratch, SCRATCH_BYTES, stream)) {
        errx(1, "%s", gputopk_kernels_error());
    }
    check_cuda(cudaStreamSynchronize(stream));
}

/* Runs some queries from `first` on, and returns the next. */
static int64_t run_exhaustively(struct search_job job, int64_t first, struct results *results)
{
    int64_t left = job.query_count - first;
    job.is_exhaustive = true;
    job.query_count = left < EXHAUSTIVE_QUERIES ? left : EXHAUSTIVE_QUERIES;
    job.queries += first;
    job.vectors += first * job.space.dimension;
    run(job, results);
    return first + job.query_count;
}

static struct measurement search(struct search_job job)
{
    struct measurement measurement = {.microseconds = -now_us()};
    const struct search_outcome *outcomes = pinned->timed.outcomes;
    run(job, &pinned->timed);
    for (int64_t i = 0; i < job.query_count; i++) {
        measurement.given_up += outcomes[i].count == SEARCH_GAVE_UP;
    }
    for (int64_t i = 0; i < job.query_count; i++) {
        if (outcomes[i].count == SEARCH_GAVE_UP) {
            run_exhaustively(job, i, &pinned->timed);
        }
        measurement.scored += outcomes[i].scored;
    }
    measurement.microseconds += now_us();
    measurement.scored /= job.query_count;
    return measurement;
}

static void verify(struct search_job job)
{
    const struct results *timed = &pinned->timed, *checked = &pinned->checked;
    for (int64_t next = 0; next < job.query_count;) {
        next = run_exhaustively(job, next, &pinned->checked);
    }
    for (int64_t i = 0; i < job.query_count; i++) {
        int64_t at = job.queries[i].at, count = checked->outcomes[i].count;
        if (timed->outcomes[i].count != count ||
            memcmp(timed->ids + at, checked->ids + at, (size_t)count * sizeof *job.ids) != 0 ||
            memcmp(timed->scores + at, checked->scores + at, (size_t)count * sizeof *job.scores) != 0) {
            errx(1, "query %ld of %ld has a wrong result", i, job.query_count);
        }
    }
}

static struct search_job make_job(const struct corpus *corpus, struct measure_spec spec)
{
    struct search_job job = corpus->job;
    job.queries = pinned->queries;
    job.filters = pinned->filters;
    job.rules = pinned->rules;
    job.query_count = spec.queries;
    job.filter_count = job.rule_count = spec.filters;
    job.greatest_k = spec.k;
    job.total_k = spec.k * spec.queries;
    for (int32_t i = 0; i < spec.filters; i++) {
        pinned->filters[i] = (struct search_filter){i, 1};
        pinned->rules[i] =
            (struct search_rule){.column = 1, .min = i * spec.passing, .max = (i + 1) * spec.passing - 1};
    }
    for (int64_t i = 0; i < spec.queries; i++) {
        pinned->queries[i] =
            (struct search_query){.k = spec.k,
                                  .at = i * spec.k,
                                  .threshold = job.space.metric == GPUTOPK_L2 ? INFINITY : -INFINITY,
                                  .filter = spec.filters ? (int32_t)(i % spec.filters) : -1};
    }
    return job;
}

static int compare_times(const void *one, const void *other)
{
    const struct measurement *a = one, *b = other;
    return (a->microseconds > b->microseconds) - (a->microseconds < b->microseconds);
}

struct measurement measure(const struct corpus *corpus, struct measure_spec spec)
{
    struct search_job job = make_job(corpus, spec);
    struct measurement runs[RUNS];
    for (int64_t i = 0; i < RUNS; i++) {
        job.vectors =
            corpus->queries + i % (CORPUS_QUERIES / spec.queries) * spec.queries * job.space.dimension;
        runs[i] = search(job);
    }
    verify(job);
    qsort(runs, RUNS, sizeof *runs, compare_times);
    return runs[RUNS / 2];
}
