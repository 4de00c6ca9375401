#include "tests/client/check.h"

#include "tests/e2e/daemon.h"

#include <string.h>

void check_status(gputopk_status got, gputopk_status wanted, const char *text, const char *file, int line)
{
    const char *message = got ? gputopk_last_error() : "ok";
    const char *name = gputopk_status_name(wanted);
    cr_assert(got == wanted && strncmp(message, name, strlen(name)) == 0 && strstr(message, text),
              "%s:%d: wanted %s with \"%s\", got \"%s\"", file, line, name, text, message);
}

gputopk_client *connect_to(const char *address, gputopk_config config)
{
    config.address = address;
    gputopk_client *client;
    CHECK_OK(gputopk_connect(&config, &client));
    return client;
}

int64_t counter(gputopk_client *client, const char *name)
{
    gputopk_value *stats;
    CHECK_OK(gputopk_stats(client, &stats));
    gputopk_number number = gputopk_value_number(gputopk_value_get(stats, name));
    gputopk_value_free(stats);
    cr_assert(number.dtype == GPUTOPK_INT64, "stats has no %s", name);
    return number.as.i64;
}

void await_counter(gputopk_client *client, const char *name, int64_t value)
{
    for (double start = clock_seconds(); counter(client, name) != value;) {
        cr_assert(keep_waiting(start), "%s is %ld, not %ld", name, counter(client, name), value);
    }
}
