/* The daemon's command line. */
#ifndef SERVER_BASE_OPTIONS_H
#define SERVER_BASE_OPTIONS_H

#include "proto/address.h"

#include <stdbool.h>
#include <stdio.h>

enum { OPTIONS_MAX_ADDRESSES = 16, OPTIONS_MAX_DEVICES = 16 };

struct address_list {
    struct address items[OPTIONS_MAX_ADDRESSES];
    size_t count;
};

struct device_list {
    int items[OPTIONS_MAX_DEVICES];
    size_t count;
};

/* A flag that has no fixed default is zero until it is given. Strings point into argv. */
struct options {
    struct address_list listen;
    uint64_t socket_mode;
    const char *socket_group;
    const char *token_file;
    const char *read_token_file;
    bool trust_network;

    const char *data_dir;
    bool read_only;
    uint64_t max_collection_bytes;
    uint64_t max_collection_gpu_bytes;

    uint64_t backend; /* gputopk_backend */
    struct device_list devices;
    uint64_t threads;
    uint64_t max_batch;

    uint64_t max_request_bytes;
    uint64_t max_host_bytes;
    uint64_t max_gpu_bytes;
    uint64_t max_backlog_bytes;
    uint64_t max_connections;
    uint64_t io_timeout_ms;
    uint64_t auth_timeout_ms;
    uint64_t gpu_timeout_ms;

    struct address_list metrics;
    uint64_t log_level; /* enum log_level */
    uint64_t drain_delay_ms;
    uint64_t grace_period_ms;

    bool help;
    bool version;
};

/* Reads argv[1] onwards. A failure names the flag and what would be right. */
gputopk_status options_parse(int argc, char *const *argv, struct options *options, struct failure *failure);

/* Fills in the limits that depend on the `memory` that the process may use. */
void options_fit_memory(struct options *options, uint64_t memory);

static inline bool options_have_tokens(const struct options *options)
{
    return options->token_file || options->read_token_file;
}

void options_print_help(FILE *out);

#endif
