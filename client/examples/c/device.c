/* Scores that are already on the GPU: the daemon reads them there, through CUDA IPC. */
#include <gputopk/client.h>

#include <cuda_runtime_api.h>
#include <inttypes.h>
#include <stdio.h>

int main(void)
{
    const float host[] = {0.1F, 0.9F, 0.4F, 0.9F, 0.7F};
    void *scores;
    if (cudaMalloc(&scores, sizeof host) || cudaMemcpy(scores, host, sizeof host, cudaMemcpyHostToDevice) ||
        cudaDeviceSynchronize()) { /* the scores must be complete before the call */
        fprintf(stderr, "%s\n", cudaGetErrorString(cudaGetLastError()));
        return 1;
    }

    gputopk_client *client;
    int64_t indices[3];
    const gputopk_options options = {.indices = indices};
    if (gputopk_connect(NULL, &client) ||
        gputopk_topk(client, scores, GPUTOPK_FLOAT32, 1, 5, 3, &options, NULL) ||
        gputopk_device_detach(client, scores)) {
        fprintf(stderr, "%s\n", gputopk_last_error());
        gputopk_close(client);
        return 1;
    }
    cudaFree(scores);

    printf("%" PRId64 " %" PRId64 " %" PRId64 "\n", indices[0], indices[1], indices[2]);
    gputopk_close(client);
    return 0;
}
