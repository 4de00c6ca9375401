/* Asks the daemon for the places of the two greatest scores. */
#include <gputopk/client.h>

#include <inttypes.h>
#include <stdio.h>

int main(void)
{
    const float scores[] = {0.5F, 9, -3, 7};
    gputopk_client *client = NULL;
    gputopk_result *top = NULL;
    if (gputopk_connect(NULL, &client) ||
        gputopk_topk(client, scores, GPUTOPK_FLOAT32, 1, 4, 2, NULL, &top)) {
        fprintf(stderr, "%s\n", gputopk_last_error());
        gputopk_close(client);
        return 1;
    }
    const int64_t *indices = top->indices;
    printf("%" PRId64 " %" PRId64 "\n", indices[0], indices[1]);
    gputopk_result_free(top);
    gputopk_close(client);
    return 0;
}
