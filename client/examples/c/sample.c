/* Draws a token from each of two rows of logits: one greedily, and one with top-p and a seed. */
#include <gputopk/sample.h>

#include <inttypes.h>
#include <stdio.h>

int main(void)
{
    const float logits[2][4] = {{1, 3, 2, 0}, {2, -9, 2, -9}};
    const float temperatures[] = {0, 0.8F};
    const gputopk_sample_options options = {.temperatures = temperatures,
                                            .top_p = {GPUTOPK_FLOAT64, {.f64 = 0.9}},
                                            .seed = {GPUTOPK_UINT64, {.u64 = 0}}};

    gputopk_client *client;
    gputopk_result *draws;
    if (gputopk_connect(NULL, &client) ||
        gputopk_sample(client, logits, GPUTOPK_FLOAT32, 2, 4, &options, &draws)) {
        fprintf(stderr, "%s\n", gputopk_last_error());
        gputopk_close(client);
        return 1;
    }

    const int64_t *tokens = draws->indices;
    for (int64_t row = 0; row < draws->rows; row++) {
        printf("token %" PRId64 ", log-probability %.3f\n", tokens[row], draws->logprobs[row]);
    }
    gputopk_result_free(draws);
    gputopk_close(client);
    return 0;
}
