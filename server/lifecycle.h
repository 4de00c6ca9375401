/* Signals, faults, and the daemon's way from serving to its exit.
 *
 * SIGTERM passes through every phase in turn. A lost GPU goes straight to the drain, with a second in place
 * of the grace period. Work that outlasts either is given up and its clients told, and the daemon then leaves
 * without waiting for threads that may never return. */
#ifndef SERVER_LIFECYCLE_H
#define SERVER_LIFECYCLE_H

#include "server/net/listener.h"
#include "server/net/roster.h"

/* Fill in the first part, and zero the rest. */
struct lifecycle {
    struct service *service; /* whose phase it sets */
    struct listeners *listeners;
    struct roster *roster;

    /* At the end. */
    bool abandoned_work;
    bool settled; /* nothing is left, so the other threads can be joined */

    /* Private. */
    bool has_announced;
    uint64_t phase_ends_ms;
    uv_timer_t step;
    uv_timer_t watchdog;
    uv_signal_t signals[3];
    struct errand fault;
    char fault_text[FAILURE_TEXT_SIZE];
};

/* Catches the signals from now on, to act on once the loop runs. Returns a libuv status. */
int lifecycle_start(struct lifecycle *lifecycle);

/* Tells the log and the service manager, the first time that it finds the daemon ready. Until then, the
 * manager is asked for more time. */
void lifecycle_announce(struct lifecycle *lifecycle);

/* The engine's on_fault, for any thread. The context is the lifecycle. */
void lifecycle_on_fault(void *context, const char *message);

#endif
