/* Reaching the daemon, with the flags that every command has for it. */
#ifndef CLI_CONNECTION_H
#define CLI_CONNECTION_H

#include "client/cli/command.h"

#include <gputopk/client.h>

#define TOKEN_SIZE 4096

/* `config` is complete once the flags are parsed. It may point to `token`, so the struct must not move. */
struct connection_settings {
    gputopk_config config;
    char token[TOKEN_SIZE];
};

/* They fill in a struct connection_settings. */
extern const struct flag connection_flags[];

/* Returns a client that the caller closes, or NULL after printing why and what to do about it. */
gputopk_client *connection_open(const struct connection_settings *settings);

/* Whether the daemon can read this client's shared buffers. */
bool connection_is_local(const gputopk_client *client);

/* A shared buffer, which lasts as long as the client; or NULL if so many bytes are better sent as they are.
 */
void *connection_share(gputopk_client *client, size_t size);

/* Returns whether a library call's `status` is GPUTOPK_OK. If not, prints why and what to do about it. */
bool connection_check(gputopk_status status);

#endif
