/* One connection, and the requests on it. It knows messages and ids, but no params and no retry.
 *
 * A posted exchange waits in `unsent`, moves to `awaiting` with its last byte, and ends with its reply. Bytes
 * move only in channel_step(), which always reads while it cannot write; so a daemon that stops reading until
 * its replies are taken cannot deadlock us.
 *
 * A connection winds down in order where it can. After an answer that tells us the daemon is going, or may
 * read no further, the channel is *retiring*: it takes no new exchange, shuts down its sending side, and
 * still receives the replies that are owed. When the socket closes, all that is left fails. */
#ifndef CLIENT_LIB_CHANNEL_H
#define CLIENT_LIB_CHANNEL_H

#include "client/lib/decode.h"
#include "client/lib/encode.h"
#include "client/lib/inbox.h"
#include "proto/address.h"

#include <sys/queue.h>

TAILQ_HEAD(exchange_list, exchange);

/* Takes what it needs from a result, whose bytes do not outlast the call. */
typedef gputopk_status result_reader(void *context, struct span result, struct failure *failure);

struct client_method {
    const char *name;
    bool may_repeat;            /* also after a lost connection, when the daemon may have carried it out */
    result_reader *read_result; /* NULL if the result says nothing */
};

/* A request and its outcome. Its owner keeps it in place until it has ended or has been withdrawn. */
struct exchange {
    const struct client_method *method;
    void *context;
    struct outgoing request;
    struct exchange_list *ended_to; /* if set, the list that the exchange joins when it ends */

    enum { EXCHANGE_UNSENT, EXCHANGE_AWAITING, EXCHANGE_ENDED } state;
    struct failure outcome;     /* once it has ended; the text means nothing with GPUTOPK_OK */
    TAILQ_ENTRY(exchange) link; /* the channel's until it has ended */
    uint32_t id;
};

struct channel {
    int fd; /* -1 while closed */
    const struct address *address;
    size_t unsent_bytes;
    int64_t spin_ns; /* how long a wait for a reply polls before it sleeps; for the owner to set */

    /* Private. */
    struct exchange_list unsent;
    struct exchange_list awaiting;
    size_t first_sent; /* bytes of the first unsent exchange that have gone */
    uint32_t next_id;
    size_t withdrawn; /* replies still to come that nobody waits for */
    bool retiring;
    bool shut;             /* nothing more can be sent */
    struct failure ending; /* why it is about to close, once that is known */
    struct inbox inbox;
};

/* Begins a request that has no params yet. `context` is for the method's reader. */
void exchange_start(struct exchange *exchange, const struct client_method *method, void *context);

void channel_init(struct channel *channel);

/* Takes over a connected socket; the channel is closed. `address` is borrowed. */
void channel_open(struct channel *channel, int fd, const struct address *address);

/* Closes the socket, and ends every exchange with GPUTOPK_CONNECTION_LOST and `cause`. Twice is harmless. */
void channel_close(struct channel *channel, const char *cause);

/* Lets the exchanges that are posted finish, and takes no more. */
void channel_retire(struct channel *channel);

/* Whether it takes new exchanges. */
bool channel_is_usable(const struct channel *channel);

/* Whether any exchange has not ended. */
bool channel_is_busy(const struct channel *channel);

/* Queues an exchange, or ends it at once if the channel is not usable. */
void channel_post(struct channel *channel, struct exchange *exchange);

/* Sends and receives what it can, waiting until `deadline` if there is nothing. The channel is busy or
 * retiring. */
void channel_step(struct channel *channel, int64_t deadline);

/* Steps until the exchange has ended, and returns its outcome. At `deadline` it withdraws the exchange, and
 * fails with GPUTOPK_TIMED_OUT. */
gputopk_status channel_await(struct channel *channel, struct exchange *exchange, int64_t deadline,
                             struct failure *failure);

/* Posts and awaits. */
gputopk_status channel_call(struct channel *channel, struct exchange *exchange, int64_t deadline,
                            struct failure *failure);

/* Steps until no exchange is left, and closes the channel; or fails with GPUTOPK_TIMED_OUT. */
gputopk_status channel_finish(struct channel *channel, int64_t deadline, struct failure *failure);

/* Steps a retiring channel until the daemon has closed it, or fails with GPUTOPK_TIMED_OUT. */
gputopk_status channel_await_end(struct channel *channel, int64_t deadline, struct failure *failure);

/* Steps until nothing is left to send, or fails with GPUTOPK_TIMED_OUT. */
gputopk_status channel_flush(struct channel *channel, int64_t deadline, struct failure *failure);

/* Takes back an exchange that has not ended. Its reply, if one comes, is dropped. Taking back half a message
 * retires the channel. */
void channel_withdraw(struct channel *channel, struct exchange *exchange);

/* Sets and returns GPUTOPK_TIMED_OUT. */
gputopk_status channel_timed_out(const struct channel *channel, struct failure *failure);

#endif
