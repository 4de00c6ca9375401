/* Finding the daemon, and opening a socket to it. */
#ifndef CLIENT_LIB_DIAL_H
#define CLIENT_LIB_DIAL_H

#include "proto/address.h"

/* Where the daemon may be, in the order to try. */
struct dial_plan {
    struct address addresses[2];
    unsigned count;
};

/* Plans for `address`; if that is NULL or empty, for what the environment names or else the defaults. */
gputopk_status dial_plan(const char *address, struct dial_plan *plan, struct failure *failure);

/* Connects to the first address that accepts by `deadline`, and sets `*reached` to it. The socket is in
 * blocking mode and closes on exec. Fails with GPUTOPK_CANNOT_CONNECT, naming each address and its cause. */
gputopk_status dial(const struct dial_plan *plan, int64_t deadline, int *fd, const struct address **reached,
                    struct failure *failure);

#endif
