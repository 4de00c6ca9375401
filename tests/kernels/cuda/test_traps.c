/* Mistakes that GPU top-k kernels are prone to. test_machine_code.py checks that loads are 128 bits wide. */
#include "tests/kernels/cuda/mirror.h"
#include "tests/support/element.h"

#include <math.h>
#include <string.h>

TestSuite(traps, .init = require_gpu);

static void *to_device(const void *bytes, size_t size)
{
    void *copy = NULL;
    ASSERT_CUDA(cudaMalloc(&copy, size));
    ASSERT_CUDA(cudaMemcpy(copy, bytes, size, cudaMemcpyHostToDevice));
    return copy;
}

static void from_device(void *bytes, void *copy, size_t size)
{
    ASSERT_CUDA(cudaMemcpy(bytes, copy, size, cudaMemcpyDeviceToHost));
    ASSERT_CUDA(cudaFree(copy));
}

/* Rows of an odd stride start at every alignment. Around each lie elements that would win if they were read.
 */
Test(traps, no_element_outside_a_row_is_taken)
{
    enum { ROWS = 17, STRIDE = 53 };
    const uint32_t dtypes[] = {GPUTOPK_UINT8, GPUTOPK_UINT16, GPUTOPK_UINT32, GPUTOPK_UINT64};
    for (size_t d = 0; d < 4; d++) {
        size_t width = gputopk_dtype_size(dtypes[d]);
        for (int64_t n = 1; n < STRIDE; n++) {
            uint64_t data[ROWS * STRIDE];
            int64_t indices[ROWS * STRIDE] = {0};
            int64_t size = (ROWS - 1) * STRIDE + n;
            for (int64_t i = 0; i < size; i++) {
                element_store(data, i, width, i % STRIDE < n ? (uint64_t)(i % STRIDE) : 255);
            }
            void *input = to_device(data, (size_t)size * width);
            gputopk_job job = {
                .data = input, .dtype = dtypes[d], .rows = ROWS, .n = n, .row_stride = STRIDE, .k = n};
            job.indices = to_device(indices, sizeof indices);
            run_jobs(&job, 1, (struct plan_wishes){.regime = n % 2 ? REGIME_WIDE : REGIME_ANY}, NULL);
            from_device(indices, job.indices, sizeof indices);
            ASSERT_CUDA(cudaFree(input));
            for (int64_t i = 0; i < ROWS * n; i++) {
                cr_assert(indices[i] == n - 1 - i % n, "width %zu, n %lld, entry %lld", width, (long long)n,
                          (long long)i);
            }
        }
    }
}

Test(traps, every_half_keeps_its_bits)
{
    enum { HALVES = 65536 };
    static uint16_t data[HALVES];
    static uint16_t values[HALVES];
    static int64_t indices[HALVES];
    for (uint32_t i = 0; i < HALVES; i++) {
        data[i] = (uint16_t)(i * 40503);
    }
    void *input = to_device(data, sizeof data);
    for (uint32_t dtype = GPUTOPK_FLOAT16; dtype <= GPUTOPK_BFLOAT16; dtype++) {
        for (int64_t n = 16; n <= HALVES; n *= 64) {
            gputopk_job job = {.data = input, .dtype = dtype, .rows = HALVES / n, .n = n, .k = n};
            job.indices = to_device(indices, sizeof indices);
            job.values = to_device(values, sizeof values);
            run_jobs(&job, 1, (struct plan_wishes){0}, NULL);
            from_device(indices, job.indices, sizeof indices);
            from_device(values, job.values, sizeof values);
            static bool seen[HALVES];
            memset(seen, 0, sizeof seen);
            for (int64_t i = 0; i < HALVES; i++) {
                cr_assert(values[i] == data[i / n * n + indices[i]] && !seen[values[i]], "n %lld: %#x",
                          (long long)n, values[i]);
                seen[values[i]] = true;
            }
        }
    }
    ASSERT_CUDA(cudaFree(input));
}

Test(traps, casts_to_integers_saturate)
{
    double data[64] = {NAN, -NAN, INFINITY, -INFINITY, -0.5, 0.5, -1, 1e300};
    size_t count = 8;
    const int exponents[] = {7, 8, 15, 16, 31, 32, 63, 64};
    for (size_t i = 0; i < 8; i++) {
        double edge = ldexp(1, exponents[i]);
        const double near[] = {
            edge,     nextafter(edge, 0), nextafter(edge, INFINITY), edge - 1, -edge, nextafter(-edge, 0),
            -edge - 1};
        memcpy(data + count, near, sizeof near);
        count += 7;
    }
    void *input = to_device(data, sizeof data);
    for (uint32_t dtype = GPUTOPK_INT8; dtype <= GPUTOPK_UINT64; dtype++) {
        uint64_t values[64] = {0};
        gputopk_job job = {
            .data = input, .dtype = GPUTOPK_FLOAT64, .rows = 64, .n = 1, .k = 1, .value_dtype = dtype};
        job.values = to_device(values, sizeof values);
        run_jobs(&job, 1, (struct plan_wishes){0}, NULL);
        from_device(values, job.values, sizeof values);
        for (int64_t i = 0; i < 64; i++) {
            cr_assert(element_load(values, i, gputopk_dtype_size(dtype)) == element_of(data[i], dtype),
                      "%a as dtype %u", data[i], dtype);
        }
    }
    ASSERT_CUDA(cudaFree(input));
}
