/* No daemon: libgputopk-kernels selects inside this process, on the CPU. */
#include <gputopk/kernels.h>

#include <inttypes.h>
#include <stdio.h>

int main(void)
{
    const float scores[] = {0.1F, 0.9F, 0.4F, 0.9F, 0.7F};
    int64_t indices[3];
    const gputopk_job job = {
        .data = scores, .dtype = GPUTOPK_FLOAT32, .rows = 1, .n = 5, .k = 3, .indices = indices};
    if (gputopk_select_cpu(&job, 1, sizeof job, 0)) {
        fprintf(stderr, "%s\n", gputopk_kernels_error());
        return 1;
    }
    printf("%" PRId64 " %" PRId64 " %" PRId64 "\n", indices[0], indices[1], indices[2]);
    return 0;
}
