/* The two nearest items for each of two queries, among those in stock and within a distance of 0.5. */
#include <gputopk/client.h>

#include <inttypes.h>
#include <stdio.h>

int main(void)
{
    const float distances[2][4] = {{0.3F, 0.1F, 0.2F, 0.4F}, {0.9F, 0.1F, 0.8F, 0.5F}};
    const int64_t items[4] = {700, 701, 702, 703};
    const uint32_t in_stock[1] = {0xd}; /* all but the second */

    const gputopk_config config = {.timeout_ms = 30000, .retries = 3};
    const gputopk_options options = {
        .smallest = 1,
        .mask = in_stock,
        .ids = items,
        .threshold = {GPUTOPK_FLOAT64, {.f64 = 0.5}},
    };
    gputopk_client *client;
    gputopk_result *top;
    if (gputopk_connect(&config, &client) ||
        gputopk_topk(client, distances, GPUTOPK_FLOAT32, 2, 4, 2, &options, &top)) {
        fprintf(stderr, "%s\n", gputopk_last_error());
        gputopk_close(client);
        return 1;
    }

    const int64_t *counts = top->counts;
    for (int64_t row = 0; row < top->rows; row++) {
        for (int64_t i = 0; i < counts[row]; i++) {
            printf("query %" PRId64 ": item %" PRId64 "\n", row, top->ids[row * top->k + i]);
        }
    }
    gputopk_result_free(top);
    gputopk_close(client);
    return 0;
}
