#include "server/rpc/turn.h"

#include "server/base/container.h"
#include "server/rpc/session.h"

/* A session that waits for the store looks so often whether its client, its deadline or the daemon has gone.
 */
enum { LOOK_MS = 10 };

void turns_init(struct turns *turns, uv_loop_t *loop)
{
    uv_timer_init(loop, &turns->timer);
}

void turns_wake(struct turns *turns)
{
    for (struct session *session; (session = LIST_FIRST(&turns->waiting));) {
        LIST_REMOVE(session, turn.link);
        session_resume(session);
    }
}

static void on_timer(uv_timer_t *timer)
{
    turns_wake(CONTAINER_OF(timer, struct turns, timer));
}

static bool waits_for_writes(const struct session *session, enum turn_wait wait)
{
    return wait >= WAITS_FOR_OWN_WRITES && session->turn.writes_pending > 0;
}

bool turn_has_come(const struct session *session, enum turn_wait wait)
{
    const struct store *store = session->service->store;
    return !(wait >= WAITS_FOR_LOADING && store->is_loading) && !waits_for_writes(session, wait) &&
           !(wait >= WAITS_FOR_CREATIONS && store->is_busy);
}

void turn_await(struct session *session, enum turn_wait wait)
{
    struct turns *turns = &session->service->turns;
    session_pause(session);
    if (waits_for_writes(session, wait)) {
        session->turn.awaits_writes = true;
        return;
    }
    LIST_INSERT_HEAD(&turns->waiting, session, turn.link);
    if (!uv_is_active((uv_handle_t *)&turns->timer)) {
        uv_timer_start(&turns->timer, on_timer, LOOK_MS, 0);
    }
}

bool turn_allows_write(struct session *session, const struct collection *collection)
{
    if (session->turn.writes_pending > 0 && session->turn.written != collection) {
        turn_await(session, WAITS_FOR_OWN_WRITES);
        return false;
    }
    return true;
}

void turn_begin_write(struct session *session, const struct collection *collection)
{
    session->turn.writes_sent++;
    session->turn.writes_pending++;
    session->turn.written = collection;
}

void turn_end_write(struct session *session)
{
    if (--session->turn.writes_pending == 0 && session->turn.awaits_writes) {
        session->turn.awaits_writes = false;
        session_resume(session);
    }
}
