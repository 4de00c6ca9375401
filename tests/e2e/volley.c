#include "tests/e2e/volley.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/socket.h>

void volley_make(struct volley *volley, uint64_t seed, size_t count, int64_t elements, const char *backend,
                 const struct shared_memory *memory)
{
    *volley = (struct volley){.count = count};
    struct shelf shelf =
        memory ? (struct shelf){memory->region, memory->bytes, 0, memory->size} : (struct shelf){0};
    for (uint32_t i = 0; i < count; i++) {
        uint64_t own_seed = seed * VOLLEY_MAX_TRIALS + i;
        struct rng rng = {own_seed + 1};
        trial_make(&volley->trials[i], own_seed, trial_spec_within(own_seed, elements),
                   rng_one_in(&rng, 6) ? TRIAL_PLAIN : TRIAL_BYTES, backend,
                   memory && !rng_one_in(&rng, 3) ? &shelf : NULL);
        params_pack(&volley->trials[i].params, i, "topk", &volley->bytes);
    }
}

struct sending {
    const msgpack_sbuffer *bytes;
    struct peer *peer;
    size_t piece;
};

/* On a thread of its own, since the daemon stops reading from a client that leaves its replies unread. A
 * failure here shows as a missing reply. */
static void *send_requests(void *argument)
{
    const struct sending *sending = argument;
    for (size_t sent = 0; sent < sending->bytes->size; sched_yield()) {
        size_t left = sending->bytes->size - sent;
        size_t size = sending->piece && sending->piece < left ? sending->piece : left;
        if (!peer_write(sending->peer, sending->bytes->data + sent, size, -1)) {
            break;
        }
        sent += size;
    }
    return NULL;
}

static const char *check_replies(struct volley *volley, struct peer *peer)
{
    bool is_answered[VOLLEY_MAX_TRIALS] = {false};
    for (size_t i = 0; i < volley->count; i++) {
        if (!peer_receive(peer)) {
            return peer->error;
        }
        if (peer->id >= volley->count || is_answered[peer->id]) {
            return *peer->error ? peer->error : "a reply to no waiting request";
        }
        is_answered[peer->id] = true;
        if (peer_failed_with(peer, "overloaded")) {
            volley->overloaded++;
            continue;
        }
        const char *fault = trial_check(&volley->trials[peer->id], peer->error, peer->result);
        if (fault) {
            return fault;
        }
    }
    return NULL;
}

bool volley_exchange(struct volley *volley, struct peer *peer, size_t piece)
{
    struct sending sending = {&volley->bytes, peer, piece};
    pthread_t sender;
    if (pthread_create(&sender, NULL, send_requests, &sending)) {
        snprintf(volley->fault, sizeof volley->fault, "cannot start a thread");
        return false;
    }
    const char *fault = check_replies(volley, peer);
    if (fault) {
        snprintf(volley->fault, sizeof volley->fault, "%s", fault);
        shutdown(peer->socket, SHUT_RDWR); /* so that the sender ends */
    }
    pthread_join(sender, NULL);
    return !fault;
}

void volley_free(struct volley *volley)
{
    for (size_t i = 0; i < volley->count; i++) {
        trial_free(&volley->trials[i]);
    }
    msgpack_sbuffer_destroy(&volley->bytes);
}
