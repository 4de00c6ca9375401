/* gputopk_topk(), and the requests between gputopk_submit() and gputopk_collect(). Those are retried from
 * within gputopk_collect(), since the library has no thread of its own. */
#ifndef CLIENT_LIB_PIPELINE_H
#define CLIENT_LIB_PIPELINE_H

#include <gputopk/client.h>

/* Frees the requests that were never collected. The channel is closed. */
void pipeline_discard(gputopk_client *client);

#endif
