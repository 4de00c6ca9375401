#include "server/net/pressure.h"

#include "proto/size.h"
#include "server/log.h"
#include "server/server.h"

enum { TICK_MS = 2, PATIENCE_MS = 1000, MAX_WAIT_MS = 5000 };

/* What one look over the connections found. */
struct survey {
    struct connection *youngest; /* of those that still starve */
    bool woke_any;
    bool may_ease;  /* memory will come back without our doing */
    bool impatient; /* someone has waited long for that */
};

void pressure_init(struct pressure *pressure, uv_loop_t *loop)
{
    uv_timer_init(loop, &pressure->timer);
}

static uint64_t waited_ms(const struct connection *connection)
{
    return uv_now(&connection->server->loop) - connection->starved_since_ms;
}

static bool is_out_of_time(const struct connection *connection)
{
    return waited_ms(connection) >= MAX_WAIT_MS ||
           (connection->expires_ns && connection->expires_ns <= uv_hrtime());
}

static void shed(struct connection *connection)
{
    struct failure failure;
    failure_set(&failure, GPUTOPK_OVERLOADED,
                "the daemon has no memory for this request now (--max-host-memory is %s); try again",
                size_format(connection->server->budget.size).text);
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
    struct server *server = CONTAINER_OF(timer, struct server, pressure.timer);
    pool_evict(&server->pool);
    struct survey survey = {.may_ease = server->mailbox.outstanding > 0};
    size_t room = budget_room(&server->budget);
    LIST_EACH (link, &server->roster.connections) {
        examine(CONTAINER_OF(link, struct connection, link), room, &survey);
    }
    if (!survey.youngest) {
        uv_timer_stop(timer);
    } else if (!survey.woke_any && server->pool.unmapping == 0 && (!survey.may_ease || survey.impatient)) {
        shed(survey.youngest);
    }
}

void pressure_starve_until(struct connection *connection, size_t bytes, uint64_t expires_ns)
{
    struct server *server = connection->server;
    if (connection->starved_since_ms == 0) {
        connection->starved_since_ms = uv_now(&server->loop);
        server->counters.memory_waits++;
    } else if (waited_ms(connection) >= MAX_WAIT_MS) {
        shed(connection);
        return;
    }
    connection->starved = true;
    connection->wanted_bytes = bytes;
    connection->expires_ns = expires_ns;
    if (!uv_is_active((uv_handle_t *)&server->pressure.timer)) {
        uv_timer_start(&server->pressure.timer, on_tick, TICK_MS, TICK_MS);
    }
}

void pressure_starve(struct connection *connection, size_t bytes)
{
    pressure_starve_until(connection, bytes, 0);
}
