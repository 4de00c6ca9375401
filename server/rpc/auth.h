/* The method auth, the tokens in force, and reading their files again without stopping. Only the loop calls
 * these. */
#ifndef SERVER_RPC_AUTH_H
#define SERVER_RPC_AUTH_H

#include "server/base/options.h"
#include "server/rpc/call.h"
#include "server/rpc/token_file.h"

struct auth_file {
    const char *path;      /* NULL without one */
    struct tokens *tokens; /* in force */
    struct tokens *fresh;
    struct failure failure;
};

enum { AUTH_WRITERS, AUTH_READERS, AUTH_FILES };

/* Starts zeroed, and is private. */
struct auth {
    struct auth_file files[AUTH_FILES];
    struct errand errand;
    enum { AUTH_IDLE, AUTH_READING, AUTH_READ_AGAIN } state;
};

/* Reads the token files for the first time, or logs why it cannot. */
bool auth_open(struct auth *auth, const struct options *options);

/* Reads them again, off the loop. Where that fails, the file's tokens in force stay so. */
void auth_reload(struct auth *auth, struct mailbox *mailbox);

void auth_close(struct auth *auth);

/* A token that is in both files only reads. A later token takes the place of an earlier, unless it is wrong.
 */
gputopk_status auth_answer(struct call *call, const struct message *message, struct failure *failure);

/* Fails with permission_denied unless the session may change collections. */
gputopk_status auth_check_writer(const struct session *session, struct failure *failure);

#endif
