/* The load of `gpu-topk bench`: topk on random data of each client's own, whose answers are checked against
 * that data. */
#ifndef CLIENT_CLI_BENCH_TOPK_H
#define CLIENT_CLI_BENCH_TOPK_H

#include "client/cli/bench/client.h"
#include "client/cli/bench/data.h"

/* Its request is a struct bench_shape. */
extern const struct bench_method bench_topk_method;

#endif
