/* From a whole message to the method that answers it. */
#ifndef SERVER_RPC_DISPATCH_H
#define SERVER_RPC_DISPATCH_H

#include "proto/request.h"

struct connection;

/* Acts on the connection's current message. On return it has been consumed, or else the connection is held or
 * starved on its account. */
void dispatch_message(struct connection *connection, const struct message *message);

#endif
