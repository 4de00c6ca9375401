#include "tests/kernels/cuda/mirror.h"

#include "tests/support/oracle.h"

#include <stdlib.h>
#include <string.h>

void require_gpu(void)
{
    int count = 0;
    cudaError_t error = cudaGetDeviceCount(&count);
    if (error || !count) {
        const char *required = getenv("GPUTOPK_REQUIRE_GPU");
        cr_assert(!required || strcmp(required, "1") != 0, "no GPU: %s", cudaGetErrorString(error));
        cr_skip_test("no GPU: %s", cudaGetErrorString(error));
    }
}

void mirror_open(struct mirror *mirror, const struct test_case *test)
{
    mirror->job = test->job;
    for (size_t i = 0; i < test->array_count; i++) {
        const struct case_array *array = &test->arrays[i];
        ASSERT_CUDA(cudaMalloc(&mirror->arrays[i], array->size));
        ASSERT_CUDA(cudaMemcpy(mirror->arrays[i], array->bytes, array->size, cudaMemcpyHostToDevice));
        case_bind(&mirror->job, array, mirror->arrays[i]);
    }
}

void mirror_clear(const struct mirror *mirror, const struct test_case *test)
{
    for (size_t i = 0; i < test->array_count; i++) {
        if (test->arrays[i].is_output) {
            ASSERT_CUDA(cudaMemset(mirror->arrays[i], CASE_GUARD, test->arrays[i].size));
        }
    }
}

void mirror_fetch(const struct mirror *mirror, const struct test_case *test)
{
    for (size_t i = 0; i < test->array_count; i++) {
        const struct case_array *array = &test->arrays[i];
        if (array->is_output) {
            ASSERT_CUDA(cudaMemcpy(array->bytes, mirror->arrays[i], array->size, cudaMemcpyDeviceToHost));
        }
    }
}

void mirror_close(struct mirror *mirror, const struct test_case *test)
{
    for (size_t i = 0; i < test->array_count; i++) {
        ASSERT_CUDA(cudaFree(mirror->arrays[i]));
    }
}

void run_jobs(const gputopk_job *jobs, size_t count, struct plan_wishes wishes, const struct gpu_traits *gpu)
{
    struct gpu_call call = {jobs, count, sizeof *jobs, wishes, gpu};
    size_t size = 0;
    void *scratch = NULL;
    cr_assert(gpu_scratch_size(&call, &size) == GPUTOPK_OK, "%s", gputopk_kernels_error());
    if (size) {
        ASSERT_CUDA(cudaMalloc(&scratch, size));
        ASSERT_CUDA(cudaMemset(scratch, 0x5b, size));
    }
    cr_assert(gpu_select(&call, scratch, size, NULL) == GPUTOPK_OK, "%s", gputopk_kernels_error());
    cudaError_t error = cudaDeviceSynchronize();
    cr_assert(error == cudaSuccess, "%s, with regime %d, team %d, dtype %u, %lld x %lld, k %lld",
              cudaGetErrorString(error), wishes.regime, wishes.team, jobs->dtype, (long long)jobs->rows,
              (long long)jobs->n, (long long)jobs->k);
    ASSERT_CUDA(cudaFree(scratch));
}

void check_cases(struct test_case *tests, size_t count, struct plan_wishes wishes,
                 const struct gpu_traits *gpu)
{
    struct mirror *mirrors = oracle_allocate((int64_t)count, sizeof *mirrors);
    gputopk_job *jobs = oracle_allocate((int64_t)count, sizeof *jobs);
    for (size_t i = 0; i < count; i++) {
        case_reset(&tests[i]);
        mirror_open(&mirrors[i], &tests[i]);
        jobs[i] = mirrors[i].job;
    }
    run_jobs(jobs, count, wishes, gpu);
    for (size_t i = 0; i < count; i++) {
        mirror_fetch(&mirrors[i], &tests[i]);
        mirror_close(&mirrors[i], &tests[i]);
        const char *fault = case_check(&tests[i]);
        cr_assert_null(fault, "regime %d, team %d, guessing %d, slices %u, capacity %u: %s", wishes.regime,
                       wishes.team, wishes.guessing, wishes.slices, wishes.capacity, fault);
    }
    free(jobs);
    free(mirrors);
}

void check_new_case(uint64_t seed, struct case_spec spec, struct plan_wishes wishes)
{
    struct test_case test;
    case_make_with_extras(&test, seed, &spec);
    check_cases(&test, 1, wishes, NULL);
    case_free(&test);
}
