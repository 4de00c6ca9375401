/* The collection that the soak's writers and searchers share, and the journal of its versions, to which each
 * search is held. Any thread may write or search. */
#ifndef TESTS_E2E_SOAK_COLLECTION_H
#define TESTS_E2E_SOAK_COLLECTION_H

#include "tests/e2e/daemon.h"
#include "tests/e2e/peer.h"
#include "tests/support/rng.h"

struct shared_collection;

/* These print what goes wrong. The seed chooses the metric and the vectors. */
struct shared_collection *collection_create(const struct daemon *daemon, uint64_t seed);
bool collection_drop(struct shared_collection *collection, const struct daemon *daemon); /* and frees it */

/* Makes one random request and checks its reply, or leaves the reason in the peer's `error`. */
typedef bool collection_step(struct shared_collection *collection, struct peer *peer, struct rng *rng,
                             const char *backend);
collection_step collection_write;
collection_step collection_search;
collection_step collection_send_search; /* and reads no reply */

#endif
