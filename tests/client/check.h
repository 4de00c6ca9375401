/* Assertions on the library's calls. */
#ifndef TESTS_CLIENT_CHECK_H
#define TESTS_CLIENT_CHECK_H

#include <gputopk/client.h>

#include <criterion/criterion.h>
#include <stdbool.h>

#define CHECK_OK(call) check_status(call, GPUTOPK_OK, "", __FILE__, __LINE__)

/* The call fails with `status`, and a message that starts with its name and holds `text`. */
#define CHECK_FAILS(call, status, text) check_status(call, status, text, __FILE__, __LINE__)

void check_status(gputopk_status got, gputopk_status wanted, const char *text, const char *file, int line);

/* A client of `address`, with the rest of `config`. */
gputopk_client *connect_to(const char *address, gputopk_config config);

/* One of the daemon's counters. */
int64_t counter(gputopk_client *client, const char *name);

/* Waits until it has this value. */
void await_counter(gputopk_client *client, const char *name, int64_t value);

#endif
