/* The method topk: decode, bind to regions, find room for the result, run, reply.
 *
 * Until it is submitted, a request's message stays in the inbox. So if memory is short at any step, the work
 * so far is simply dropped, and the message is dispatched afresh later. Long plain lists are decoded and
 * encoded off the loop. Once submitted, a request keeps its buffers and regions until the engine hands it
 * back, even if its client has gone. */
#ifndef SERVER_RPC_SELECTION_H
#define SERVER_RPC_SELECTION_H

#include "proto/request.h"

struct connection;

/* Keeps the promise of dispatch_message(). */
void selection_start(struct connection *connection, const struct message *message);

#endif
