#include "server/mailbox.h"

#include "server/list.h"

#include <sys/param.h>

enum { MAX_LONG_RUNNING = ENGINE_CHORE_THREADS - 1 };

static void end_long(struct mailbox *mailbox)
{
    struct errand *errand = mailbox->first_waiting;
    mailbox->long_count--;
    if (errand) {
        mailbox->first_waiting = errand->next;
        engine_run_chore(mailbox->engine, &errand->chore);
    }
}

void mailbox_finish(struct errand *errand)
{
    if (errand->is_long) {
        end_long(errand->mailbox);
    }
    errand->mailbox->outstanding -= errand->expected;
    errand->finish(errand);
}

static void collect(struct mailbox *mailbox)
{
    struct errand *newest = atomic_load(&mailbox->posted) ? atomic_exchange(&mailbox->posted, NULL) : NULL;
    struct errand *oldest = NULL;
    while (newest) {
        struct errand *errand = newest;
        newest = errand->next;
        errand->next = oldest;
        oldest = errand;
    }
    while (oldest) {
        struct errand *errand = oldest;
        oldest = errand->next;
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

int mailbox_init(struct mailbox *mailbox, uv_loop_t *loop)
{
    *mailbox = (struct mailbox){0};
    uv_idle_init(loop, &mailbox->watch);
    return uv_async_init(loop, &mailbox->wake, on_wake);
}

void mailbox_expect(struct mailbox *mailbox, struct errand *errand, errand_step *finish)
{
    errand->mailbox = mailbox;
    errand->finish = finish;
    errand->expected = true;
    errand->is_long = false;
    mailbox->outstanding++;
}

void mailbox_post(struct errand *errand)
{
    struct mailbox *mailbox = errand->mailbox; /* once posted, the errand may be freed */
    struct errand *newest = atomic_load_explicit(&mailbox->posted, memory_order_relaxed);
    do {
        errand->next = newest;
    } while (!atomic_compare_exchange_weak(&mailbox->posted, &newest, errand));
    if (!newest && !atomic_load(&mailbox->watching)) {
        uv_async_send(&mailbox->wake);
    }
}

void mailbox_interrupt(struct mailbox *mailbox, struct errand *errand, errand_step *finish)
{
    *errand = (struct errand){.mailbox = mailbox, .finish = finish};
    mailbox_post(errand);
}

static void run_chore(struct engine_chore *chore)
{
    struct errand *errand = CONTAINER_OF(chore, struct errand, chore);
    errand->work(errand);
    mailbox_post(errand);
}

static void prepare_chore(struct mailbox *mailbox, struct errand *errand, errand_step *work,
                          errand_step *finish)
{
    mailbox_expect(mailbox, errand, finish);
    errand->work = work;
    errand->chore = (struct engine_chore){.run = run_chore};
}

void mailbox_run(struct mailbox *mailbox, struct errand *errand, errand_step *work, errand_step *finish)
{
    prepare_chore(mailbox, errand, work, finish);
    engine_run_chore(mailbox->engine, &errand->chore);
}

void mailbox_run_long(struct mailbox *mailbox, struct errand *errand, errand_step *work, errand_step *finish)
{
    prepare_chore(mailbox, errand, work, finish);
    errand->is_long = true;
    if (mailbox->long_count++ < MAX_LONG_RUNNING) {
        engine_run_chore(mailbox->engine, &errand->chore);
        return;
    }
    errand->next = NULL;
    *(mailbox->first_waiting ? &mailbox->last_waiting->next : &mailbox->first_waiting) = errand;
    mailbox->last_waiting = errand;
}
