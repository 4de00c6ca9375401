/* Shows how the daemon's time and memory grow from a request to one ten times its size, for several forms of
 * request and sizes of piece. Each piece is sent only once the daemon has read the one before.
 *
 * Time is the daemon's processor time, and is only reported. The program fails on a wrong reply, or if peak
 * memory grows faster than the request. */
#include "tests/e2e/daemon.h"
#include "tests/e2e/peer.h"
#include "tests/support/oracle.h"

#include <linux/sockios.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>

#define FACTOR 10
#define MIB (1024.0 * 1024.0)

/* A buffer that doubles may be twice as full in one run as in the other, and small ones come from pools. */
#define MOST_MEMORY_FACTOR (2 * FACTOR)
#define MEMORY_SLACK (4 << 20)

enum form { FORM_BYTES, FORM_LIST, FORM_RAGGED_LISTS };

struct workload {
    const char *name;
    enum form form;
    size_t elements; /* of the smaller request */
    size_t piece;    /* 0 for all at once */
};

struct cost {
    size_t request_size;
    double seconds;
    int64_t memory;
};

static void pack_rising(msgpack_packer *packer, size_t first, size_t count)
{
    msgpack_pack_array(packer, count);
    for (size_t i = 0; i < count; i++) {
        msgpack_pack_double(packer, (double)(first + i));
    }
}

/* The elements rise, so the last one wins. Returns its index in the last row. */
static size_t add_data(struct params *params, enum form form, size_t elements)
{
    if (form == FORM_LIST) {
        pack_rising(params_field(params, "data"), 0, elements);
        return elements - 1;
    }
    if (form == FORM_RAGGED_LISTS) { /* rows of 3 and of 7 in turn */
        msgpack_pack_array(params_field(params, "data"), elements / 5);
        for (size_t first = 0; first < elements; first += 10) {
            pack_rising(&params->packer, first, 3);
            pack_rising(&params->packer, first + 3, 7);
        }
        return 6;
    }
    uint32_t *values = oracle_allocate((int64_t)elements, sizeof *values);
    for (uint32_t i = 0; i < elements; i++) {
        values[i] = i;
    }
    params_bytes(params, "data", values, elements * sizeof *values);
    params_text(params, "dtype", "uint32");
    free(values);
    return elements - 1;
}

static bool has_winner(const struct peer *peer, uint64_t winner)
{
    msgpack_object indices = object_find(peer->result, "indices");
    while (indices.type == MSGPACK_OBJECT_ARRAY && indices.via.array.size) {
        indices = indices.via.array.ptr[indices.via.array.size - 1];
    }
    if (indices.type == MSGPACK_OBJECT_BIN) {
        return indices.via.bin.size == sizeof winner &&
               memcmp(indices.via.bin.ptr, &winner, sizeof winner) == 0;
    }
    return indices.type == MSGPACK_OBJECT_POSITIVE_INTEGER && indices.via.u64 == winner;
}

static bool await_reading(const struct peer *peer)
{
    int unread = 0;
    for (double start = clock_seconds(); ioctl(peer->socket, SIOCOUTQ, &unread) == 0 && unread;
         sched_yield()) {
        if (clock_seconds() - start > PATIENCE_SECONDS) {
            return false;
        }
    }
    return true;
}

static bool send_in_pieces(struct peer *peer, const msgpack_sbuffer *request, size_t piece)
{
    for (size_t sent = 0; sent < request->size;) {
        size_t size = piece && piece < request->size - sent ? piece : request->size - sent;
        if (!peer_write(peer, request->data + sent, size, -1) || !await_reading(peer)) {
            return false;
        }
        sent += size;
    }
    return true;
}

static double processor_seconds(const struct daemon *daemon)
{
    clockid_t clock;
    struct timespec used = {0};
    if (clock_getcpuclockid(daemon->pid, &clock) == 0) {
        clock_gettime(clock, &used);
    }
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

static bool measure_on(const struct daemon *daemon, struct peer *peer, const struct workload *workload,
                       size_t elements, struct cost *cost)
{
    struct params params = {0};
    msgpack_sbuffer request = {0};
    size_t winner = add_data(&params, workload->form, elements);
    params_int(&params, "k", 1);
    params_pack(&params, 0, "topk", &request);
    params_free(&params);

    *cost = (struct cost){request.size, -processor_seconds(daemon), -daemon_memory(daemon, "VmRSS")};
    bool is_right =
        send_in_pieces(peer, &request, workload->piece) && peer_receive(peer) && has_winner(peer, winner);
    cost->seconds += processor_seconds(daemon);
    cost->memory = daemon_is_sanitized(daemon) ? 0 : cost->memory + daemon_memory(daemon, "VmHWM");
    msgpack_sbuffer_destroy(&request);
    if (!is_right) {
        fprintf(stderr, "%s: a wrong reply, or none: %s\n", workload->name, peer->error);
    }
    return is_right;
}

/* On a daemon of its own, whose peak memory is then this request's. */
static bool measure(const struct workload *workload, size_t elements, struct cost *cost)
{
    struct daemon daemon;
    if (!daemon_start(&daemon, NULL)) {
        return false;
    }
    struct peer peer;
    bool is_measured = peer_connect(&peer, daemon.unix_address);
    if (is_measured) {
        is_measured = peer_ask(&peer, "topk", "data: [1], k: 1") &&
                      measure_on(&daemon, &peer, workload, elements, cost);
        peer_close(&peer);
    }
    return daemon_stop(&daemon) == 0 && is_measured;
}

static bool compare(const struct workload *workload)
{
    struct cost small;
    struct cost large;
    if (!measure(workload, workload->elements, &small) ||
        !measure(workload, FACTOR * workload->elements, &large)) {
        return false;
    }
    bool is_linear = large.memory <= MOST_MEMORY_FACTOR * small.memory + MEMORY_SLACK;
    printf("%-34s %10zu %9.1f %9.1f %6.1f %9.1f %9.1f%s\n", workload->name, small.request_size,
           small.seconds * 1000, large.seconds * 1000, large.seconds / small.seconds,
           (double)small.memory / MIB, (double)large.memory / MIB, is_linear ? "" : "  TOO MUCH MEMORY");
    fflush(stdout);
    return is_linear;
}

int main(void)
{
    static const struct workload workloads[] = {
        {"bytes, at once", FORM_BYTES, 1000000, 0},
        {"bytes, in pieces of 4096", FORM_BYTES, 500000, 4096},
        {"bytes, one by one", FORM_BYTES, 500, 1},
        {"a list, at once", FORM_LIST, 200000, 0},
        {"a list, in pieces of 1000", FORM_LIST, 100000, 1000},
        {"a list, byte by byte", FORM_LIST, 200, 1},
        {"ragged lists, in pieces of 4096", FORM_RAGGED_LISTS, 100000, 4096},
    };
    printf("%-34s %10s %9s %9s %6s %9s %9s\n", "request", "bytes", "ms", "ms at 10x", "ratio", "MiB",
           "MiB at 10x");
    bool is_good = true;
    for (size_t i = 0; i < sizeof workloads / sizeof workloads[0]; i++) {
        is_good &= compare(&workloads[i]);
    }
    return !is_good;
}
