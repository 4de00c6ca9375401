/* A queue and the threads that serve it, first come first served.
 *
 * A thread that runs out of work watches the queue for a moment before it sleeps, since waking one costs more
 * than a small selection. An idle crew uses no CPU. */
#ifndef SERVER_ENGINE_CREW_H
#define SERVER_ENGINE_CREW_H

#include "server/engine/engine.h"

#include <pthread.h>

struct crew_config {
    const char *name;
    unsigned size;

    /* A thread takes as many links as these allow, and always at least one. */
    size_t max_count;
    size_t max_weight;

    unsigned max_watchers;
    uint64_t watch_ns;

    /* Given a list that ends in NULL, and which of the crew's threads this is. */
    void (*serve)(void *context, unsigned member, struct engine_link *links);
    /* Optional: called once when a thread has had no work for `rest_ns`. */
    void (*rest)(void *context, unsigned member);
    uint64_t rest_ns;
    void *context;
};

struct crew {
    struct crew_config config;
    struct crew_member *members;
    unsigned started;

    pthread_mutex_t lock; /* guards all below; `length` may be read without it */
    pthread_cond_t wake;
    struct engine_link *head;
    struct engine_link **tail;
    atomic_size_t length;
    uint64_t earliest_ns; /* no queued link has an earlier deadline */
    unsigned watchers;
    bool stopping;
};

/* Starts a zeroed crew. Whether or not that succeeds, crew_stop() releases it. */
bool crew_start(struct crew *crew, const struct crew_config *config);

/* Serves what is queued, then joins the threads. Harmless on a crew that was never started. */
void crew_stop(struct crew *crew);

void crew_push(struct crew *crew, struct engine_link *link);

/* Wakes up to `count` threads to watch the queue, for work that is about to spread. */
void crew_rouse(struct crew *crew, unsigned count);

/* Removes and lists the links whose deadline is no later than `now_ns`. UINT64_MAX removes all. */
struct engine_link *crew_sweep(struct crew *crew, uint64_t now_ns);

#endif
