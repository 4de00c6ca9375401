/* A call to a method that runs a task in the engine. Every such method takes the same steps:
 *
 *     decode    the message, into a request; long plain lists are decoded off the loop
 *     bind      the request's references to the session's regions, paying for any pages that those lack
 *     place     the result, once there is memory for it; off the loop if that writes many numbers
 *     prepare   a task; after its run, any further one
 *     encode    the reply, after the run; long plain lists again off the loop
 *
 * The message is consumed only when the task is submitted. So if memory is short at an earlier step, the call
 * is simply dropped, and starts afresh when the message is delivered again. Once submitted, a call keeps its
 * buffers and regions until the engine hands the task back, even if its client has gone. */
#ifndef SERVER_RPC_TASK_CALL_H
#define SERVER_RPC_TASK_CALL_H

#include "server/rpc/bindings.h"
#include "server/rpc/session.h"

/* What the common steps need to know of a decoded request. */
struct task_needs {
    gputopk_backend backend;
    uint64_t data_bytes;
    bool keeps_workspace;
    size_t result_size;
    uint64_t placed_numbers;            /* that placing the result writes one by one */
    uint64_t plain_numbers;             /* that the reply may encode one by one */
    const struct reference *references; /* NULL if none is present */
};

static inline struct task_needs task_needs_of_rows(const struct rows_request *request)
{
    return (struct task_needs){
        .backend = request->backend,
        .data_bytes = request->data_bytes,
        .keeps_workspace = request->workspace_used > 0,
        .result_size = request->result_size,
        .placed_numbers = request->placed_numbers,
        .plain_numbers = request->encoded_numbers,
        .references = request->has_references ? request->references : NULL,
    };
}

/* What is particular to one such method. `request` is its own struct, of `request_size` bytes. The arrays
 * `views` and `places` have an entry for each reference. */
struct task_method {
    enum tally tally;
    size_t request_size;
    size_t reference_count;
    size_t first_output; /* the references from this one on are written to */

    size_t (*workspace_size)(const struct message *message);
    bool (*is_slow_to_decode)(const struct message *message);
    gputopk_status (*decode)(void *request, const struct message *message, void *workspace,
                             uint64_t max_reply_bytes, struct task_needs *needs, struct failure *failure);
    gputopk_status (*bind)(void *request, const struct region_view *views, struct failure *failure);
    void (*place)(void *request, void *result); /* optional */
    struct piece (*prepare)(void *request, void *result, const struct engine_memory *const *places);
    bool (*prepare_next)(void *request, struct piece *whole); /* optional; false once no task is left */
    gputopk_status (*encode)(const void *request, gputopk_backend ran_on, struct reply *reply,
                             struct failure *failure);
};

/* On return the message has been consumed or starved, or else the session is paused until it is. */
void task_call_start(struct session *session, const struct delivery *delivery,
                     const struct task_method *method);

#endif
