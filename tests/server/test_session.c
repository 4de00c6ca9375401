/* The methods, on a session that has no socket. */
#include "server/ops/topk/operation.h"
#include "server/rpc/methods.h"
#include "tests/e2e/params.h"
#include "tests/proto/reply_copy.h"
#include "tests/server/pool_rig.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct options options = {.max_request_bytes = 1 << 20, .max_backlog_bytes = 1 << 20};
static struct store store; /* which stays empty */
static struct service service;
static struct session session;
static msgpack_sbuffer request;
static size_t consumed;
static size_t starved_for;
static char answer[4096]; /* the last reply, as msgpack-c prints it */

static void keep_reply(struct session *sender, struct call *call)
{
    cr_assert(sender == &session && call->reply.size <= sizeof answer);
    char bytes[sizeof answer];
    reply_copy(&call->reply, bytes);
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    cr_assert_eq(msgpack_unpack_next(&unpacked, bytes, call->reply.size, NULL), MSGPACK_UNPACK_SUCCESS);
    msgpack_object_print_buffer(answer, sizeof answer, unpacked.data);
    msgpack_unpacked_destroy(&unpacked);
    call_close(call);
}

static void count_consume(struct session *sender)
{
    consumed += sender == &session;
}

static void note_starve(struct session *sender, size_t bytes)
{
    (void)sender;
    starved_for = bytes;
}

static void ignore_wake(struct session *sender)
{
    (void)sender;
}

static void start(void)
{
    static const struct transport transport = {keep_reply, count_consume, note_starve, ignore_wake};
    pool_rig_start(128 << 20);
    service = (struct service){.loop = pool.sweep.loop,
                               .options = &options,
                               .mailbox = pool.mailbox,
                               .budget = &budget,
                               .blocks = &pool,
                               .store = &store};
    struct engine_config config = {.budget = &budget, .try_gpu = topk_try_gpu}; /* on the fake device */
    budget_init(&service.mapped_regions, SIZE_MAX);
    struct failure failure;
    cr_assert_eq(engine_create(&config, &service.engine, &failure), GPUTOPK_OK);
    session_open(&session, &service, &transport, "a test", true);
}

static void stop(void)
{
    session_close(&session);
    pool_rig_settle();
    engine_destroy(service.engine);
    msgpack_sbuffer_destroy(&request);
    pool_rig_stop();
}

TestSuite(session, .init = start, .fini = stop);

/* Returns the reply, which is empty unless it came at once. */
static const char *deliver(const char *method, struct params *params)
{
    request.size = 0;
    params_pack(params, 7, method, &request);
    params_free(params);

    struct frame frame;
    struct failure failure;
    size_t used = 0;
    frame_start(&frame, request.size);
    cr_assert_eq(frame_scan(&frame, request.data, request.size, &used, &failure), FRAME_COMPLETE);
    answer[0] = '\0';
    struct delivery delivery = {.message = {frame.summary, (const uint8_t *)request.data, {0}},
                                .received_ns = uv_hrtime()};
    methods_dispatch(&session, &delivery);
    return answer;
}

/* `topk` and `sample` get three numbers to choose from, and any other method no params. */
static const char *ask(const char *method)
{
    struct params params = {0};
    bool has_data = strcmp(method, "topk") == 0 || strcmp(method, "sample") == 0;
    params_parse(&params, has_data ? "data: [4, 9, 2], k: 1" : "");
    return deliver(method, &params);
}

static const char *await_answer(void)
{
    while (!answer[0]) {
        uv_run(service.loop, UV_RUN_ONCE);
    }
    return answer;
}

Test(session, each_method_in_the_table_has_its_own_answer)
{
    static const char *const answers[][2] = {
        {"topk", "\"indices\"=>[1]"},
        {"sample", "\"counts\"=>[1]"},
        {"ping", "\"pong\""},
        {"info", "\"methods\"=>[\"topk\", \"sample\""},
        {"stats", "\"requests\"=>1"},
        {"auth", "invalid_argument: token"},
        {"attach", "invalid_argument: kind"},
        {"detach", "invalid_argument: region"},
        {"create", "invalid_argument: collection"},
        {"drop", "invalid_argument: collection"},
        {"collections", "[]"},
        {"upsert", "invalid_argument: collection"},
        {"delete", "invalid_argument: collection"},
        {"fetch", "invalid_argument: collection"},
        {"search", "invalid_argument: collection"},
    };
    size_t count = 0;
    for (; method_name_at(count); count++) {
        cr_assert_lt(count, sizeof answers / sizeof *answers, "%s is not tested", method_name_at(count));
        cr_assert_str_eq(method_name_at(count), answers[count][0]);
        cr_assert(strstr(ask(answers[count][0]), answers[count][1]), "%s", answer);
    }
    cr_assert(
        strstr(ask("pin"),
               "unknown_method: method: must be topk, sample, ping, info, stats, auth, attach, detach, "));
    cr_assert(consumed == count + 1 && session.call_count == 0);
}

Test(session, a_stranger_learns_nothing_of_the_methods)
{
    session.authenticated = false;
    static const char *const refused[] = {"topk", "sample", "info", "stats", "attach", "detach", "none"};
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
        cr_assert(strstr(ask(refused[i]), "unauthenticated"), "%s", answer);
    }
    cr_assert(strstr(ask("ping"), "pong"));
}

Test(session, a_drain_refuses_only_new_work)
{
    service.phase = PHASE_DRAINING;
    failure_set(&service.refusal, GPUTOPK_UNAVAILABLE, "draining");
    for (size_t i = 0; method_name_at(i); i++) {
        bool is_work = !strstr("info stats auth detach", method_name_at(i));
        cr_assert_eq(strstr(ask(method_name_at(i)), "unavailable: draining") != NULL, is_work, "%s", answer);
    }
}

Test(session, without_memory_a_task_waits_and_a_ping_is_answered)
{
    size_t rest = budget.size - budget_used(&budget);
    cr_assert(budget_take(&budget, rest, BUDGET_SMALL));
    cr_assert_str_empty(ask("topk"));
    cr_assert(starved_for > 0 && consumed == 0);
    cr_assert(strstr(ask("ping"), "pong"));
    budget_give(&budget, rest);
}

static sem_t gate;

static void wait_at_gate(struct errand *errand)
{
    (void)errand;
    sem_wait(&gate);
    sem_post(&gate);
}

static void do_nothing(struct errand *errand)
{
    (void)errand;
}

/* Until the gate is posted. */
static void occupy_threads(enum errand_kind kind)
{
    static struct errand errands[MAILBOX_THREADS];
    sem_init(&gate, 0, 0);
    for (size_t i = 0; i < MAILBOX_THREADS; i++) {
        mailbox_run(service.mailbox, &errands[i], kind, wait_at_gate, do_nothing);
    }
}

Test(session, a_deadline_ends_the_wait_to_be_decoded, .timeout = 60)
{
    static const int64_t zeros[200000];
    occupy_threads(ERRAND_LONG_LIST);
    struct params params = {0};
    params_list(&params, "data", zeros, sizeof zeros / sizeof *zeros);
    params_parse(&params, "k: 1, timeout_ms: 10");
    cr_assert_str_empty(deliver("topk", &params));
    cr_assert(strstr(await_answer(), "deadline_exceeded"), "%s", answer);
    cr_assert(consumed == 1 && session_takes_requests(&session));
    sem_post(&gate);
}

static void attach(off_t size)
{
    int fd = memfd_create("region", MFD_ALLOW_SEALING);
    cr_assert(ftruncate(fd, size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0);
    descriptors_receive(&session, &fd, 1);
    struct params params = {0};
    params_parse(&params, "kind: memfd");
    deliver("attach", &params);
}

Test(session, a_large_region_is_pinned_by_threads_of_its_own, .timeout = 60)
{
    occupy_threads(ERRAND_LARGE_REGION);
    attach(1 << 20);
    cr_assert(strstr(await_answer(), "\"region\"=>1"), "%s", answer);

    attach(32 << 20);
    while (!answer[0] && service.mailbox->threads[ERRAND_LARGE_REGION].length != 1) {
        uv_run(service.loop, UV_RUN_NOWAIT);
    }
    cr_assert_str_empty(answer);
    sem_post(&gate);
    cr_assert(strstr(await_answer(), "\"region\"=>2") && session.regions.items[1]->memory, "%s", answer);
}
