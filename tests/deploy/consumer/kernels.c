/* Finds the places of the two greatest scores, in this process. */
#include <gputopk/kernels.h>

#include <inttypes.h>
#include <stdio.h>

int main(void)
{
    const float scores[] = {0.5F, 9, -3, 7};
    int64_t indices[2];
    gputopk_job job = {
        .data = scores, .dtype = GPUTOPK_FLOAT32, .rows = 1, .n = 4, .k = 2, .indices = indices};
    if (gputopk_select_cpu(&job, 1, sizeof job, 0)) {
        fprintf(stderr, "%s\n", gputopk_kernels_error());
        return 1;
    }
    printf("%" PRId64 " %" PRId64 "\n", indices[0], indices[1]);
    return 0;
}
