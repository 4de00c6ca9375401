/* An array call whose work is a task in the engine, or several in turn. */
#ifndef SERVER_RPC_TASK_CALL_H
#define SERVER_RPC_TASK_CALL_H

#include "proto/rows.h"
#include "server/rpc/array_call.h"

struct task_call {
    struct array_call base;
    gputopk_backend backend;
    bool (*prepare_next)(struct task_call *call, struct piece *whole);
    struct engine_task task;
};

/* After a request has been decoded. */
void task_call_expect(struct task_call *call, const struct rows_request *request);

/* Runs `whole`, and then each that `prepare_next`, which may be NULL, gives before it returns false. */
void task_call_run(struct task_call *call, const struct piece *whole,
                   bool (*prepare_next)(struct task_call *call, struct piece *whole));

#endif
