#include "tests/e2e/soak/clients.h"

#include "tests/e2e/soak/collection.h"
#include "tests/e2e/volley.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum { REGION_SIZE = 1 << 20, USUAL_ELEMENTS = 5000, LARGE_ELEMENTS = 500000, LONGEST_SILENCE_MS = 45000 };

/* One connection of a client. */
struct visit {
    struct client *client;
    struct peer peer;
    struct shared_memory memory; /* unmapped unless the kind shares memory */
    struct rng rng;
};

static bool is_over(const struct client *client)
{
    return clock_seconds() >= client->deadline;
}

static void rest(const struct client *client, int64_t milliseconds)
{
    double left = (client->deadline - clock_seconds()) * 1000;
    if (left > 0) {
        poll(NULL, 0, left < (double)milliseconds ? (int)left : (int)milliseconds);
    }
}

static void report(struct visit *visit, const char *fault)
{
    struct client *client = visit->client;
    client->tally.faults++;
    fprintf(stderr, "%s client with seed %" PRIu64 ": %s\n", client_kind_name(client->kind), client->seed,
            fault);
}

static void draw_volley(struct visit *visit, struct volley *volley, int64_t most, int64_t elements)
{
    volley_make(volley, rng_next(&visit->rng) >> 16, (size_t)rng_between(&visit->rng, 1, most), elements,
                visit->client->backend, visit->memory.bytes ? &visit->memory : NULL);
}

static void exchange(struct visit *visit, int64_t most, int64_t elements, size_t piece)
{
    struct volley volley;
    draw_volley(visit, &volley, most, elements);
    if (volley_exchange(&volley, &visit->peer, piece)) {
        visit->client->tally.verified += volley.count - volley.overloaded;
        visit->client->tally.overloaded += volley.overloaded;
    } else {
        report(visit, volley.fault);
    }
    volley_free(&volley);
}

static void be_ordinary(struct visit *visit)
{
    do {
        bool is_large = rng_one_in(&visit->rng, 50);
        exchange(visit, is_large ? 1 : VOLLEY_MAX_TRIALS, is_large ? LARGE_ELEMENTS : USUAL_ELEMENTS, 0);
    } while (!visit->client->tally.faults && !is_over(visit->client) && !rng_one_in(&visit->rng, 20));
}

static void use_collection(struct visit *visit, collection_step *step)
{
    struct client *client = visit->client;
    do {
        if (step(client->collection, &visit->peer, &visit->rng, client->backend)) {
            client->tally.verified++;
        } else if (peer_failed_with(&visit->peer, "overloaded")) {
            client->tally.overloaded++;
        } else {
            report(visit, visit->peer.error);
        }
    } while (!client->tally.faults && !is_over(client) && !rng_one_in(&visit->rng, 50));
}

static void write_vectors(struct visit *visit)
{
    use_collection(visit, collection_write);
}

static void search_vectors(struct visit *visit)
{
    use_collection(visit, collection_search);
}

static void abandon_searches(struct visit *visit)
{
    for (int64_t left = rng_between(&visit->rng, 1, 8); left > 0; left--) {
        collection_send_search(visit->client->collection, &visit->peer, &visit->rng, visit->client->backend);
    }
}

static void trickle(struct visit *visit)
{
    exchange(visit, 2, 30, 1);
}

/* Sends what the socket takes without waiting, and says whether that was all. */
static bool offer(struct visit *visit, const char *bytes, size_t size)
{
    return send(visit->peer.socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)size;
}

/* Leaves at any byte, with earlier requests still in flight. */
static void disconnect(struct visit *visit)
{
    struct volley volley;
    draw_volley(visit, &volley, 4, 10 * USUAL_ELEMENTS);
    offer(visit, volley.bytes.data, (size_t)rng_between(&visit->rng, 1, (int64_t)volley.bytes.size));
    volley_free(&volley);
}

/* Asks for large replies until the daemon takes no more, and then keeps it waiting. */
static void never_read(struct visit *visit)
{
    struct params params = {0};
    params_parse(&params, "dtype: f32, shape: [16, 1024], k: 1024");
    params_reference(&params, "data", visit->memory.region, 0, sizeof(float[16][1024]));
    params_text(&params, "backend", visit->client->backend);
    msgpack_sbuffer request = {0};
    params_pack(&params, 0, "topk", &request);
    for (int i = 0; i < 200 && offer(visit, request.data, request.size); i++) {
    }
    msgpack_sbuffer_destroy(&request);
    params_free(&params);
    rest(visit->client, rng_size(&visit->rng, LONGEST_SILENCE_MS));
}

static void scribble_until_answered(struct visit *visit)
{
    struct pollfd answer = {.fd = visit->peer.socket, .events = POLLIN};
    uint64_t *words = (uint64_t *)visit->memory.bytes;
    double start = clock_seconds();
    do {
        uint64_t word = rng_next(&visit->rng);
        for (size_t i = 0; i < REGION_SIZE / sizeof *words; i++) {
            words[i] = word * i;
        }
        /* Without a pause at first, since most calls are over within a few milliseconds. */
    } while (poll(&answer, 1, clock_seconds() - start < 0.005 ? 0 : 5) == 0 &&
             clock_seconds() - start < PATIENCE_SECONDS);
}

/* Its answer may be nonsense, but it must get one. */
static void rewrite(struct visit *visit)
{
    struct case_spec spec = case_spec_any();
    struct shelf shelf = {visit->memory.region, visit->memory.bytes, 0, visit->memory.size};
    struct trial trial;
    spec.rows = rng_between(&visit->rng, 1, 4);
    spec.n = rng_between(&visit->rng, 1000, 25000);
    trial_make(&trial, rng_next(&visit->rng), spec, TRIAL_BYTES, visit->client->backend, &shelf);
    peer_send(&visit->peer, "topk", &trial.params);
    scribble_until_answered(visit);
    bool has_reply = peer_receive(&visit->peer);
    const char *error = visit->peer.error;
    if (!has_reply ||
        (*error && !strstr(error, "holds a NaN") && !peer_failed_with(&visit->peer, "overloaded"))) {
        report(visit, error);
    }
    trial_free(&trial);
}

/* Random bytes, or requests with a few bytes changed, which get further. */
static void send_rubbish(struct visit *visit)
{
    struct volley volley;
    draw_volley(visit, &volley, 4, 50);
    int64_t size = (int64_t)volley.bytes.size;
    for (int64_t changes = rng_one_in(&visit->rng, 3) ? size : rng_between(&visit->rng, 1, 4); changes;
         changes--) {
        volley.bytes.data[rng_between(&visit->rng, 0, size - 1)] = (char)rng_next(&visit->rng);
    }
    offer(visit, volley.bytes.data, volley.bytes.size);
    volley_free(&volley);
    shutdown(visit->peer.socket, SHUT_WR);
    while (peer_receive(&visit->peer)) {
    }
    if (strcmp(visit->peer.error, "the daemon closed the connection") != 0) {
        report(visit, visit->peer.error);
    }
}

static const struct kind {
    const char *name;
    void (*behave)(struct visit *visit);
    enum { OVER_UNIX, OVER_TCP, WITH_REGION } link;
} kinds[] = {
    {"inline", be_ordinary, OVER_UNIX},          {"tcp", be_ordinary, OVER_TCP},
    {"shared memory", be_ordinary, WITH_REGION}, {"writing", write_vectors, OVER_UNIX},
    {"searching", search_vectors, OVER_TCP},     {"abandoning", abandon_searches, OVER_UNIX},
    {"byte at a time", trickle, OVER_TCP},       {"disconnecting", disconnect, WITH_REGION},
    {"never reading", never_read, WITH_REGION},  {"rewriting", rewrite, WITH_REGION},
    {"rubbish", send_rubbish, OVER_UNIX},
};

enum { ORDINARY_KINDS = 5 };

const size_t client_kind_count = sizeof kinds / sizeof kinds[0];

const char *client_kind_name(size_t kind)
{
    return kinds[kind].name;
}

size_t client_kind_of(size_t number)
{
    return number % 2 ? ORDINARY_KINDS + number / 2 % (client_kind_count - ORDINARY_KINDS)
                      : number / 2 % ORDINARY_KINDS;
}

static void pay_visit(struct visit *visit)
{
    struct client *client = visit->client;
    const struct kind *kind = &kinds[client->kind];
    if (!peer_connect(&visit->peer,
                      kind->link == OVER_TCP ? client->daemon->tcp_address : client->daemon->unix_address)) {
        report(visit, visit->peer.error);
        return;
    }
    client->tally.connections++;
    if (kind->link != WITH_REGION || peer_attach(&visit->peer, REGION_SIZE, &visit->memory)) {
        kind->behave(visit);
    } else {
        report(visit, visit->peer.error);
    }
    shared_memory_unmap(&visit->memory);
    peer_close(&visit->peer);
}

void *client_run(void *client)
{
    struct visit visit = {.client = client};
    visit.rng.state = visit.client->seed;
    do {
        pay_visit(&visit);
        rest(visit.client, rng_between(&visit.rng, 0, 200));
    } while (!visit.client->tally.faults && !is_over(visit.client));
    return NULL;
}
