/* Many clients at once, so that requests of every kind share batches. */
#include "tests/e2e/scenario.h"
#include "tests/e2e/volley.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { CLIENTS = 32, ROUNDS = 3, REQUESTS = CLIENTS * ROUNDS * VOLLEY_MAX_TRIALS };

struct client {
    pthread_t thread;
    pthread_barrier_t *barrier;
    struct peer peer;
    struct shared_memory memory;
    struct volley volleys[ROUNDS];
    const char *fault;
};

static void *run_client(void *argument)
{
    struct client *client = argument;
    for (int round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(client->barrier);
        if (!client->fault && !volley_exchange(&client->volleys[round], &client->peer, 0)) {
            client->fault = client->volleys[round].fault;
        }
    }
    return NULL;
}

/* Every other client shares memory, in its first round; the rest come over TCP. */
static void prepare_client(const struct target *target, struct client *client, uint64_t number)
{
    bool is_local = number % 2;
    const char *address = is_local ? target->daemon.unix_address : target->daemon.tcp_address;
    cr_assert(peer_connect(&client->peer, address), "%s", client->peer.error);
    cr_assert(!is_local || peer_attach(&client->peer, 1 << 20, &client->memory), "%s", client->peer.error);
    for (uint64_t round = 0; round < ROUNDS; round++) {
        volley_make(&client->volleys[round], 1000 + number * ROUNDS + round, VOLLEY_MAX_TRIALS,
                    round ? 500 : 10000, target->backend, is_local && !round ? &client->memory : NULL);
    }
}

static void finish_client(struct client *client)
{
    pthread_join(client->thread, NULL);
    cr_expect_null(client->fault, "%s", client->fault);
    for (int round = 0; round < ROUNDS; round++) {
        cr_expect_eq(client->volleys[round].overloaded, 0);
        volley_free(&client->volleys[round]);
    }
    shared_memory_unmap(&client->memory);
    peer_close(&client->peer);
}

static void run_clients(const struct target *target)
{
    struct client *clients = calloc(CLIENTS, sizeof *clients);
    cr_assert_not_null(clients);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, CLIENTS);
    for (uint64_t i = 0; i < CLIENTS; i++) {
        clients[i].barrier = &barrier;
        prepare_client(target, &clients[i], i);
        cr_assert_eq(pthread_create(&clients[i].thread, NULL, run_client, &clients[i]), 0);
    }
    for (int i = 0; i < CLIENTS; i++) {
        finish_client(&clients[i]);
    }
    pthread_barrier_destroy(&barrier);
    free(clients);
}

void scenario_concurrent_clients(struct target *target)
{
    struct peer watcher;
    target_connect(target, &watcher);
    int64_t requests = -peer_counter(&watcher, "requests");
    int64_t batches = -peer_counter(&watcher, "batches");
    run_clients(target);
    requests += peer_counter(&watcher, "requests");
    batches += peer_counter(&watcher, "batches");
    peer_close(&watcher);

    cr_log_info("%s: %lld requests in %lld batches", target->backend, (long long)requests,
                (long long)batches);
    cr_assert_eq(requests, REQUESTS);
    cr_assert_gt(batches, 0);
    if (strcmp(target->backend, "gpu") == 0) {
        cr_assert_lt(batches, requests * 9 / 10); /* by more than the empty requests, which may need no run */
    }
}
