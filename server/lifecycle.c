#include "server/lifecycle.h"

#include "server/log.h"
#include "server/net/listener.h"
#include "server/server.h"
#include "server/system/systemd.h"

#include <signal.h>

enum { STEP_MS = 2, FAULT_GRACE_MS = 1000, CLOSING_MS = 5000, HURRIED_CLOSING_MS = 1000 };

bool lifecycle_is_ready(const struct lifecycle *lifecycle)
{
    return lifecycle->phase == PHASE_SERVING;
}

static void on_step(uv_timer_t *timer);

static void enter(struct server *server, enum phase phase, uint64_t duration_ms)
{
    struct lifecycle *lifecycle = &server->lifecycle;
    if (lifecycle->phase == PHASE_SERVING) {
        systemd_notify("STOPPING=1");
    }
    if (phase == PHASE_DRAINING) {
        listeners_close(server, LISTENER_RPC);
    }
    lifecycle->phase = phase;
    lifecycle->phase_ends_ms = uv_now(&server->loop) + duration_ms;
    uv_timer_start(&lifecycle->step, on_step, phase == PHASE_LEAVING ? duration_ms : STEP_MS, STEP_MS);
}

static void abandon_calls(struct connection *connection)
{
    struct lifecycle *lifecycle = &connection->server->lifecycle;
    lifecycle->abandoned_work |= !list_is_empty(&connection->unanswered);
    calls_abandon(connection, &lifecycle->refusal);
}

static void give_last_turn(struct connection *connection)
{
    connection->readable = true;
    roster_schedule(connection);
}

static void drain(struct server *server, bool overdue)
{
    struct lifecycle *lifecycle = &server->lifecycle;
    /* After a fault the whole grace is spent, so that probes and clients get to hear of it. */
    if (!overdue && (lifecycle->accepted > 0 || lifecycle->faulted)) {
        return;
    }
    if (lifecycle->accepted > 0) {
        log_warning("giving up on %zu requests that are unfinished, or whose replies are unread",
                    lifecycle->accepted);
        roster_each(&server->roster, abandon_calls);
    }
    enter(server, PHASE_CLOSING, overdue ? HURRIED_CLOSING_MS : CLOSING_MS);
    roster_each(&server->roster, give_last_turn);
}

static void close_down(struct server *server, bool overdue)
{
    struct lifecycle *lifecycle = &server->lifecycle;
    if (server->roster.count > 0) {
        if (overdue) {
            roster_each(&server->roster, connection_close);
            lifecycle->phase_ends_ms = uv_now(&server->loop) + HURRIED_CLOSING_MS;
        }
        return;
    }
    pool_evict(&server->pool);
    uv_timer_stop(&server->pool.sweep);
    lifecycle->settled =
        !lifecycle->faulted && server->roster.closing == 0 && server->mailbox.outstanding == 0;
    if (lifecycle->settled || overdue || lifecycle->abandoned_work || lifecycle->faulted) {
        uv_timer_stop(&lifecycle->step);
        uv_stop(&server->loop);
    }
}

static void on_step(uv_timer_t *timer)
{
    struct server *server = CONTAINER_OF(timer, struct server, lifecycle.step);
    bool overdue = uv_now(timer->loop) >= server->lifecycle.phase_ends_ms;
    if (server->lifecycle.phase == PHASE_LEAVING) {
        enter(server, PHASE_DRAINING, server->options.grace_period_ms);
        log_info("draining: new requests are refused, and %zu are under way", server->lifecycle.accepted);
    } else if (server->lifecycle.phase == PHASE_DRAINING) {
        drain(server, overdue);
    } else {
        close_down(server, overdue);
    }
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct server *server = handle->data;
    if (server->lifecycle.phase == PHASE_CLOSING) {
        return;
    }
    if (number == SIGHUP) {
        keyring_reload(&server->keyring, &server->mailbox);
    } else if (server->lifecycle.phase == PHASE_SERVING) {
        failure_set(&server->lifecycle.refusal, GPUTOPK_UNAVAILABLE, "the daemon is shutting down");
        enter(server, PHASE_LEAVING, server->options.drain_delay_ms);
        log_info("stopping on %s", number == SIGTERM ? "SIGTERM" : "SIGINT");
    }
}

static void on_fault_posted(struct errand *errand)
{
    struct server *server = CONTAINER_OF(errand, struct server, lifecycle.fault);
    struct lifecycle *lifecycle = &server->lifecycle;
    lifecycle->faulted = true;
    failure_set(&lifecycle->refusal, GPUTOPK_UNAVAILABLE, "the daemon is stopping after a fault: %s",
                lifecycle->fault_text);
    log_error("stopping after a fault: %s", lifecycle->fault_text);
    if (lifecycle->phase != PHASE_CLOSING) {
        enter(server, PHASE_DRAINING, FAULT_GRACE_MS);
    }
}

void lifecycle_on_fault(void *context, const char *message)
{
    struct server *server = context;
    struct lifecycle *lifecycle = &server->lifecycle;
    snprintf(lifecycle->fault_text, sizeof lifecycle->fault_text, "%s", message);
    mailbox_interrupt(&server->mailbox, &lifecycle->fault, on_fault_posted);
}

int lifecycle_init(struct server *server)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    struct lifecycle *lifecycle = &server->lifecycle;
    uv_timer_init(&server->loop, &lifecycle->step);
    uv_timer_init(&server->loop, &lifecycle->watchdog);
    signal(SIGPIPE, SIG_IGN);
    int error = 0;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers && error == 0; i++) {
        uv_signal_t *handle = &lifecycle->signals[i];
        handle->data = server;
        error = uv_signal_init(&server->loop, handle);
        error = error ? error : uv_signal_start(handle, on_signal, numbers[i]);
    }
    return error;
}

static void on_watchdog(uv_timer_t *timer)
{
    (void)timer;
    systemd_notify("WATCHDOG=1");
}

void lifecycle_announce_ready(struct server *server)
{
    uint64_t interval_ms = (systemd_watchdog_ms() + 1) / 2;
    if (interval_ms > 0) {
        uv_timer_start(&server->lifecycle.watchdog, on_watchdog, interval_ms, interval_ms);
    }
    systemd_notify("READY=1");
    log_info("ready");
}
