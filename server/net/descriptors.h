/* The descriptors that a client has sent, waiting in order of arrival for its attach requests. */
#ifndef SERVER_NET_DESCRIPTORS_H
#define SERVER_NET_DESCRIPTORS_H

#include "proto/protocol.h"
#include "server/net/socket.h"

enum {
    DESCRIPTOR_LOST = -1, /* one was sent, but the process had too many open to receive it */
    DESCRIPTOR_NONE = -2,
};

struct connection;

/* Starts zeroed. */
struct descriptors {
    int fds[PROTO_MAX_WAITING_DESCRIPTORS];
    size_t count;
};

/* Keeps as many as may wait, and discards the rest. */
void descriptors_receive(struct connection *connection, const struct socket_descriptors *received);

/* Hands over the oldest, or returns one of the two constants. */
int descriptors_claim(struct connection *connection);

/* Closes descriptors off the loop, since the last reference to a large memfd frees all its pages. The
 * connection is held meanwhile, so that it cannot send them faster than they are closed. */
void descriptors_discard(struct connection *connection, const int *fds, size_t count);

#endif
