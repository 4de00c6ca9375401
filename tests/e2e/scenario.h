/* What the end-to-end tests try, each on a daemon that is running and on one backend of it. A scenario
 * asserts with Criterion and leaves the daemon as it found it. */
#ifndef TESTS_E2E_SCENARIO_H
#define TESTS_E2E_SCENARIO_H

#include "tests/e2e/daemon.h"
#include "tests/e2e/peer.h"

struct target {
    struct daemon daemon;
    const char *backend; /* what requests ask for: "cpu", "gpu" or "auto" */
};

void target_connect(const struct target *target, struct peer *peer);

/* Asks for topk on the target's backend, with `more` written out as for params_parse(), and empties `params`.
 * Returns whether that succeeded. */
bool target_topk(const struct target *target, struct peer *peer, struct params *params, const char *more);

/* Copies a bin of the last result, which must have exactly `size` bytes. */
void result_copy(const struct peer *peer, const char *key, void *out, size_t size);

/* properties.c */
void scenario_inline_requests(struct target *target);
void scenario_plain_requests(struct target *target);
void scenario_shared_memory(struct target *target);
void scenario_large_requests(struct target *target);

/* draws.c */
void scenario_draws(struct target *target);

/* crowd.c */
void scenario_concurrent_clients(struct target *target);

/* examples.c */
void scenario_worked_examples(struct target *target);
void scenario_logits_sample(struct target *target);
void scenario_merging_shards(struct target *target);

/* endings.c */
void scenario_bad_requests(struct target *target);
void scenario_broken_streams(struct target *target);
void scenario_termination(struct target *target); /* this one ends the daemon */

#endif
