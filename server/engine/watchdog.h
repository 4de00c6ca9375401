/* A thread that makes its rounds every few milliseconds while there is work, and otherwise sleeps. It notices
 * what the busy threads cannot: a deadline that passes in a queue, and a GPU that does not answer. */
#ifndef SERVER_ENGINE_WATCHDOG_H
#define SERVER_ENGINE_WATCHDOG_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Returns whether any work is left to watch. `elapsed_ns` leaves out time in which the process was stopped.
 */
typedef bool watchdog_round(void *context, uint64_t elapsed_ns);

struct watchdog {
    watchdog_round *round;
    void *context;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock;
    pthread_cond_t wake;
    atomic_bool alerted; /* work has come since the last round began */
    bool asleep;
    bool stopping;
};

/* Starts a zeroed watchdog. Whether or not that succeeds, watchdog_stop() releases it. */
bool watchdog_start(struct watchdog *watchdog, watchdog_round *round, void *context);
void watchdog_stop(struct watchdog *watchdog);

/* Says that there is new work, which the next round must already be able to see. */
void watchdog_alert(struct watchdog *watchdog);

#endif
