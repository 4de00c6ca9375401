/* What the forms of `gpu-topk bench` share: the flags of the load, its connections and its report. */
#ifndef CLIENT_CLI_BENCH_RUN_H
#define CLIENT_CLI_BENCH_RUN_H

#include "client/cli/bench/load.h"
#include "client/cli/connection.h"

struct bench_settings {
    struct connection_settings connection;
    struct bench_setup setup;
    uint32_t json;
};

struct bench_settings bench_defaults(void);

/* They fill in a struct bench_settings. */
extern const struct flag bench_load_flags[];

flag_parser bench_parse_transport;

/* Returns false after printing that `flags` ask for too much. */
bool bench_fits_in_memory(double bytes, const char *flags);

/* Connects the clients, runs the load and prints the report. Returns false after printing why. */
bool bench_run(const struct bench_settings *settings);

#endif
