/* No daemon: libgputopk-kernels selects inside this process, on the caller's CUDA stream. */
#include <gputopk/kernels.h>

#include <cuda_runtime_api.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void check_cuda(cudaError_t error)
{
    if (error) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        exit(1);
    }
}

static void check(gputopk_status status)
{
    if (status) {
        fprintf(stderr, "%s\n", gputopk_kernels_error());
        exit(1);
    }
}

int main(void)
{
    const float scores[] = {0.1F, 0.9F, 0.4F, 0.9F, 0.7F};
    int64_t indices[3];
    cudaStream_t stream;
    void *input;
    void *output;
    check_cuda(cudaStreamCreate(&stream));
    check_cuda(cudaMalloc(&input, sizeof scores));
    check_cuda(cudaMalloc(&output, sizeof indices));
    check_cuda(cudaMemcpyAsync(input, scores, sizeof scores, cudaMemcpyHostToDevice, stream));

    const gputopk_job job = {
        .data = input, .dtype = GPUTOPK_FLOAT32, .rows = 1, .n = 5, .k = 3, .indices = output};
    size_t scratch_size;
    void *scratch;
    check(gputopk_gpu_scratch_size(&job, 1, sizeof job, &scratch_size));
    check_cuda(cudaMalloc(&scratch, scratch_size));
    check(gputopk_select_gpu(&job, 1, sizeof job, scratch, scratch_size, stream));

    check_cuda(cudaMemcpyAsync(indices, output, sizeof indices, cudaMemcpyDeviceToHost, stream));
    check_cuda(cudaStreamSynchronize(stream));
    printf("%" PRId64 " %" PRId64 " %" PRId64 "\n", indices[0], indices[1], indices[2]);
    return 0;
}
