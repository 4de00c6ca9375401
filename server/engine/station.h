/* Where tasks queue for the CPU, or for one GPU.
 *
 * Quick tasks and bulk tasks have a queue and threads each, so that a small task never waits for a large one.
 * A quick task runs whole, in a batch. A bulk task runs in pieces and goes to the back of its queue after
 * each, so that large tasks take turns. */
#ifndef SERVER_ENGINE_STATION_H
#define SERVER_ENGINE_STATION_H

#include "server/engine/crew.h"
#include "server/engine/hub.h"

struct station {
    struct crew quick;
    struct crew bulk;

    /* The tasks that are queued or running, and how long they are expected to keep the station busy. */
    hub_counter tasks;
    hub_counter quick_load_ns;
    hub_counter bulk_load_ns;
    hub_counter requests; /* ever */
};

void station_enter(struct station *station, const struct engine_ticket *ticket);
void station_leave(struct station *station, const struct engine_ticket *ticket);

/* Ends the queued tasks whose deadline has passed; once a GPU is lost, all of them. */
void station_sweep(struct station *station, struct hub *hub, uint64_t now_ns);

void station_stop(struct station *station);

#endif
