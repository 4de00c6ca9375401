/* Choosing between the CPU and a GPU: a task goes where it is expected to finish first.
 *
 * The expectation is the wait in the queue plus the run. A rough model gives the run from the bytes, where
 * they lie and the number of winners. Since machines differ several times over, each kind of task (its size,
 * its share of winners, and whether it is pinned) has a cell that scales the model by what such tasks really
 * took when they had a backend to themselves. The backend that seems slower is tried again now and then while
 * it is idle, so that a wrong belief does not last. */
#ifndef SERVER_ENGINE_ROUTE_H
#define SERVER_ENGINE_ROUTE_H

#include "server/engine/slice.h"
#include "server/engine/station.h"

enum { ROUTE_SIZES = 36, ROUTE_SHARES = 6 };

struct route_cell {
    _Atomic double scale; /* of the model; unset without samples */
    atomic_uint samples;
    unsigned passed_over; /* for the loop alone */
};

/* Starts zeroed. */
struct router {
    struct route_cell cells[2][2][ROUTE_SIZES][ROUTE_SHARES]; /* by backend, then by whether it is pinned */
};

/* The modelled time of a slice on one thread. */
uint64_t route_cpu_work_ns(const struct slice *slice);

/* What to expect of a task at a station. The ticket is complete but for `issued_ns`. */
struct route_offer {
    struct engine_ticket ticket;
    struct route_cell *cell;
    uint64_t work_ns; /* on the CPU, route_cpu_work_ns() */
    uint64_t run_ns;
    uint64_t wait_ns;
};

struct route_offer route_offer_cpu(struct router *router, const struct hub *hub, struct station *station,
                                   const struct slice *slice);
struct route_offer route_offer_gpu(struct router *router, const struct hub *hub, struct station *station,
                                   const struct slice *slice);

const struct route_offer *route_choose(const struct route_offer *cpu, const struct route_offer *gpu);

/* Any thread may call this. Where two race, one sample is lost. */
void route_learn(struct route_cell *cell, uint64_t model_ns, uint64_t took_ns);

#endif
