/* Seeded requests with every option, one at a time, against the oracle. */
#include "tests/e2e/scenario.h"
#include "tests/e2e/trial.h"

#include <criterion/criterion.h>

#define USUAL_ELEMENTS 50000

static void try_one(const struct target *target, struct peer *peer, uint64_t seed, struct case_spec spec,
                    enum trial_form form, const struct shared_memory *memory)
{
    struct shelf shelf =
        memory ? (struct shelf){memory->region, memory->bytes, 0, memory->size} : (struct shelf){0};
    struct trial trial;
    trial_make(&trial, seed, spec, form, target->backend, memory ? &shelf : NULL);
    peer_call(peer, "topk", &trial.params);
    const char *fault = trial_check(&trial, peer->error, peer->result);
    cr_assert_null(fault, "%s", fault);
    trial_free(&trial);
}

void scenario_inline_requests(struct target *target)
{
    const char *addresses[] = {target->daemon.unix_address, target->daemon.tcp_address};
    for (uint64_t i = 0; i < 2; i++) {
        struct peer peer;
        cr_assert(peer_connect(&peer, addresses[i]), "%s", peer.error);
        for (uint64_t seed = 1000 * i; seed < 1000 * i + 300; seed++) {
            try_one(target, &peer, seed, trial_spec_within(seed, USUAL_ELEMENTS), TRIAL_BYTES, NULL);
        }
        peer_close(&peer);
    }
}

void scenario_plain_requests(struct target *target)
{
    struct peer peer;
    target_connect(target, &peer);
    for (uint64_t seed = 2000; seed < 2300; seed++) {
        try_one(target, &peer, seed, trial_spec_within(seed, USUAL_ELEMENTS), TRIAL_PLAIN, NULL);
    }
    peer_close(&peer);
}

void scenario_shared_memory(struct target *target)
{
    struct peer peer;
    struct shared_memory memory;
    target_connect(target, &peer);
    cr_assert(peer_attach(&peer, 2 << 20, &memory), "%s", peer.error);
    for (uint64_t seed = 3000; seed < 3500; seed++) {
        try_one(target, &peer, seed, trial_spec_within(seed, USUAL_ELEMENTS),
                seed % 8 ? TRIAL_BYTES : TRIAL_PLAIN, &memory);
    }
    shared_memory_unmap(&memory);
    peer_close(&peer);
}

/* Large enough to be staged, and to be shared among threads or blocks. */
void scenario_large_requests(struct target *target)
{
    static const struct case_spec specs[] = {
        {GPUTOPK_FLOAT32, 1, 1500001, 1000, PATTERN_NORMAL, 0},
        {GPUTOPK_BFLOAT16, 8, 151936, 50, PATTERN_NORMAL, 1},
        {CASE_ANY, 4000, 257, 200, CASE_ANY, 1},
    };
    struct peer peer;
    struct shared_memory memory;
    target_connect(target, &peer);
    cr_assert(peer_attach(&peer, 32 << 20, &memory), "%s", peer.error);
    for (uint64_t i = 0; i < sizeof specs / sizeof specs[0]; i++) {
        try_one(target, &peer, 4000 + i, specs[i], TRIAL_BYTES, NULL);
        try_one(target, &peer, 4100 + i, specs[i], TRIAL_BYTES, &memory);
    }
    try_one(target, &peer, 4200, (struct case_spec){CASE_ANY, 100, 3000, 3000, CASE_ANY, 0}, TRIAL_PLAIN,
            NULL);
    shared_memory_unmap(&memory);
    peer_close(&peer);
}
