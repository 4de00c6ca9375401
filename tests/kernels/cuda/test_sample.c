/* Every way to sample and to sum logits on the GPU gives the oracle's bytes, as the CPU does. */
#include "kernels/sample/cuda/sample.h"
#include "tests/kernels/cuda/mirror.h"
#include "tests/kernels/cuda/weights.h"
#include "tests/support/draw_case.h"

#include <float.h>
#include <math.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { MOST_JOBS = 20 };

TestSuite(sample, .init = require_gpu);

/* A `held_quads` that is set makes the longer rows too long to hold, and a `shortlist` overflows. */
static const struct sample_call paths[] = {
    {.lists_nothing = false},
    {.lists_nothing = true},
    {.lists_nothing = true,
     .wishes.logits = {.blocks = 1, .threads = 32, .held_quads = 11, .shortlist = 200}},
    {.lists_nothing = true, .wishes.logits = {.blocks = 16, .threads = 96, .takes_top = true}},
    {.lists_nothing = false,
     .wishes.logits = {.blocks = 2, .threads = 512, .held_quads = 1, .shortlist = 4, .takes_top = true}},
};

struct mirrored {
    struct mirror rows[MOST_JOBS];
    void *bytes[MOST_JOBS];
    gputopk_sample_job jobs[MOST_JOBS];
    void *scratch;
    size_t scratch_size;
    struct sample_call call;
};

static void open_all(struct mirrored *all, struct draw_case *tests, size_t count, struct sample_call path)
{
    for (size_t i = 0; i < count; i++) {
        mirror_open(&all->rows[i], &tests[i].rows);
        ASSERT_CUDA(cudaMalloc(&all->bytes[i], tests[i].size));
        all->jobs[i] = draw_case_job(&tests[i], &all->rows[i].job, all->bytes[i]);
        ASSERT_CUDA(cudaMemcpy(all->bytes[i], tests[i].bytes, tests[i].size, cudaMemcpyHostToDevice));
    }
    all->call = path;
    all->call.jobs = all->jobs;
    all->call.count = count;
    all->call.job_size = sizeof *all->jobs;
    cr_assert(gpu_sample_scratch_size(&all->call, &all->scratch_size) == GPUTOPK_OK, "%s",
              gputopk_kernels_error());
    ASSERT_CUDA(cudaMalloc(&all->scratch, all->scratch_size));
    ASSERT_CUDA(cudaMemset(all->scratch, 0x5b, all->scratch_size));
}

static void check_and_close_all(struct mirrored *all, struct draw_case *tests)
{
    const struct logit_plan *wishes = &all->call.wishes.logits;
    ASSERT_CUDA(cudaDeviceSynchronize());
    for (size_t i = 0; i < all->call.count; i++) {
        ASSERT_CUDA(cudaMemcpy(tests[i].bytes, all->bytes[i], tests[i].size, cudaMemcpyDeviceToHost));
        const char *fault = draw_case_check(&tests[i]);
        cr_assert_null(fault, "lists %d, %u blocks of %u: %s", !all->call.lists_nothing, wishes->blocks,
                       wishes->threads, fault);
        ASSERT_CUDA(cudaFree(all->bytes[i]));
        mirror_close(&all->rows[i], &tests[i].rows);
    }
    ASSERT_CUDA(cudaFree(all->scratch));
}

static void check(struct draw_case *tests, size_t count, struct sample_call path)
{
    static struct mirrored all;
    open_all(&all, tests, count, path);
    cr_assert(gpu_sample(&all.call, all.scratch, all.scratch_size, NULL) == GPUTOPK_OK, "%s",
              gputopk_kernels_error());
    check_and_close_all(&all, tests);
}

static void check_on_every_path(uint64_t seed, struct case_spec spec)
{
    struct draw_case test;
    draw_case_make(&test, seed, spec);
    for (size_t i = 0; i < COUNT(paths); i++) {
        check(&test, 1, paths[i]);
    }
    draw_case_free(&test);
}

/* Small enough for compute-sanitizer's racecheck. */
Test(sample, each_kernel)
{
    for (uint64_t seed = 0; seed < 16; seed++) {
        int dtype = GPUTOPK_FLOAT16 + (int)seed % 4;
        check_on_every_path(seed,
                            (struct case_spec){dtype, 2, 4999, seed < 4 ? 70 : CASE_ANY, CASE_ANY, CASE_ANY});
    }
}

Test(sample, every_logit_has_the_weight_that_is_defined)
{
    const float tops[] = {0,  FLT_TRUE_MIN, -0x1.8p-120F, 0x1.3p-101F, 0.99F,
                          -1, 17.3F,        -FLT_MAX,     FLT_MAX,     INFINITY};
    const float temperatures[] = {FLT_TRUE_MIN, 1e-30F, 0.7F, 1, 3.3F, 1e30F, FLT_MAX};
    unsigned long long *on_device = NULL;
    ASSERT_CUDA(cudaMalloc((void **)&on_device, sizeof *on_device));
    ASSERT_CUDA(cudaMemset(on_device, 0, sizeof *on_device));
    for (size_t i = 0; i < COUNT(tops) * COUNT(temperatures); i++) {
        float top = tops[i % COUNT(tops)];
        float temperature = temperatures[i / COUNT(tops)];
        count_wrong_weights(top, temperature, on_device);
        ASSERT_CUDA(cudaGetLastError());
        unsigned long long wrong = 0;
        ASSERT_CUDA(cudaMemcpy(&wrong, on_device, sizeof wrong, cudaMemcpyDeviceToHost));
        cr_assert(wrong == 0, "%llu under a top of %a at temperature %a", wrong, top, temperature);
    }
}

Test(sample, random_jobs)
{
    for (uint64_t seed = 0; seed < 500; seed++) {
        check_on_every_path(seed, case_spec_any());
    }
}

Test(sample, every_pattern_in_long_rows)
{
    struct rng rng = {1};
    for (uint64_t seed = 0; seed < 5 * PATTERN_COUNT; seed++) {
        int64_t n = rng_between(&rng, 20000, 270000);
        int pattern = (int)(seed % PATTERN_COUNT);
        check_on_every_path(
            seed, (struct case_spec){CASE_ANY, 3, n, rng_one_in(&rng, 2) ? 0 : CASE_ANY, pattern, CASE_ANY});
    }
}

Test(sample, jobs_of_all_kinds_in_one_call)
{
    static struct draw_case tests[MOST_JOBS];
    for (uint64_t round = 0; round < 6; round++) {
        for (uint64_t i = 0; i < MOST_JOBS; i++) {
            const struct case_spec alike = {CASE_ANY, 2, 9000, CASE_ANY, CASE_ANY, CASE_ANY};
            draw_case_make(&tests[i], 1000 + round * MOST_JOBS + i, round % 2 ? alike : case_spec_any());
        }
        check(tests, MOST_JOBS, paths[0]);
        for (size_t i = 0; i < MOST_JOBS; i++) {
            draw_case_free(&tests[i]);
        }
    }
}

/* Planned as for a T4, and for a GPU whose clusters are refused. */
Test(sample, on_other_gpus)
{
    const struct gpu_traits turing = {.multiprocessors = 40, .shared_bytes = 65536};
    const struct gpu_traits boastful = {.multiprocessors = 132, .shared_bytes = 65536, .cluster_blocks = 32};
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct draw_case test;
        draw_case_make(&test, seed, (struct case_spec){CASE_ANY, 2, 50257, CASE_ANY, CASE_ANY, CASE_ANY});
        check(&test, 1, (struct sample_call){.gpu = &turing});
        check(&test, 1,
              (struct sample_call){.gpu = &boastful,
                                   .wishes.logits = {.blocks = 32, .held_quads = 2, .shortlist = 4}});
        draw_case_free(&test);
    }
}

Test(sample, can_be_captured_in_a_graph)
{
    static struct draw_case tests[MOST_JOBS];
    static struct mirrored all;
    for (uint64_t i = 0; i < MOST_JOBS; i++) {
        draw_case_make(&tests[i], i, (struct case_spec){CASE_ANY, 2, 40000, CASE_ANY, CASE_ANY, CASE_ANY});
    }
    open_all(&all, tests, MOST_JOBS, paths[0]);
    cr_assert(gputopk_sample_gpu(all.jobs, MOST_JOBS, sizeof *all.jobs, all.scratch, all.scratch_size - 1,
                                 NULL) == GPUTOPK_INVALID_ARGUMENT);

    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    ASSERT_CUDA(cudaStreamCreate(&stream));
    ASSERT_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    cr_assert(gputopk_sample_gpu(all.jobs, MOST_JOBS, sizeof *all.jobs, all.scratch, all.scratch_size,
                                 stream) == GPUTOPK_OK,
              "%s", gputopk_kernels_error());
    ASSERT_CUDA(cudaStreamEndCapture(stream, &graph));
    ASSERT_CUDA(cudaGraphInstantiate(&runnable, graph, 0));
    ASSERT_CUDA(cudaGraphLaunch(runnable, stream));
    check_and_close_all(&all, tests);
    for (size_t i = 0; i < MOST_JOBS; i++) {
        draw_case_free(&tests[i]);
    }
}

/* Equal logits in the longest row there may be make the greatest total weight. */
Test(sample, takes_a_row_of_the_greatest_length)
{
    const int64_t n = GPUTOPK_LOGITS_MAX_N;
    void *data = NULL;
    struct {
        int64_t index, count;
        float logsumexp;
    } *result = NULL;
    ASSERT_CUDA(cudaMalloc(&data, (size_t)n * 2));
    ASSERT_CUDA(cudaMemset(data, 0, (size_t)n * 2));
    ASSERT_CUDA(cudaMallocHost((void **)&result, sizeof *result));
    const gputopk_sample_job job = {
        .data = data,
        .dtype = GPUTOPK_BFLOAT16,
        .rows = 1,
        .n = n,
        .tie_break = GPUTOPK_PREFER_LARGER_INDEX,
        .top_p = {.value = {GPUTOPK_FLOAT64, {.f64 = 0.75}}},
        .uniform = {.value = {GPUTOPK_FLOAT64, {.f64 = 0.5}}},
        .indices = &result->index,
        .counts = &result->count,
        .logsumexp = &result->logsumexp,
    };
    cr_assert(gputopk_sample_gpu(&job, 1, sizeof job, NULL, 0, NULL) == GPUTOPK_OK, "%s",
              gputopk_kernels_error());
    ASSERT_CUDA(cudaDeviceSynchronize());
    cr_assert(result->index == n / 8 * 5 && result->count == n / 4 * 3 &&
              result->logsumexp == (float)log((double)n));
}

Test(sample, logsumexp_of_windows_in_every_cluster)
{
    struct rng rng = {2};
    for (uint64_t seed = 0, checked = 0; checked < 60; seed++) {
        struct test_case test;
        int dtype = (int)rng_between(&rng, GPUTOPK_FLOAT16, GPUTOPK_FLOAT64);
        case_make_with_extras(&test, seed,
                              &(struct case_spec){dtype, 3, rng_size(&rng, 60000), 5, CASE_ANY, 1});
        for (size_t i = 1; test.job.logsumexp && i < COUNT(paths); i++) {
            check_cases(&test, 1, paths[i].wishes, NULL);
        }
        checked += test.job.logsumexp != NULL;
        case_free(&test);
    }
}
