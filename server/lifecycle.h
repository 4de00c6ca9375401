/* Signals, faults, and the daemon's way from serving to its exit.
 *
 * SIGTERM passes through every phase in turn. A lost GPU goes straight to the drain, with a second in place
 * of the grace period. Work that outlasts either is answered in its absence, and the daemon then leaves
 * without waiting for threads that may never return. */
#ifndef SERVER_LIFECYCLE_H
#define SERVER_LIFECYCLE_H

#include "proto/failure.h"
#include "server/mailbox.h"

struct server;

enum phase {
    PHASE_SERVING,
    PHASE_LEAVING,  /* not ready, but serving until --drain-delay has passed */
    PHASE_DRAINING, /* not listening; new requests are refused while the accepted ones finish */
    PHASE_CLOSING,  /* connections send their last bytes */
};

struct lifecycle {
    enum phase phase;
    bool faulted;
    bool abandoned_work;
    bool settled;           /* at the end: nothing is left, so the engine's threads can be joined */
    struct failure refusal; /* why it is not ready */
    size_t accepted;        /* calls from before the drain whose replies have not gone */

    /* Private. */
    uint64_t phase_ends_ms;
    uv_timer_t step;
    uv_timer_t watchdog;
    uv_signal_t signals[3];
    struct errand fault;
    char fault_text[ENGINE_MESSAGE_SIZE];
};

/* Catches the signals from now on, to act on once the loop runs. Returns a libuv status. */
int lifecycle_init(struct server *server);

/* Tells the log and the service manager. The loop then runs until this module stops it. */
void lifecycle_announce_ready(struct server *server);

bool lifecycle_is_ready(const struct lifecycle *lifecycle);

/* The engine's on_fault, for any thread. The context is the server. */
void lifecycle_on_fault(void *context, const char *message);

#endif
