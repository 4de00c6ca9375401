/* What <gputopk/kernels.h> promises of the GPU entry, beyond the right answer. */
#include "tests/kernels/cuda/mirror.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

TestSuite(entry, .init = require_gpu);

Test(entry, can_be_captured_in_a_graph_and_replayed)
{
    enum { JOBS = 24 };
    static struct test_case tests[JOBS];
    struct mirror mirrors[JOBS];
    gputopk_job jobs[JOBS];
    for (uint64_t i = 0; i < JOBS; i++) {
        const int64_t lengths[] = {100, 5000, 90000};
        struct case_spec spec = {CASE_ANY, 2, lengths[i % 3], i % 2 ? 40 : 20000, CASE_ANY, 1};
        case_make_with_extras(&tests[i], i, &spec);
        mirror_open(&mirrors[i], &tests[i]);
        jobs[i] = mirrors[i].job;
    }
    size_t size = 0;
    void *scratch = NULL;
    cr_assert(gputopk_gpu_scratch_size(jobs, JOBS, sizeof *jobs, &size) == GPUTOPK_OK);
    ASSERT_CUDA(cudaMalloc(&scratch, size));

    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    ASSERT_CUDA(cudaStreamCreate(&stream));
    ASSERT_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    cr_assert(gputopk_select_gpu(jobs, JOBS, sizeof *jobs, scratch, size, stream) == GPUTOPK_OK, "%s",
              gputopk_kernels_error());
    memset(jobs, 0, sizeof jobs);
    ASSERT_CUDA(cudaStreamEndCapture(stream, &graph));
    ASSERT_CUDA(cudaGraphInstantiate(&runnable, graph, 0));

    for (int replay = 0; replay < 2; replay++) {
        for (size_t i = 0; i < JOBS; i++) {
            mirror_clear(&mirrors[i], &tests[i]);
        }
        ASSERT_CUDA(cudaGraphLaunch(runnable, stream));
        ASSERT_CUDA(cudaStreamSynchronize(stream));
        for (size_t i = 0; i < JOBS; i++) {
            mirror_fetch(&mirrors[i], &tests[i]);
            const char *fault = case_check(&tests[i]);
            cr_assert_null(fault, "%s", fault);
        }
    }
    for (size_t i = 0; i < JOBS; i++) {
        mirror_close(&mirrors[i], &tests[i]);
        case_free(&tests[i]);
    }
}

Test(entry, refuses_before_it_enqueues)
{
    struct test_case test;
    struct mirror mirror;
    case_make(&test, 1, &(struct case_spec){GPUTOPK_FLOAT32, 1, 200000, 50000, PATTERN_NORMAL, 0});
    mirror_open(&mirror, &test);
    gputopk_job jobs[2] = {mirror.job, mirror.job};

    cr_assert(gputopk_select_gpu(jobs, 1, sizeof *jobs, NULL, 0, NULL) == GPUTOPK_INVALID_ARGUMENT);
    cr_assert(strstr(gputopk_kernels_error(), "scratch"));
    jobs[0].n = 1000;
    jobs[1].k = -1;
    cr_assert(gputopk_select_gpu(jobs, 2, sizeof *jobs, NULL, 0, NULL) == GPUTOPK_INVALID_ARGUMENT);
    cr_assert(strstr(gputopk_kernels_error(), "job 1"));
    jobs[1] = (gputopk_job){
        .data = jobs[0].data, .dtype = GPUTOPK_UINT8, .rows = 1, .n = GPUTOPK_GPU_MAX_N + 1, .k = 1};
    cr_assert(gputopk_select_gpu(jobs, 2, sizeof *jobs, NULL, 0, NULL) == GPUTOPK_TOO_LARGE);

    mirror_fetch(&mirror, &test);
    cr_assert(*(unsigned char *)test.job.indices == CASE_GUARD &&
              ((unsigned char *)test.job.indices)[3] == CASE_GUARD);
    mirror_close(&mirror, &test);
    case_free(&test);
}

Test(entry, goes_on_in_a_new_context)
{
    for (int context = 0; context < 2; context++) {
        /* More shared memory, and a larger cluster, than a kernel may have without asking. */
        check_new_case(1, (struct case_spec){GPUTOPK_FLOAT32, 1, 50000, 6000, PATTERN_NORMAL, 0},
                       (struct plan_wishes){.regime = REGIME_ROWS});
        check_new_case(1, (struct case_spec){GPUTOPK_FLOAT32, 1, 100000, 10, PATTERN_NORMAL, 0},
                       (struct plan_wishes){0});
        ASSERT_CUDA(cudaDeviceReset());
    }
}

/* The winners lie at both ends of the longest row there may be, and tie with each other. */
Test(entry, takes_a_row_of_the_greatest_length)
{
    const int64_t n = GPUTOPK_GPU_MAX_N;
    const int64_t ks[] = {6, 30000};
    unsigned char *data = NULL;
    int64_t *indices = NULL;
    ASSERT_CUDA(cudaMalloc((void **)&data, (size_t)n + 1));
    ASSERT_CUDA(cudaMallocHost((void **)&indices, (size_t)ks[1] * sizeof *indices));
    ASSERT_CUDA(cudaMemset(data + 1, 1, (size_t)n));
    ASSERT_CUDA(cudaMemset(data + 1, 9, 2));
    ASSERT_CUDA(cudaMemset(data + n - 1, 9, 2));
    for (size_t i = 0; i < 2; i++) {
        gputopk_job job = {
            .data = data + 1, .dtype = GPUTOPK_UINT8, .rows = 1, .n = n, .k = ks[i], .indices = indices};
        job.tie_break = GPUTOPK_PREFER_LARGER_INDEX;
        job.ordering = GPUTOPK_RANKED;
        run_jobs(&job, 1, (struct plan_wishes){0}, NULL);
        cr_assert(indices[0] == n - 1 && indices[1] == n - 2 && indices[2] == 1 && indices[3] == 0);
        for (int64_t place = 4; place < ks[i]; place++) {
            cr_assert(indices[place] == n + 1 - place, "k %lld, place %lld", (long long)ks[i],
                      (long long)place);
        }
    }
}

/* The input lies in host memory, where a thread keeps laying runs of equal elements over it. */
struct scribbler {
    volatile uint32_t *words;
    int64_t count;
    atomic_bool stop;
};

static void *scribble(void *argument)
{
    struct scribbler *scribbler = argument;
    struct rng rng = {1};
    while (!scribbler->stop) {
        uint32_t word = (uint32_t)rng_next(&rng);
        int64_t size = rng_one_in(&rng, 8) ? 4096 : 256;
        volatile uint32_t *run = scribbler->words + rng_between(&rng, 0, scribbler->count - size);
        for (int64_t i = 0; i < size; i++) {
            run[i] = word;
        }
    }
    return NULL;
}

/* The answer may be nonsense, but all of it is written and it stays within the row. */
Test(entry, survives_input_that_changes)
{
    enum { N = 40001, ROWS = 4, MOST = 12000 };
    void *data = NULL;
    int64_t *indices = NULL;
    int64_t *ids = NULL;
    void *values = NULL;
    ASSERT_CUDA(cudaMallocHost(&data, ROWS * N * sizeof(float)));
    ASSERT_CUDA(cudaMallocHost((void **)&indices, ROWS * MOST * sizeof *indices));
    ASSERT_CUDA(cudaMalloc((void **)&ids, N * sizeof *ids));
    ASSERT_CUDA(cudaMemset(ids, 1, N * sizeof *ids));
    ASSERT_CUDA(cudaMalloc(&values, ROWS * MOST * sizeof(float)));
    struct scribbler scribbler = {data, ROWS * N, false};
    pthread_t thread;
    cr_assert(pthread_create(&thread, NULL, scribble, &scribbler) == 0);

    for (int round = 0; round < 900; round++) {
        const int64_t ks[] = {100, 900, MOST};
        const enum regime regimes[] = {REGIME_ROWS, REGIME_SLICES, REGIME_COLUMNS, REGIME_ANY};
        gputopk_job job = {.data = data,
                           .dtype = GPUTOPK_FLOAT32,
                           .rows = ROWS,
                           .n = N,
                           .k = ks[round % 3],
                           .indices = indices,
                           .values = values};
        job.ids = round % 5 ? NULL : ids;
        if (round % 7 == 0) { /* short rows */
            job.n = 1000;
            job.k = 20;
        }
        memset(indices, CASE_GUARD, ROWS * MOST * sizeof *indices);
        run_jobs(&job, 1, (struct plan_wishes){.regime = regimes[round % 4]}, NULL);
        int64_t strays = 0;
        for (int64_t i = 0; i < ROWS * job.k; i++) {
            strays += indices[i] < -1 || indices[i] >= N;
        }
        cr_assert(strays == 0, "round %d", round);
    }
    scribbler.stop = true;
    pthread_join(thread, NULL);
}
