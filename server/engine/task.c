#include "server/engine/task.h"

#include "server/engine/route.h"
#include "server/engine/station.h"
#include "server/engine/thread.h"

#include <inttypes.h>

gputopk_status task_check(const struct hub *hub, const struct engine_task *task, uint64_t now_ns,
                          char *message)
{
    if (hub->faulted) {
        return hub_explain_fault(message);
    }
    if (task->cancelled) {
        return hub_explain(message, GPUTOPK_UNAVAILABLE, "the request was cancelled");
    }
    if (!task->started_ns && task->deadline_ns && task->deadline_ns <= now_ns) {
        return hub_explain(message, GPUTOPK_DEADLINE_EXCEEDED,
                           "timeout_ms: passed before the work could start");
    }
    return GPUTOPK_OK;
}

bool task_start(const struct hub *hub, struct engine_task *task, uint64_t now_ns)
{
    task->status = task_check(hub, task, now_ns, task->message);
    if (task->status != GPUTOPK_OK) {
        return false;
    }
    task->started_ns = now_ns;
    task->link.deadline_ns = 0;
    return true;
}

void task_report_nan(struct engine_task *task, int64_t nan_row)
{
    if (task->status == GPUTOPK_OK && nan_row >= 0) {
        task->status = hub_explain(task->message, GPUTOPK_INVALID_ARGUMENT,
                                   "data: row %" PRId64 " holds a NaN, and nan is raise", nan_row);
    }
}

void task_settle(struct engine_task *task)
{
    const struct engine_ticket *ticket = &task->ticket;
    task->ended_ns = thread_now_ns();
    if (ticket->cell && task->status == GPUTOPK_OK) {
        route_learn(ticket->cell, ticket->model_ns, task->ended_ns - ticket->issued_ns);
    }
    if (ticket->station) {
        station_leave(ticket->station, ticket);
    }
}

void task_end(struct engine_task *task)
{
    task_settle(task);
    task->done(task);
}
