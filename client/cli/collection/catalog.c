/* `gpu-topk list` and `gpu-topk drop`. */
#include "client/cli/connection.h"
#include "client/cli/print.h"
#include "client/cli/tree.h"

#include <gputopk/collections.h>

#include <stdlib.h>

struct catalog_settings {
    struct connection_settings connection;
    uint32_t json;
    uint32_t if_exists;
};

#define AT(name) .member = MEMBER(struct catalog_settings, name)

static bool list(gputopk_client *client, bool json)
{
    static const char *const keys[] = {"name",    "count",    "dimension",  "metric", "dtype",
                                       "durable", "location", "attributes", NULL};
    gputopk_result *result;
    if (!connection_check(gputopk_collections(client, &result))) {
        return false;
    }
    if (json) {
        tree_print_json(gputopk_result_value(result));
        putchar('\n');
    } else {
        tree_print_table(gputopk_result_value(result), keys);
    }
    gputopk_result_free(result);
    return print_flush();
}

int list_main(int argc, char **argv)
{
    static const struct flag flags[] = {
        {"json", NULL, "print the whole descriptions as JSON", flag_switch, AT(json)}, {0}};
    const struct flag_group groups[] = {
        {"Output", flags, 0},
        {"Daemon", connection_flags, offsetof(struct catalog_settings, connection)},
        {0}};
    const struct command command = {
        .name = "gpu-topk list",
        .introduction = "Usage: gpu-topk list [OPTION]...\n"
                        "Show the collections of a running gpu-topkd.\n",
        .groups = groups,
    };
    struct catalog_settings settings = {0};
    int status = 0;
    if (!command_parse(&command, argc, argv, &settings, NULL, &status)) {
        return status;
    }
    gputopk_client *client = connection_open(&settings.connection);
    bool done = client && list(client, settings.json);
    gputopk_close(client);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool drop(gputopk_client *client, const char *collection, bool if_exists)
{
    gputopk_result *result;
    if (!connection_check(gputopk_drop(client, collection, &result))) {
        return false;
    }
    bool existed = gputopk_value_number(gputopk_result_value(result)).as.i64;
    gputopk_result_free(result);
    return existed || if_exists || COMPLAIN(collection, "there is no such collection");
}

int drop_main(int argc, char **argv)
{
    static const struct flag flags[] = {
        {"if-exists", NULL, "succeed also if there is none", flag_switch, AT(if_exists)}, {0}};
    const struct flag_group groups[] = {
        {"The collection", flags, 0},
        {"Daemon", connection_flags, offsetof(struct catalog_settings, connection)},
        {0}};
    const struct command command = {
        .name = "gpu-topk drop",
        .introduction = "Usage: gpu-topk drop COLLECTION [OPTION]...\n"
                        "Remove COLLECTION and its vectors, from the daemon's disk too.\n",
        .groups = groups,
    };
    struct catalog_settings settings = {0};
    const char *collection = NULL;
    int status = 0;
    if (!command_parse(&command, argc, argv, &settings, &collection, &status)) {
        return status;
    }
    if (!collection) {
        return command_refuse(&command, "name a collection");
    }
    gputopk_client *client = connection_open(&settings.connection);
    bool done = client && drop(client, collection, settings.if_exists);
    gputopk_close(client);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
