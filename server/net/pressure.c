#include "server/net/pressure.h"

#include "proto/size.h"
#include "server/base/container.h"
#include "server/base/log.h"
#include "server/net/roster.h"

enum { TICK_MS = 2, PATIENCE_MS = 1000, MAX_WAIT_MS = 5000 };

/* What one look over the connections found. */
struct survey {
    struct connection *youngest; /* of those that still starve */
    bool woke_any;
    bool may_ease;  /* memory will come back without our doing */
    bool impatient; /* someone has waited long for that */
};

static uint64_t waited_ms(const struct connection *connection)
{
    return uv_now(connection->session.service->loop) - connection->starved_since_ms;
}

static bool is_past_deadline(const struct connection *connection)
{
    uint64_t deadline_ns = frame_deadline_ns(&connection->inbox.frame.summary, connection->read_ns);
    return deadline_ns && deadline_ns <= uv_hrtime();
}

static bool is_out_of_time(const struct connection *connection)
{
    return waited_ms(connection) >= MAX_WAIT_MS || is_past_deadline(connection);
}

static void shed(struct connection *connection)
{
    const struct session *session = &connection->session;
    const struct budget *budget = session->service->budget;
    struct failure failure;
    if (is_past_deadline(connection)) {
        failure_set(&failure, GPUTOPK_DEADLINE_EXCEEDED,
                    "timeout_ms: passed while the request waited for memory");
        counters_count_refusal(&session->service->counters, TALLY_TOPK, failure.status);
    } else if (session_is_only_user(session) && session->call_count == 0 &&
               connection->wanted_bytes > budget_room(budget)) {
        failure_set(&failure, GPUTOPK_TOO_LARGE,
                    "the request does not fit in --max-host-memory (%s) beside the connection's regions",
                    size_format(budget->size).text);
    } else {
        failure_set(&failure, GPUTOPK_OVERLOADED,
                    "the daemon has no memory for this request now (--max-host-memory is %s); try again",
                    size_format(budget->size).text);
    }
    log_limited(LOG_LEVEL_WARNING, "refusing a request of %s: out of host memory", connection->name.text);
    connection_refuse(connection, &failure);
    roster_schedule(connection);
}

static void examine(struct connection *connection, size_t room, struct survey *survey)
{
    survey->may_ease |= connection->outbox.unsent > 0;
    if (!connection->starved) {
        survey->may_ease |= inbox_held_bytes(&connection->inbox) > 0;
    } else if (connection->wanted_bytes <= room || is_out_of_time(connection)) {
        connection->starved = false;
        survey->woke_any = true;
        roster_schedule(connection);
    } else {
        survey->impatient |= waited_ms(connection) >= PATIENCE_MS;
        if (!survey->youngest || connection->message_begun_ns > survey->youngest->message_begun_ns) {
            survey->youngest = connection;
        }
    }
}

static void on_tick(uv_timer_t *timer)
{
    struct roster *roster = CONTAINER_OF(timer, struct roster, pressure);
    struct service *service = roster->service;
    block_pool_evict(service->blocks);
    struct survey survey = {.may_ease = service->mailbox->outstanding > 0};
    size_t room = budget_room(service->budget);
    struct connection *connection = NULL;
    TAILQ_FOREACH (connection, &roster->connections, link) {
        examine(connection, room, &survey);
    }
    if (!survey.youngest) {
        uv_timer_stop(timer);
    } else if (!survey.woke_any && service->blocks->unmapping == 0 &&
               (!survey.may_ease || survey.impatient)) {
        shed(survey.youngest);
    }
}

void pressure_starve(struct connection *connection, size_t bytes)
{
    struct service *service = connection->session.service;
    if (connection->starved_since_ms == 0) {
        connection->starved_since_ms = uv_now(service->loop);
        service->counters.memory_waits++;
    } else if (is_out_of_time(connection)) {
        shed(connection);
        return;
    }
    connection->starved = true;
    connection->wanted_bytes = bytes;
    if (!uv_is_active((uv_handle_t *)&connection->roster->pressure)) {
        uv_timer_start(&connection->roster->pressure, on_tick, TICK_MS, TICK_MS);
    }
}
