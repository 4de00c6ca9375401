#include "server/engine/crew.h"

#include "server/engine/thread.h"

#include <stdlib.h>

struct crew_member {
    struct crew *crew;
    unsigned index;
    pthread_t thread;
};

static uint64_t deadline_of(const struct engine_link *link)
{
    return link->deadline_ns ? link->deadline_ns : UINT64_MAX;
}

/* Watchers only try the lock, so that those who lose the race for a link hold up nobody. */
static void lock_when_filled(struct crew *crew, uint64_t until_ns)
{
    while (thread_now_ns() < until_ns) {
        if (crew->length && pthread_mutex_trylock(&crew->lock) == 0) {
            return;
        }
        thread_relax();
    }
    pthread_mutex_lock(&crew->lock);
}

/* The next three are called, and return, with the lock held. */

static void append(struct crew *crew, struct engine_link *link)
{
    link->next = NULL;
    *crew->tail = link;
    crew->tail = &link->next;
    crew->length++;
    if (deadline_of(link) < crew->earliest_ns) {
        crew->earliest_ns = deadline_of(link);
    }
}

static struct engine_link *take_batch(struct crew *crew)
{
    struct engine_link *first = crew->head;
    struct engine_link *last = first;
    size_t count = 1;
    size_t weight = first->weight;
    while (last->next && count < crew->config.max_count &&
           weight + last->next->weight <= crew->config.max_weight) {
        last = last->next;
        count++;
        weight += last->weight;
    }
    crew->head = last->next;
    if (!crew->head) {
        crew->tail = &crew->head;
    }
    crew->length -= count;
    last->next = NULL;
    return first;
}

static void watch(struct crew *crew)
{
    if (crew->watchers >= crew->config.max_watchers) {
        return;
    }
    crew->watchers++;
    uint64_t until_ns = thread_now_ns() + crew->config.watch_ns;
    while (!crew->head && thread_now_ns() < until_ns) {
        pthread_mutex_unlock(&crew->lock);
        lock_when_filled(crew, until_ns);
    }
    crew->watchers--;
}

enum turn { TURN_SERVE, TURN_REST, TURN_STOP };

static enum turn wait_for_turn(struct crew *crew, bool may_rest, struct engine_link **links)
{
    bool idle = false;
    pthread_mutex_lock(&crew->lock);
    while (!crew->head && !crew->stopping && !idle) {
        watch(crew);
        if (crew->head || crew->stopping) {
            break;
        }
        if (may_rest) {
            idle = !thread_wait_for(&crew->wake, &crew->lock, crew->config.rest_ns);
        } else {
            pthread_cond_wait(&crew->wake, &crew->lock);
        }
    }
    *links = crew->head ? take_batch(crew) : NULL;
    pthread_mutex_unlock(&crew->lock);
    if (*links) {
        return TURN_SERVE;
    }
    return idle ? TURN_REST : TURN_STOP;
}

static void *member_main(void *argument)
{
    const struct crew_member *member = argument;
    const struct crew_config *config = &member->crew->config;
    enum turn turn = TURN_REST;
    while (turn != TURN_STOP) {
        struct engine_link *links = NULL;
        turn = wait_for_turn(member->crew, config->rest && turn == TURN_SERVE, &links);
        if (turn == TURN_SERVE) {
            config->serve(config->context, member->index, links);
        } else if (turn == TURN_REST && config->rest) {
            config->rest(config->context, member->index);
        }
    }
    return NULL;
}

bool crew_start(struct crew *crew, const struct crew_config *config)
{
    crew->members = calloc(config->size, sizeof *crew->members);
    if (!crew->members) {
        return false;
    }
    crew->config = *config;
    crew->tail = &crew->head;
    crew->earliest_ns = UINT64_MAX;
    /* The lock is held for nanoseconds, so whoever meets it should spin rather than sleep. */
    crew->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    thread_condition_init(&crew->wake);

    for (; crew->started < config->size; crew->started++) {
        struct crew_member *member = &crew->members[crew->started];
        member->crew = crew;
        member->index = crew->started;
        if (!thread_start(&member->thread, config->name, member_main, member)) {
            return false;
        }
    }
    return true;
}

void crew_stop(struct crew *crew)
{
    if (!crew->members) {
        return;
    }
    pthread_mutex_lock(&crew->lock);
    crew->stopping = true;
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_broadcast(&crew->wake);
    for (unsigned i = 0; i < crew->started; i++) {
        pthread_join(crew->members[i].thread, NULL);
    }
    pthread_cond_destroy(&crew->wake);
    pthread_mutex_destroy(&crew->lock);
    free(crew->members);
    crew->members = NULL;
}

void crew_push(struct crew *crew, struct engine_link *link)
{
    pthread_mutex_lock(&crew->lock);
    append(crew, link);
    bool needs_sleeper = crew->length > crew->watchers;
    pthread_mutex_unlock(&crew->lock);
    if (needs_sleeper) {
        pthread_cond_signal(&crew->wake);
    }
}

void crew_rouse(struct crew *crew, unsigned count)
{
    if (2 * count >= crew->config.size) {
        pthread_cond_broadcast(&crew->wake); /* one system call, instead of one for each */
        return;
    }
    for (unsigned i = 0; i < count; i++) {
        pthread_cond_signal(&crew->wake);
    }
}

struct engine_link *crew_sweep(struct crew *crew, uint64_t now_ns)
{
    struct engine_link *removed = NULL;
    pthread_mutex_lock(&crew->lock);
    if (crew->earliest_ns <= now_ns) {
        struct engine_link *link = crew->head;
        crew->head = NULL;
        crew->tail = &crew->head;
        crew->length = 0;
        crew->earliest_ns = UINT64_MAX;
        while (link) {
            struct engine_link *next = link->next;
            if (deadline_of(link) <= now_ns) {
                link->next = removed;
                removed = link;
            } else {
                append(crew, link);
            }
            link = next;
        }
    }
    pthread_mutex_unlock(&crew->lock);
    return removed;
}
