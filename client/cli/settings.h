/* The flags of the main command, `gpu-topk FILE`, and of `gpu-topk sample`, which shares most of them. */
#ifndef CLI_SETTINGS_H
#define CLI_SETTINGS_H

#include "client/cli/connection.h"
#include "client/cli/input/dialect.h"

#include <gputopk/sample.h>

/* Every string borrows argv, and is NULL where the flag was not given. */
struct settings {
    bool is_sample;
    const char *path;
    struct dialect dialect;
    gputopk_options options;     /* without its arrays */
    gputopk_sample_options draw; /* those that `options` lacks */
    struct connection_settings connection;

    /* Lists: integers with commas between them, or @FILE. */
    const char *k;
    const char *shape;
    const char *offsets;
    const char *starts;
    const char *lengths;

    /* Files. */
    const char *mask;
    const char *ids;
    const char *labels;
    const char *row_labels;

    uint32_t json;
};

/* Returns false if the program is to exit with `*status`, as command_parse() does. */
bool settings_parse(int argc, char **argv, struct settings *settings, int *status);
bool settings_parse_sample(int argc, char **argv, struct settings *settings, int *status);

#endif
