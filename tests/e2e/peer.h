/* A raw, blocking connection to a daemon, which owes nothing to the client library. Every wait gives up after
 * PATIENCE_SECONDS. One thread may send while another receives. */
#ifndef TESTS_E2E_PEER_H
#define TESTS_E2E_PEER_H

#include "tests/e2e/params.h"

struct peer {
    int socket;
    uint32_t last_id; /* of the requests sent, which count from 1 */

    /* The last reply, which lasts until the next. */
    uint32_t id;
    char error[512]; /* "code: message", or what went wrong here; empty after a success */
    msgpack_object result;

    /* Private. */
    msgpack_unpacker unpacker;
    msgpack_unpacked reply;
};

/* A memfd that is mapped here and attached there. */
struct shared_memory {
    unsigned char *bytes;
    size_t size;
    uint64_t region;
};

/* `address` is unix:PATH or tcp:IPV4:PORT. The peer needs closing only if this succeeds. */
bool peer_connect(struct peer *peer, const char *address);
void peer_close(struct peer *peer);

/* Sends all the bytes, the first of them along with `descriptor` unless that is -1. */
bool peer_write(struct peer *peer, const void *bytes, size_t size, int descriptor);

/* Sends a request with the next id. `params` may be NULL. */
bool peer_send(struct peer *peer, const char *method, const struct params *params);

/* Returns false if no well-formed reply came, as when the daemon has closed the connection. */
bool peer_receive(struct peer *peer);

/* Sends a request and receives a reply. Returns whether that is this request's success. */
bool peer_call(struct peer *peer, const char *method, const struct params *params);

/* The same, with the params written out as for params_parse(). */
bool peer_ask(struct peer *peer, const char *method, const char *params);

/* Whether the last reply is a failure with this code. */
bool peer_failed_with(const struct peer *peer, const char *code);

/* A counter of `stats`, or -1. */
int64_t peer_counter(struct peer *peer, const char *name);

bool peer_attach(struct peer *peer, size_t size, struct shared_memory *memory);
void shared_memory_unmap(struct shared_memory *memory);

#endif
