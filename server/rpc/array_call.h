/* A call to a method whose request or result holds arrays. Every such method takes the same steps:
 *
 *     decode    the message, into a request; long lists are decoded off the loop
 *     bind      the request's references to the session's regions, paying for any pages that those lack
 *     admit     the request, by what only the loop knows
 *     place     the result, once there is memory for it; off the loop if that writes many numbers
 *     run       the work, which ends with array_call_finish()
 *     encode    the reply; long plain lists again off the loop
 *
 * The message is consumed only when the work is run. So if memory is short at an earlier step, the call is
 * simply dropped, and starts afresh when the message is delivered again. From then on, a call keeps its
 * buffers and regions until its work has ended, even if its client has gone. */
#ifndef SERVER_RPC_ARRAY_CALL_H
#define SERVER_RPC_ARRAY_CALL_H

#include "server/rpc/bindings.h"
#include "server/rpc/session.h"

/* So many plain numbers take some tens of microseconds to write. */
enum { ARRAY_CALL_MAX_NUMBERS_ON_LOOP = 4096 };

/* What the common steps need to know of a request. It starts zeroed, and `decode` or `admit` fills it in. */
struct needs {
    enum block_use result_use;
    bool keeps_workspace;
    uint64_t data_bytes;
    size_t result_size;                 /* 0 if the reply needs no memory of its own */
    size_t working_size;                /* that the budget must have left beside the result */
    uint64_t placed_numbers;            /* that placing the result writes one by one, or as much work */
    uint64_t plain_numbers;             /* that the reply may encode one by one */
    const struct reference *references; /* NULL if none is present */
};

/* It begins a larger struct, and thousands may be in flight, so no part is written before it is needed. */
struct array_call {
    struct call call; /* first, so that closing the call frees it all */
    const struct array_method *method;
    struct errand errand; /* the method's, while it runs */
    struct delivery delivery;
    struct needs needs;
    uint64_t deadline_ns; /* 0 if there is none */
    struct block *workspace;
    struct bindings bindings;

    /* For the metrics. */
    gputopk_backend ran_on;
    uint64_t started_ns; /* 0 if the work never started */
    uint64_t ended_ns;

    /* Private. */
    bool is_admitted;
    size_t lacking;     /* bytes for the pages of regions, for which the budget had no room */
    size_t holes_limit; /* what its session may yet be charged for such pages */
    struct block *payloads[FRAME_MAX_PAYLOADS];

    struct failure failure; /* where each step says that it has failed */
};

/* What is particular to one such method. `views` has an entry for each reference. */
struct array_method {
    enum tally tally;
    size_t size; /* of its own struct, which begins with a struct array_call */
    size_t reference_count;
    size_t first_output; /* the references from this one on are written to */

    size_t (*workspace_size)(const struct message *message);
    bool (*is_slow_to_decode)(const struct message *message);
    void (*decode)(struct array_call *call);
    void (*bind)(struct array_call *call, const struct region_view *views);

    /* Optional. It returns false for a request that fails, and for one that has to wait, whose session it has
     * paused. After true, `release` is called once, when the call has no more use for what `admit` took. */
    bool (*admit)(struct array_call *call);
    void (*release)(struct array_call *call);

    void (*place)(struct array_call *call); /* optional */
    void (*run)(struct array_call *call);
    void (*encode)(struct array_call *call);
};

/* On return the message has been consumed or starved, or else the session is paused until it is. */
void array_call_start(struct session *session, const struct delivery *delivery,
                      const struct array_method *method);

/* For the loop, once the work has ended. */
void array_call_finish(struct array_call *self);

static inline struct service *array_call_service(const struct array_call *call)
{
    return call->call.session->service;
}

static inline uint64_t array_call_max_reply_bytes(const struct array_call *call)
{
    return array_call_service(call)->options->max_request_bytes;
}

/* Where a reference lies, or NULL for plain memory. */
static inline const struct engine_memory *array_call_place(const struct array_call *call, size_t reference)
{
    const struct region *region = reference < call->bindings.count ? call->bindings.regions[reference] : NULL;
    return region ? region->memory : NULL;
}

#endif
