#include "server/net/roster.h"

#include "server/log.h"
#include "server/server.h"

#include <inttypes.h>
#include <unistd.h>

static void on_hurry(uv_idle_t *hurry)
{
    (void)hurry;
}

/* One round. A connection that wants more waits for the next, after the sockets have been polled again. */
static void on_turns(uv_check_t *turns)
{
    struct roster *roster = CONTAINER_OF(turns, struct roster, turns);
    struct list round;
    list_move(&roster->due, &round);
    roster->lone_turn = round.next == round.previous;
    while (!list_is_empty(&round)) {
        roster->current = CONTAINER_OF(round.next, struct connection, turn_link);
        list_remove(round.next);
        connection_take_turn(roster->current);
    }
    roster->current = NULL;
    if (list_is_empty(&roster->due)) {
        uv_idle_stop(&roster->hurry);
    }
}

void roster_init(struct roster *roster, uv_loop_t *loop)
{
    list_init(&roster->connections);
    list_init(&roster->due);
    uv_idle_init(loop, &roster->hurry);
    uv_check_init(loop, &roster->turns);
    uv_check_start(&roster->turns, on_turns);
}

void roster_schedule(struct connection *connection)
{
    struct roster *roster = &connection->server->roster;
    if (list_is_empty(&connection->turn_link)) {
        list_append(&roster->due, &connection->turn_link);
        uv_idle_start(&roster->hurry, on_hurry);
    }
}

void roster_add(struct connection *connection)
{
    struct server *server = connection->server;
    list_append(&server->roster.connections, &connection->link);
    server->roster.count++;
    server->counters.connections_accepted++;
    roster_schedule(connection);
}

void roster_remove(struct connection *connection)
{
    struct roster *roster = &connection->server->roster;
    list_remove(&connection->link);
    roster->count--;
    roster->closing++;
}

void roster_each(struct roster *roster, void (*visit)(struct connection *connection))
{
    LIST_EACH (link, &roster->connections) {
        visit(CONTAINER_OF(link, struct connection, link));
    }
}

/* Peers without a token must not keep out those that have one, so the oldest of them gives up its place. */
static bool dismiss_stranger(struct roster *roster, const struct failure *failure)
{
    LIST_EACH (link, &roster->connections) {
        struct connection *connection = CONTAINER_OF(link, struct connection, link);
        if (!connection->authenticated) {
            connection_dismiss(connection, failure);
            return true;
        }
    }
    return false;
}

static void turn_away(struct server *server, int fd, const struct failure *failure)
{
    log_limited(LOG_LEVEL_WARNING, "turning away %s: %s", socket_peer_name(fd).text, failure->text);
    server->counters.connections_refused++;
    counters_count_failure(&server->counters, failure->status);
    struct reply reply;
    reply_failure(&reply, PROTO_NO_ID, failure);
    socket_write(fd, reply.pieces, reply.piece_count);
    close(fd);
}

void roster_admit(struct server *server, int fd, bool is_local)
{
    struct failure failure;
    if (server->roster.count >= server->options.max_connections) {
        failure_set(&failure, GPUTOPK_OVERLOADED,
                    "the daemon has its limit of %" PRIu64 " connections (--max-connections)",
                    server->options.max_connections);
        if (!dismiss_stranger(&server->roster, &failure)) {
            turn_away(server, fd, &failure);
            return;
        }
    }
    if (!connection_open(server, fd, is_local)) {
        failure_set(&failure, GPUTOPK_OVERLOADED, "the daemon has no memory for another connection");
        turn_away(server, fd, &failure);
    }
}
