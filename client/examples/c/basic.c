/* The three greatest of five scores, from a running gpu-topkd.
 *
 *     cc basic.c $(pkg-config --cflags --libs gputopk)
 */
#include <gputopk/client.h>

#include <inttypes.h>
#include <stdio.h>

int main(void)
{
    const float scores[] = {0.1F, 0.9F, 0.4F, 0.9F, 0.7F};

    gputopk_client *client;
    gputopk_result *top;
    if (gputopk_connect(NULL, &client) ||
        gputopk_topk(client, scores, GPUTOPK_FLOAT32, 1, 5, 3, NULL, &top)) {
        fprintf(stderr, "%s\n", gputopk_last_error());
        gputopk_close(client);
        return 1;
    }

    const int64_t *indices = top->indices;
    const float *values = top->values;
    for (int64_t i = 0; i < top->k; i++) {
        printf("%" PRId64 " %g\n", indices[i], values[i]);
    }
    gputopk_result_free(top);
    gputopk_close(client);
    return 0;
}
