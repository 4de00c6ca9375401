/* A client across its connections: connecting again, authenticating, and when to retry. */
#ifndef CLIENT_LIB_SESSION_H
#define CLIENT_LIB_SESSION_H

#include "client/lib/dial.h"
#include "client/lib/region.h"

struct gputopk_client {
    gputopk_config config; /* without its strings */
    char *token;           /* or NULL */
    struct address_choices choices;
    struct address_text address;
    struct channel channel;
    struct regions regions;
    size_t request_limit; /* the daemon's; 0 until it has been asked for on this connection */

    /* Guesses at the next call, from the last of its kind. */
    uint32_t last_backend; /* of topk or sample */
    bool last_search_was_quick;

    /* Each submitted request is on the channel, or in one of these lists. */
    struct exchange_list ended;
    struct exchange_list to_retry;
    size_t pending;
};

/* The deadline of a call that starts now. */
int64_t session_deadline(const gputopk_client *client);

/* Makes the channel usable: lets a retiring connection finish, then connects and authenticates. */
gputopk_status session_connect(gputopk_client *client, int64_t deadline, struct failure *failure);

/* When to try again after a failure, given the retries made so far; DEADLINE_NEVER for not at all. `method`
 * is NULL for the client's own work of connecting and attaching, which may always be repeated. */
int64_t session_retry_time(const gputopk_client *client, const struct client_method *method,
                           gputopk_status status, uint32_t retries);

/* One try at a call, on a usable channel. */
typedef gputopk_status session_attempt(gputopk_client *client, void *context, int64_t deadline,
                                       struct failure *failure);

/* Connects if need be and makes the attempt, if there is one, as often as the configuration allows. */
gputopk_status session_run(gputopk_client *client, const struct client_method *method,
                           session_attempt *attempt, void *context, struct failure *failure);

/* The most bytes that the daemon takes in one request. It asks once for each connection. */
gputopk_status session_request_limit(gputopk_client *client, size_t *limit, struct failure *failure);

/* The whole of a public call: runs an exchange so, and publishes its failure. `client` may be NULL. */
gputopk_status session_call(gputopk_client *client, struct exchange *exchange);

#endif
