#include "server/rpc/task_call.h"

#include "server/base/container.h"

_Static_assert((int)ROWS_SLOTS <= (int)BINDINGS_MAX, "raise BINDINGS_MAX");

void task_call_expect(struct task_call *call, const struct rows_request *request)
{
    call->backend = request->backend;
    call->base.needs = (struct needs){
        .result_use = request->backend == GPUTOPK_BACKEND_CPU ? BLOCK_FOR_HOST : BLOCK_FOR_DEVICE,
        .keeps_workspace = request->workspace_used > 0,
        .data_bytes = request->data_bytes,
        .result_size = request->result_size,
        .placed_numbers = request->placed_numbers,
        .plain_numbers = request->encoded_numbers,
        .references = request->has_references ? request->references : NULL,
    };
}

static void on_run(struct errand *errand)
{
    struct task_call *self = CONTAINER_OF(errand, struct task_call, base.errand);
    struct array_call *base = &self->base;
    base->ran_on = self->task.ran_on;
    base->started_ns = base->started_ns ? base->started_ns : self->task.started_ns;
    base->ended_ns = self->task.ended_ns;
    struct piece next;
    if (self->task.failure.status != GPUTOPK_OK) {
        base->failure = self->task.failure;
    } else if (self->prepare_next && self->prepare_next(self, &next)) {
        if (call_is_wanted(&base->call)) {
            task_call_run(self, &next, self->prepare_next);
            return;
        }
        failure_set(&base->failure, GPUTOPK_UNAVAILABLE, "the request was cancelled");
    }
    base->call.task = NULL;
    array_call_finish(base);
}

static void on_engine_done(struct engine_task *task)
{
    mailbox_post(&CONTAINER_OF(task, struct task_call, task)->base.errand);
}

void task_call_run(struct task_call *call, const struct piece *whole,
                   bool (*prepare_next)(struct task_call *call, struct piece *whole))
{
    struct array_call *base = &call->base;
    const struct session *session = base->call.session;
    struct service *service = session->service;
    struct engine_task *task = memset(&call->task, 0, offsetof(struct engine_task, failure.text));
    task->whole = *whole;
    task->backend = call->backend;
    task->deadline_ns = base->deadline_ns;
    task->held = base->call.held;
    task->continues = base->started_ns != 0;
    task->only_user = session->call_count == 1 && session_is_only_user(session);
    task->alone = session->call_count == 1 && base->delivery.is_alone;
    task->done = on_engine_done;
    call->prepare_next = prepare_next;
    base->call.task = task;
    mailbox_expect(service->mailbox, &base->errand, on_run);
    if (engine_submit(service->engine, task)) {
        mailbox_finish(&base->errand);
    } else if (task->ran_on == GPUTOPK_BACKEND_GPU) { /* CPU work has a better use for the core */
        mailbox_watch(service->mailbox, MAILBOX_GPU_WATCH_NS);
    }
}
