/* The load's input, and a check of an answer that shares nothing with the daemon. */
#ifndef CLIENT_CLI_BENCH_DATA_H
#define CLIENT_CLI_BENCH_DATA_H

#include <gputopk/client.h>

#include <stdbool.h>

struct bench_shape {
    uint32_t dtype;
    int64_t rows;
    int64_t n;
    int64_t k;
};

/* Seeded elements: floats finite and bell-shaped, integers uniform. */
void bench_data_fill(void *elements, size_t count, uint32_t dtype, uint64_t seed);

/* Whether `result` is the one right answer for such data under the default options. It reads the data once.
 */
bool bench_data_verify(const struct bench_shape *shape, const void *data, const gputopk_result *result);

/* Whether two results with int64 indices are the same. */
bool bench_data_same(const gputopk_result *one, const gputopk_result *other);

#endif
