#include "server/base/mailbox.h"

#include "server/base/container.h"

#include <sys/param.h>

enum { SWEEP_MS = 2 };

void mailbox_finish(struct errand *errand)
{
    errand->mailbox->outstanding -= errand->expected;
    errand->finish(errand);
}

static void collect(struct mailbox *mailbox)
{
    struct queue_link *oldest = link_stack_take(&mailbox->posted);
    while (oldest) {
        struct errand *errand = CONTAINER_OF(oldest, struct errand, link);
        oldest = oldest->next;
        mailbox_finish(errand);
    }
}

static void on_wake(uv_async_t *wake)
{
    collect(CONTAINER_OF(wake, struct mailbox, wake));
}

/* A poster sends no wake-up while we watch. It posts and then looks at the flag, and we clear the flag and
 * then look at the posts, so one of us always sees the other. */
static void on_watch(uv_idle_t *watch)
{
    struct mailbox *mailbox = CONTAINER_OF(watch, struct mailbox, watch);
    collect(mailbox);
    uint64_t now_ns = uv_hrtime();
    uint64_t until_ns = MAX(mailbox->watch_until_ns, now_ns + mailbox->watch_asked_ns);
    mailbox->watch_until_ns =
        mailbox->outstanding ? until_ns : MIN(until_ns, now_ns + MAILBOX_BRIEF_WATCH_NS);
    mailbox->watch_asked_ns = 0;
    if (now_ns >= mailbox->watch_until_ns) {
        uv_idle_stop(watch);
        atomic_store(&mailbox->watching, false);
        collect(mailbox);
    }
}

void mailbox_watch(struct mailbox *mailbox, uint64_t ns)
{
    mailbox->watch_asked_ns = MAX(mailbox->watch_asked_ns, ns);
    if (mailbox->may_watch && !uv_is_active((uv_handle_t *)&mailbox->watch)) {
        atomic_store(&mailbox->watching, true);
        uv_idle_start(&mailbox->watch, on_watch);
    }
}

static void serve(void *context, unsigned member, struct queue_link *link)
{
    (void)context, (void)member;
    struct errand *errand = CONTAINER_OF(link, struct errand, link);
    errand->work(errand);
    mailbox_post(errand);
}

int mailbox_start(struct mailbox *mailbox, uv_loop_t *loop)
{
    static const char *const names[ERRAND_KINDS] = {"errands-brief", "errands-lists", "errands-regions",
                                                    "errands-store"};
    for (size_t kind = 0; kind < ERRAND_KINDS; kind++) {
        struct thread_pool_config config = {.name = names[kind], .size = MAILBOX_THREADS, .serve = serve};
        if (!thread_pool_start(&mailbox->threads[kind], &config)) {
            return UV_ENOMEM;
        }
    }
    uv_timer_init(loop, &mailbox->sweep);
    uv_idle_init(loop, &mailbox->watch);
    return uv_async_init(loop, &mailbox->wake, on_wake);
}

void mailbox_stop(struct mailbox *mailbox)
{
    for (size_t kind = 0; kind < ERRAND_KINDS; kind++) {
        thread_pool_stop(&mailbox->threads[kind]);
    }
}

void mailbox_expect(struct mailbox *mailbox, struct errand *errand, errand_step *finish)
{
    errand->mailbox = mailbox;
    errand->finish = finish;
    errand->expected = true;
    mailbox->outstanding++;
}

void mailbox_post(struct errand *errand)
{
    struct mailbox *mailbox = errand->mailbox; /* once posted, the errand may be freed */
    if (link_stack_push(&mailbox->posted, &errand->link) && !atomic_load(&mailbox->watching)) {
        uv_async_send(&mailbox->wake);
    }
}

void mailbox_interrupt(struct mailbox *mailbox, struct errand *errand, errand_step *finish)
{
    *errand = (struct errand){.mailbox = mailbox, .finish = finish};
    mailbox_post(errand);
}

static void on_sweep(uv_timer_t *timer)
{
    struct mailbox *mailbox = CONTAINER_OF(timer, struct mailbox, sweep);
    size_t queued = 0;
    for (struct thread_pool *pool = mailbox->threads; pool < mailbox->threads + ERRAND_KINDS; pool++) {
        for (struct queue_link *link = thread_pool_sweep(pool, uv_hrtime()); link;) {
            struct errand *errand = CONTAINER_OF(link, struct errand, link);
            link = link->next;
            errand->expired = true;
            mailbox_post(errand);
        }
        queued += pool->length;
    }
    if (queued == 0) {
        uv_timer_stop(timer);
    }
}

void mailbox_run_by(struct mailbox *mailbox, struct errand *errand, enum errand_kind kind,
                    uint64_t deadline_ns, errand_step *work, errand_step *finish)
{
    *errand = (struct errand){.link.deadline_ns = deadline_ns, .work = work};
    mailbox_expect(mailbox, errand, finish);
    thread_pool_push(&mailbox->threads[kind], &errand->link);
    if (deadline_ns && !uv_is_active((uv_handle_t *)&mailbox->sweep)) {
        uv_timer_start(&mailbox->sweep, on_sweep, SWEEP_MS, SWEEP_MS);
    }
}

void mailbox_run(struct mailbox *mailbox, struct errand *errand, enum errand_kind kind, errand_step *work,
                 errand_step *finish)
{
    mailbox_run_by(mailbox, errand, kind, 0, work, finish);
}
