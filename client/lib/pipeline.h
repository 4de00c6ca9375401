/* Making calls: blocking ones, and the requests between their submission and gputopk_collect(). Those are
 * retried from within gputopk_collect(), since the library has no thread of its own. */
#ifndef CLIENT_LIB_PIPELINE_H
#define CLIENT_LIB_PIPELINE_H

#include "client/lib/call.h"

/* Makes a call and waits for its result, which is NULL after a failure. `result` may be NULL. */
gputopk_status pipeline_run(gputopk_client *client, const struct call_method *method, void *arguments,
                            gputopk_result **result, struct failure *failure);

/* These two are the whole of a public call: they take a NULL client, and publish their failure. The second
 * copies the arguments. */
gputopk_status pipeline_call(gputopk_client *client, const struct call_method *method, void *arguments,
                             gputopk_result **result);
gputopk_status pipeline_submit(gputopk_client *client, const struct call_method *method,
                               const void *arguments, uint64_t tag);

/* Frees the requests that were never collected. The channel is closed. */
void pipeline_discard(gputopk_client *client);

#endif
