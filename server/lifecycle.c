#include "server/lifecycle.h"

#include "server/base/container.h"
#include "server/base/log.h"

#include <signal.h>
#include <string.h>
#include <systemd/sd-daemon.h>

enum {
    STEP_MS = 2,
    LOADING_NOTICE_MS = 1000,
    FAULT_GRACE_MS = 1000,
    CLOSING_MS = 5000,
    HURRIED_CLOSING_MS = 1000
};

static void notify(const char *state)
{
    int result = sd_notify(false, state);
    if (result < 0) {
        log_limited(LOG_LEVEL_WARNING, "cannot notify the service manager: %s", strerror(-result));
    }
}

static void on_step(uv_timer_t *timer);

static void enter(struct lifecycle *lifecycle, enum phase phase, uint64_t duration_ms)
{
    struct service *service = lifecycle->service;
    if (service->phase == PHASE_SERVING) {
        notify("STOPPING=1");
    }
    if (phase == PHASE_DRAINING) {
        listeners_close(lifecycle->listeners, LISTENER_RPC);
        store_stop(service->store);
    }
    service->phase = phase;
    lifecycle->phase_ends_ms = uv_now(service->loop) + duration_ms;
    uv_timer_start(&lifecycle->step, on_step, phase == PHASE_LEAVING ? duration_ms : STEP_MS, STEP_MS);
}

static void abandon_calls(struct lifecycle *lifecycle)
{
    struct connection *connection = NULL;
    TAILQ_FOREACH (connection, &lifecycle->roster->connections, link) {
        lifecycle->abandoned_work |= !TAILQ_EMPTY(&connection->session.unanswered);
        session_abandon(&connection->session, &lifecycle->service->refusal);
    }
}

static void give_last_turn(struct connection *connection)
{
    connection->readable = true;
    roster_schedule(connection);
}

static void drain(struct lifecycle *lifecycle, bool overdue)
{
    const struct service *service = lifecycle->service;
    /* After a fault the whole grace is spent, so that probes and clients get to hear of it. */
    if (!overdue && (service->accepted > 0 || service->faulted)) {
        return;
    }
    if (service->accepted > 0) {
        log_warning("giving up on %zu requests that are unfinished, or whose replies are unread",
                    service->accepted);
        abandon_calls(lifecycle);
    }
    enter(lifecycle, PHASE_CLOSING, overdue ? HURRIED_CLOSING_MS : CLOSING_MS);
    roster_each(lifecycle->roster, give_last_turn);
}

static void close_down(struct lifecycle *lifecycle, bool overdue)
{
    struct service *service = lifecycle->service;
    if (service->session_count > 0) {
        if (overdue) {
            roster_each(lifecycle->roster, connection_close);
            lifecycle->phase_ends_ms = uv_now(service->loop) + HURRIED_CLOSING_MS;
        }
        return;
    }
    block_pool_evict(service->blocks);
    uv_timer_stop(&service->blocks->sweep);
    lifecycle->settled =
        !service->faulted && lifecycle->roster->closing == 0 && service->mailbox->outstanding == 0;
    if (lifecycle->settled || overdue || lifecycle->abandoned_work || service->faulted) {
        uv_timer_stop(&lifecycle->step);
        uv_stop(service->loop);
    }
}

static void on_step(uv_timer_t *timer)
{
    struct lifecycle *lifecycle = CONTAINER_OF(timer, struct lifecycle, step);
    const struct service *service = lifecycle->service;
    bool overdue = uv_now(timer->loop) >= lifecycle->phase_ends_ms;
    if (service->phase == PHASE_LEAVING) {
        enter(lifecycle, PHASE_DRAINING, service->options->grace_period_ms);
        log_info("draining: new requests are refused, and %zu are under way", service->accepted);
    } else if (service->phase == PHASE_DRAINING) {
        drain(lifecycle, overdue);
    } else {
        close_down(lifecycle, overdue);
    }
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct lifecycle *lifecycle = handle->data;
    struct service *service = lifecycle->service;
    if (service->phase == PHASE_CLOSING) {
        return;
    }
    if (number == SIGHUP) {
        auth_reload(&service->auth, service->mailbox);
        store_load(service->store);
    } else if (service->phase == PHASE_SERVING) {
        failure_set(&service->refusal, GPUTOPK_UNAVAILABLE, "the daemon is shutting down");
        enter(lifecycle, PHASE_LEAVING, service->options->drain_delay_ms);
        log_info("stopping on %s", number == SIGTERM ? "SIGTERM" : "SIGINT");
    }
}

static void on_fault_posted(struct errand *errand)
{
    struct lifecycle *lifecycle = CONTAINER_OF(errand, struct lifecycle, fault);
    struct service *service = lifecycle->service;
    service->faulted = true;
    failure_set(&service->refusal, GPUTOPK_UNAVAILABLE, "the daemon is stopping after a fault: %s",
                lifecycle->fault_text);
    log_error("stopping after a fault: %s", lifecycle->fault_text);
    if (service->phase != PHASE_CLOSING) {
        enter(lifecycle, PHASE_DRAINING, FAULT_GRACE_MS);
    }
}

void lifecycle_on_fault(void *context, const char *message)
{
    struct lifecycle *lifecycle = context;
    snprintf(lifecycle->fault_text, sizeof lifecycle->fault_text, "%s", message);
    mailbox_interrupt(lifecycle->service->mailbox, &lifecycle->fault, on_fault_posted);
}

int lifecycle_start(struct lifecycle *lifecycle)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    uv_loop_t *loop = lifecycle->service->loop;
    uv_timer_init(loop, &lifecycle->step);
    uv_timer_init(loop, &lifecycle->watchdog);
    failure_set(&lifecycle->service->refusal, GPUTOPK_UNAVAILABLE, "the daemon is loading its collections");
    signal(SIGPIPE, SIG_IGN);
    int error = 0;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers && error == 0; i++) {
        uv_signal_t *handle = &lifecycle->signals[i];
        handle->data = lifecycle;
        error = uv_signal_init(loop, handle);
        error = error ? error : uv_signal_start(handle, on_signal, numbers[i]);
    }
    return error;
}

static void on_watchdog(uv_timer_t *timer)
{
    (void)timer;
    notify("WATCHDOG=1");
}

static void on_still_loading(uv_timer_t *timer)
{
    if (CONTAINER_OF(timer, struct lifecycle, watchdog)->service->phase == PHASE_SERVING) {
        notify("EXTEND_TIMEOUT_USEC=60000000");
    }
}

void lifecycle_announce(struct lifecycle *lifecycle)
{
    if (lifecycle->has_announced) {
        return;
    }
    if (!service_is_ready(lifecycle->service)) {
        uv_timer_start(&lifecycle->watchdog, on_still_loading, 0, LOADING_NOTICE_MS);
        return;
    }
    lifecycle->has_announced = true;
    uv_timer_stop(&lifecycle->watchdog);
    uint64_t limit_us = 0;
    if (sd_watchdog_enabled(false, &limit_us) > 0) {
        uint64_t interval_ms = (limit_us / 1000 + 1) / 2;
        uv_timer_start(&lifecycle->watchdog, on_watchdog, interval_ms, interval_ms);
    }
    notify("READY=1");
    log_info("ready");
}
