#include "server/engine/station.h"

#include "server/engine/task.h"
#include "server/engine/work.h"

static hub_counter *load_of(struct station *station, const struct engine_ticket *ticket)
{
    return ticket->quick ? &station->quick_load_ns : &station->bulk_load_ns;
}

void station_enter(struct station *station, const struct engine_ticket *ticket)
{
    station->requests++;
    station->tasks++;
    *load_of(station, ticket) += ticket->load_ns;
}

void station_leave(struct station *station, const struct engine_ticket *ticket)
{
    *load_of(station, ticket) -= ticket->load_ns;
    station->tasks--;
}

static void sweep(struct crew *crew, struct hub *hub, uint64_t now_ns)
{
    struct engine_link *link = crew_sweep(crew, hub->faulted ? UINT64_MAX : now_ns);
    while (link) {
        struct engine_task *task = task_of_link(link);
        link = link->next;
        if (task->work) {
            work_abandon(task->work);
        } else {
            task->status = task_check(hub, task, now_ns, task->message);
            task_end(task);
        }
    }
}

void station_sweep(struct station *station, struct hub *hub, uint64_t now_ns)
{
    sweep(&station->quick, hub, now_ns);
    sweep(&station->bulk, hub, now_ns);
}

void station_stop(struct station *station)
{
    crew_stop(&station->quick);
    crew_stop(&station->bulk);
}
