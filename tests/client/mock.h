/* A peer on a Unix socket of its own that follows a script, on a thread of its own. It reads with msgpack-c,
 * and owes nothing to the library. A script that meets anything unexpected aborts the test. */
#ifndef TESTS_CLIENT_MOCK_H
#define TESTS_CLIENT_MOCK_H

#include "tests/e2e/params.h"

#include <pthread.h>
#include <stdbool.h>

/* The result of the best one of MOCK_DATA. */
#define MOCK_RESULT                                                                                          \
    "indices: <0100000000000000>, values: <07>, counts: <0100000000000000>, dtype: uint8, "                  \
    "index_dtype: int64, backend: gpu"
#define MOCK_DATA (const uint8_t[]){5, 7, 6}, GPUTOPK_UINT8, 1, 3, 1

struct mock {
    char address[64];
    int socket; /* of the connection last accepted */

    /* The last request, which lasts until the next. */
    uint32_t id;
    msgpack_object params;

    /* Private. */
    char folder[32];
    int listener;
    void (*script)(struct mock *mock);
    pthread_t thread;
    msgpack_unpacker unpacker;
    msgpack_unpacked request;
};

/* Listens, and runs the script once a client has connected. After the script it reads to the connection's
 * end, and no more requests may come. */
void mock_start(struct mock *mock, void (*script)(struct mock *mock));

/* Waits for the script to finish, so the client is closed first. */
void mock_stop(struct mock *mock);

/* ---- For scripts ---- */

/* Receives a request for `method`. Unless NULL, `params` is how object_format() must spell its params. */
void mock_expect(struct mock *mock, const char *method, const char *params);

/* Answers the last request with a map, written as for params_parse(), or with a failure. */
void mock_reply(struct mock *mock, const char *fields);
void mock_fail(struct mock *mock, const char *error);

/* Answers an earlier request. */
void mock_reply_to(struct mock *mock, uint32_t id, const char *fields);
void mock_fail_to(struct mock *mock, uint32_t id, const char *error);

void mock_write(struct mock *mock, const void *bytes, size_t size);

/* Reads, and discards, until the client has stopped sending. */
void mock_discard(struct mock *mock);

/* Closes the connection; and with the second, waits for the client's next. */
void mock_hang_up(struct mock *mock);
void mock_accept_again(struct mock *mock);

#endif
