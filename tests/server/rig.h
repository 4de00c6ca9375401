/* One real daemon for each test, which runs in a temporary folder, and clients that assert as they go. */
#ifndef TESTS_SERVER_RIG_H
#define TESTS_SERVER_RIG_H

#include "tests/e2e/daemon.h"
#include "tests/e2e/peer.h"
#include "tests/server/files.h"

#include <criterion/criterion.h>

#define RIG_SUITE(name) TestSuite(name, .init = rig_enter, .fini = rig_leave)
#define METRICS "--metrics", "tcp:127.0.0.1:0"

#define AWAIT(condition)                                                                                     \
    for (double since = clock_seconds(); !(condition);) {                                                    \
        if (!keep_waiting(since)) {                                                                          \
            cr_assert_fail("never came true: %s", #condition);                                               \
        }                                                                                                    \
    }

enum { MIB = 1 << 20 };

extern struct daemon served;

void rig_enter(void);
void rig_leave(void);

/* The path of a file in the repository, until the next call. */
const char *rig_source_path(const char *name);

/* From now on, runs gpu-topkd-SUFFIX. */
void rig_use_variant(const char *suffix);

void rig_start(const char *const *flags);

/* Runs a line of bash as `daemon`, in the test's folder and with the program in $DAEMON. It does not wait. */
__attribute__((format(printf, 2, 3))) void rig_launch(struct daemon *daemon, const char *format, ...);

/* Closes the clients, stops the daemon and expects status 0. */
void rig_finish(void);

bool log_has(const struct daemon *daemon, const char *text);

/* A client, which the rig closes unless the test does so first. */
struct peer *rig_connect(const char *address);
void rig_disconnect(struct peer *peer);
void rig_disconnect_all(void);

/* A counter of `stats`, read through a connection that is kept for the purpose. */
int64_t rig_counter(const char *name);

/* The whole HTTP response to `request`, until the next call. */
const char *rig_http(const char *request);
bool rig_http_gives(const char *path, const char *status);

/* Adds a row of `size` bytes whose greatest is the last, and a k. */
void row_params(struct params *params, size_t size, int64_t k);

/* Sends a request for such a row; and the same request as bytes, which the caller destroys. */
void send_row(struct peer *peer, size_t size, int64_t k);
msgpack_sbuffer row_message(uint32_t id, size_t size, int64_t k);

/* Sends `count` such requests, with ids from 0, in one write: the daemon gets them all at once. */
void send_rows(struct peer *peer, size_t size, uint32_t count);

/* Each receives one reply, or the end of the stream, and asserts what it is. */
void expect_row(struct peer *peer, size_t size);
void expect_success(struct peer *peer);
void expect_failure(struct peer *peer, const char *code, const char *mentioning);
void expect_closed(struct peer *peer);

/* Asserts that the last reply's best index is `index`. */
void expect_winner(const struct peer *peer, size_t index);

/* Asserts that a small selection works. */
void expect_service(struct peer *peer);

int sealed_memfd(size_t size);

/* Sends a request whose params are written out, along with `descriptor` unless that is -1. */
__attribute__((format(printf, 4, 5))) void send_text(struct peer *peer, int descriptor, const char *method,
                                                     const char *format, ...);

#endif
