/* One call of a method, from the caller's arguments to its result, over however many attempts. What is
 * particular to a method is its struct call_method, in client/lib/methods. */
#ifndef CLIENT_LIB_CALL_H
#define CLIENT_LIB_CALL_H

#include "client/lib/session.h"

struct call {
    struct exchange exchange; /* first, so that call_of() is a cast */
    const struct call_method *method;
    gputopk_client *client;
    void *arguments;        /* the method's own struct */
    gputopk_result *result; /* once the exchange has ended well; the call's until it is taken */

    /* For the method's `prepare` to set. */
    struct array *arrays; /* within the arguments; routed for each attempt, and released at the end */
    size_t array_count;
    size_t extra_text; /* what the request may need beyond OUTGOING_TEXT_SIZE */

    /* For a submitted request. */
    uint64_t tag;
    uint32_t retries;
    int64_t retry_time;

    void *text; /* private */
};

struct call_method {
    struct client_method wire; /* its reader is given the call, and sets `result` */
    size_t arguments_size;

    /* Checks the arguments and holds their arrays, without a word to the daemon. What the caller does not
     * lend beyond its call is copied now. NULL if there is nothing to do. */
    gputopk_status (*prepare)(struct call *call, struct failure *failure);

    /* Adds the fields, once the arrays have been routed. NULL if there are none. */
    void (*encode)(const void *arguments, struct outgoing *request);

    /* Called as the request is posted: how long to poll for the reply. NULL for not at all. */
    int64_t (*spin_us)(struct call *call);
};

/* `arguments` stays in place until the call is destroyed, which is needed even if this fails. */
gputopk_status call_init(struct call *call, gputopk_client *client, const struct call_method *method,
                         void *arguments, struct failure *failure);

/* For `prepare`: holds each of the call's arrays from `first` up to `end`. */
gputopk_status call_hold(struct call *call, size_t first, size_t end, struct failure *failure);

/* Attaches the regions that the call needs, encodes it for the present connection, and posts it. After a
 * failure it is not posted. */
gputopk_status call_post(struct call *call, int64_t deadline, struct failure *failure);

static inline struct call *call_of(struct exchange *exchange)
{
    return (struct call *)exchange;
}

/* Moves the result to `*result`, unless that is NULL. */
void call_take_result(struct call *call, gputopk_result **result);

/* Releases what the call holds. Its exchange is not on the channel. */
void call_destroy(struct call *call);

#endif
