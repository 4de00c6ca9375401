/* Several requests in flight at once, with their inputs and outputs in shared memory. */
#include <gputopk/client.h>

#include <inttypes.h>
#include <stdio.h>

enum { REQUESTS = 4, N = 100000, K = 2 };

struct slot {
    float scores[N];
    int64_t best[K];
};

static gputopk_status run(gputopk_client *client)
{
    void *buffer;
    gputopk_status status = gputopk_buffer_alloc(client, REQUESTS * sizeof(struct slot), &buffer);
    struct slot *slots = buffer;

    for (uint64_t tag = 0; tag < REQUESTS && !status; tag++) {
        slots[tag].scores[1000 + tag] = 1;
        const gputopk_options options = {.indices = slots[tag].best, .indices_only = 1};
        status = gputopk_submit(client, slots[tag].scores, GPUTOPK_FLOAT32, 1, N, K, &options, tag);
    }
    while (gputopk_pending(client) > 0 && !status) {
        uint64_t tag;
        status = gputopk_collect(client, &tag, NULL);
        if (!status) {
            printf("request %" PRIu64 ": index %" PRId64 "\n", tag, slots[tag].best[0]);
        }
    }
    return status ? status : gputopk_buffer_free(client, buffer);
}

int main(void)
{
    gputopk_client *client;
    int failed = gputopk_connect(NULL, &client) || run(client);
    if (failed) {
        fprintf(stderr, "%s\n", gputopk_last_error());
    }
    gputopk_close(client);
    return failed;
}
