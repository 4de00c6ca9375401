/* Stores four vectors, and finds the nearest among those from 2020 on, before and after a delete. */
#include <gputopk/collections.h>

#include <inttypes.h>
#include <stdio.h>

static gputopk_status store(gputopk_client *client)
{
    const char *const names[] = {"year"};
    const gputopk_collection_settings settings = {
        .dimension = 2, .metric = GPUTOPK_L2, .attributes = names, .attribute_count = 1};

    const int64_t ids[] = {10, 20, 30, 40};
    const float points[][2] = {{0, 0}, {1, 0}, {0, 2}, {3, 3}};
    const int64_t years[] = {2019, 2021, 2022, 2023};
    const gputopk_vectors vectors = {.count = 4,
                                     .dimension = 2,
                                     .ids = ids,
                                     .data = points,
                                     .dtype = GPUTOPK_FLOAT32,
                                     .attributes = &(gputopk_attribute){"year", years},
                                     .attribute_count = 1};

    gputopk_status status = gputopk_create(client, "example-points", &settings, NULL);
    return status ? status : gputopk_upsert(client, "example-points", &vectors, NULL);
}

static gputopk_status print_nearest(gputopk_client *client)
{
    const float query[] = {0, 0};
    const gputopk_condition recent = {.attribute = "year", .min = 2020, .max = INT64_MAX};
    const gputopk_search_options options = {.where = &recent, .where_count = 1};
    gputopk_result *result;
    gputopk_status status =
        gputopk_search(client, "example-points", query, GPUTOPK_FLOAT32, 1, 2, 2, &options, &result);

    const gputopk_matches *matches = gputopk_result_matches(result);
    for (int64_t i = 0; matches && i < matches->counts[0]; i++) {
        printf("id %" PRId64 " at %g\n", matches->ids[i], matches->scores[i]);
    }
    gputopk_result_free(result);
    return status;
}

int main(void)
{
    const int64_t gone = 20;
    gputopk_client *client;
    int failed = gputopk_connect(NULL, &client) || store(client) || print_nearest(client) ||
                 gputopk_delete(client, "example-points", &gone, 1, NULL) || print_nearest(client) ||
                 gputopk_drop(client, "example-points", NULL);
    if (failed) {
        fprintf(stderr, "%s\n", gputopk_last_error());
    }
    gputopk_close(client);
    return failed;
}
