#include "server/mailbox.h"

#include "server/list.h"

void mailbox_finish(struct errand *errand)
{
    errand->mailbox->outstanding -= errand->expected;
    errand->finish(errand);
}

static void on_wake(uv_async_t *wake)
{
    struct mailbox *mailbox = CONTAINER_OF(wake, struct mailbox, wake);
    struct errand *newest = atomic_exchange_explicit(&mailbox->posted, NULL, memory_order_acquire);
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

int mailbox_init(struct mailbox *mailbox, uv_loop_t *loop)
{
    atomic_init(&mailbox->posted, NULL);
    mailbox->engine = NULL;
    mailbox->outstanding = 0;
    return uv_async_init(loop, &mailbox->wake, on_wake);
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
    struct errand *newest = atomic_load_explicit(&mailbox->posted, memory_order_relaxed);
    do {
        errand->next = newest;
    } while (!atomic_compare_exchange_weak_explicit(&mailbox->posted, &newest, errand, memory_order_release,
                                                    memory_order_relaxed));
    if (!newest) {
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

void mailbox_run(struct mailbox *mailbox, struct errand *errand, errand_step *work, errand_step *finish)
{
    mailbox_expect(mailbox, errand, finish);
    errand->work = work;
    errand->chore = (struct engine_chore){.run = run_chore};
    engine_run_chore(mailbox->engine, &errand->chore);
}
