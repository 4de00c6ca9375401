/* The tokens in force, and reading their file again without stopping. Only the loop calls these. */
#ifndef SERVER_RPC_KEYRING_H
#define SERVER_RPC_KEYRING_H

#include "server/mailbox.h"
#include "server/rpc/tokens.h"

/* Starts zeroed. */
struct keyring {
    struct tokens *tokens; /* NULL without a file */

    /* Private. */
    const char *path;
    struct errand errand;
    enum { KEYRING_IDLE, KEYRING_READING, KEYRING_READ_AGAIN } state;
    struct tokens *fresh;
    struct failure failure;
};

/* Reads the file for the first time, unless `path` is NULL; or logs why it cannot. */
bool keyring_open(struct keyring *keyring, const char *path);

/* Reads it again, off the loop. If that fails, the tokens in force stay so. */
void keyring_reload(struct keyring *keyring, struct mailbox *mailbox);

void keyring_close(struct keyring *keyring);

#endif
