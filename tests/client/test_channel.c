/* One connection, against peers that are slow, rude or wrong. */
#include "tests/client/check.h"
#include "tests/client/mock.h"

#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>

#define BRIEF_MS 30
#define OVERFLOWING_BYTES (16 << 20) /* more than a socket holds */

static struct mock peer;
static gputopk_client *client;
static sem_t go_on; /* holds a script back until the test posts it */

static void start(void (*script)(struct mock *), gputopk_config config)
{
    sem_init(&go_on, 0, 0);
    mock_start(&peer, script);
    client = connect_to(peer.address, config);
}

static void finish(void)
{
    gputopk_close(client);
    mock_stop(&peer);
}

TestSuite(channel, .fini = finish);

static void spell_requests(struct mock *mock)
{
    mock_expect(mock, "auth", "{token: <616263>}");
    mock_reply(mock, "");
    mock_expect(mock, "topk", "{dtype: uint8, shape: [1, 3], k: 1, data: <050706>}");
    mock_reply(mock, "later: {keys: [are, ignored]}, " MOCK_RESULT);
    mock_expect(mock, "topk",
                "{dtype: uint8, shape: [1, 3], k: 1, tie_break: unspecified, determinism: not_guaranteed, "
                "output_ordering: unsorted, nan: raise, backend: cpu, timeout_ms: 250, threshold: -3, "
                "data: <050706>}");
    mock_fail(mock, "deadline_exceeded: too late");
}

Test(channel, a_request_holds_only_what_was_asked_for)
{
    start(spell_requests, (gputopk_config){.token = "abc"});
    gputopk_result *result;
    CHECK_OK(gputopk_topk(client, MOCK_DATA, &(gputopk_options){0}, &result));
    cr_assert(*(const int64_t *)result->indices == 1 && *(const uint8_t *)result->values == 7);
    cr_assert(*(const int64_t *)result->counts == 1 && !result->ids &&
              result->backend == GPUTOPK_BACKEND_GPU);
    gputopk_result_free(result);

    const gputopk_options options = {
        .tie_break = GPUTOPK_TIE_BREAK_UNSPECIFIED,
        .determinism = GPUTOPK_NOT_GUARANTEED,
        .ordering = GPUTOPK_UNSORTED,
        .nan = GPUTOPK_NAN_RAISE,
        .backend = GPUTOPK_BACKEND_CPU,
        .timeout_ms = 250,
        .threshold = {GPUTOPK_INT64, {.i64 = -3}},
    };
    CHECK_FAILS(gputopk_topk(client, MOCK_DATA, &options, &result), GPUTOPK_DEADLINE_EXCEEDED, ": too late");
}

static void answer_backwards(struct mock *mock)
{
    uint32_t ids[3];
    for (int i = 0; i < 3; i++) {
        mock_expect(mock, "topk", NULL);
        ids[i] = mock->id;
    }
    mock_reply_to(mock, ids[2], MOCK_RESULT);
    mock_write(mock, "\x93\x02\xa1x\x90", 5); /* a notice */
    mock_fail_to(mock, ids[1], "invalid_argument: k: no");
    mock_reply_to(mock, ids[0], MOCK_RESULT);
}

Test(channel, replies_find_their_requests_in_any_order)
{
    start(answer_backwards, (gputopk_config){0});
    for (uint64_t tag = 10; tag < 13; tag++) {
        CHECK_OK(gputopk_submit(client, MOCK_DATA, NULL, tag));
    }
    uint64_t tags[3];
    CHECK_OK(gputopk_collect(client, &tags[0], NULL));
    CHECK_FAILS(gputopk_collect(client, &tags[1], NULL), GPUTOPK_INVALID_ARGUMENT, "k: no");
    CHECK_OK(gputopk_collect(client, &tags[2], NULL));
    cr_assert(tags[0] == 12 && tags[1] == 11 && tags[2] == 10);
    CHECK_FAILS(gputopk_collect(client, NULL, NULL), GPUTOPK_INVALID_ARGUMENT, "no request is pending");
}

static void write_before_reading(struct mock *mock)
{
    mock_expect(mock, "topk", NULL);
    static uint8_t notice[OVERFLOWING_BYTES + 8] = {0x93, 2, 0xa0, 0xc6, OVERFLOWING_BYTES >> 24};
    mock_write(mock, notice, sizeof notice);
    mock_fail(mock, "internal: first");
    mock_expect(mock, "topk", NULL);
    mock_fail(mock, "internal: second");
}

Test(channel, both_sides_can_fill_their_buffers)
{
    start(write_before_reading, (gputopk_config){0});
    void *zeros = calloc(OVERFLOWING_BYTES, 1);
    CHECK_OK(gputopk_submit(client, MOCK_DATA, NULL, 0));
    CHECK_OK(gputopk_submit(client, zeros, GPUTOPK_UINT8, 1, OVERFLOWING_BYTES, 1, NULL, 1));
    CHECK_FAILS(gputopk_collect(client, NULL, NULL), GPUTOPK_INTERNAL, "first");
    CHECK_FAILS(gputopk_collect(client, NULL, NULL), GPUTOPK_INTERNAL, "second");
    free(zeros);
}

static void wait_for_the_flush(struct mock *mock)
{
    mock_expect(mock, "topk", "{dtype: uint8, shape: [1, 1], k: 1, data: <02>}");
    sem_post(&go_on);
}

Test(channel, a_coalesced_request_is_read_from_the_callers_memory_at_the_flush)
{
    start(wait_for_the_flush, (gputopk_config){.coalesce = 1});
    uint8_t data = 1;
    CHECK_OK(gputopk_submit(client, &data, GPUTOPK_UINT8, 1, 1, 1, NULL, 0));
    data = 2;
    CHECK_OK(gputopk_flush(client));
    sem_wait(&go_on);
}

static void answer_late(struct mock *mock)
{
    mock_expect(mock, "topk", NULL);
    uint32_t abandoned = mock->id;
    mock_expect(mock, "topk", NULL);
    sem_wait(&go_on);
    mock_reply_to(mock, abandoned, MOCK_RESULT);
    mock_reply(mock, MOCK_RESULT);
}

Test(channel, a_timeout_costs_neither_the_connection_nor_a_pending_request)
{
    start(answer_late, (gputopk_config){0});
    gputopk_set_timeout(client, BRIEF_MS);
    int64_t untouched = -7;
    CHECK_FAILS(gputopk_topk(client, MOCK_DATA, &(gputopk_options){.indices = &untouched}, NULL),
                GPUTOPK_TIMED_OUT, peer.address);
    CHECK_OK(gputopk_submit(client, MOCK_DATA, NULL, 5));
    uint64_t tag = 99;
    CHECK_FAILS(gputopk_collect(client, &tag, NULL), GPUTOPK_TIMED_OUT, "");
    cr_assert(tag == 99 && gputopk_pending(client) == 1);

    sem_post(&go_on);
    gputopk_set_timeout(client, 0);
    CHECK_OK(gputopk_collect(client, &tag, NULL));
    cr_assert(tag == 5 && untouched == -7);
}

Test(channel, polling_obeys_the_timeout_and_finds_the_reply)
{
    start(answer_late, (gputopk_config){.spin_us = UINT32_MAX});
    gputopk_set_timeout(client, BRIEF_MS);
    CHECK_FAILS(gputopk_topk(client, MOCK_DATA, NULL, NULL), GPUTOPK_TIMED_OUT, "");
    sem_post(&go_on);
    gputopk_set_timeout(client, 0);
    CHECK_OK(gputopk_topk(client, MOCK_DATA, NULL, NULL));
}

static void stop_reading(struct mock *mock)
{
    mock_expect(mock, "topk", NULL);
    sem_wait(&go_on);
    mock_discard(mock);
    mock_reply(mock, MOCK_RESULT);
    mock_accept_again(mock);
    mock_expect(mock, "ping", "{}");
    mock_reply(mock, "");
}

Test(channel, a_request_that_times_out_half_sent_spares_those_before_it)
{
    start(stop_reading, (gputopk_config){0});
    CHECK_OK(gputopk_submit(client, MOCK_DATA, NULL, 1));
    void *zeros = calloc(OVERFLOWING_BYTES, 1);
    gputopk_set_timeout(client, BRIEF_MS);
    CHECK_FAILS(gputopk_submit(client, zeros, GPUTOPK_UINT8, 1, OVERFLOWING_BYTES, 1, NULL, 2),
                GPUTOPK_TIMED_OUT, "");
    free(zeros);
    cr_assert(gputopk_pending(client) == 1);

    sem_post(&go_on);
    gputopk_set_timeout(client, 0);
    CHECK_OK(gputopk_ping(client));
    CHECK_OK(gputopk_collect(client, NULL, NULL));
}

static void hang_up_at_once(struct mock *mock)
{
    mock_hang_up(mock);
    sem_post(&go_on);
}

Test(channel, writing_to_a_closed_socket_raises_no_signal)
{
    signal(SIGPIPE, SIG_DFL);
    start(hang_up_at_once, (gputopk_config){0});
    sem_wait(&go_on);
    CHECK_FAILS(gputopk_topk(client, MOCK_DATA, NULL, NULL), GPUTOPK_CONNECTION_LOST, peer.address);
}

static void turn_away(struct mock *mock)
{
    mock_fail_to(mock, UINT32_MAX, "overloaded: too many connections");
    hang_up_at_once(mock);
}

Test(channel, parting_words_are_the_cause)
{
    start(turn_away, (gputopk_config){0});
    sem_wait(&go_on);
    CHECK_FAILS(gputopk_ping(client), GPUTOPK_OVERLOADED, "too many connections");
}

static void die_mid_reply(struct mock *mock)
{
    mock_expect(mock, "topk", NULL);
    mock_reply(mock, MOCK_RESULT);
    mock_expect(mock, "topk", NULL);
    mock_expect(mock, "topk", NULL);
    mock_write(mock, "\x94\x01\x01\xc0\xc6\xff\xff\xff\xff", 9);
    mock_hang_up(mock);
}

Test(channel, every_request_on_a_lost_connection_is_reported)
{
    start(die_mid_reply, (gputopk_config){0});
    for (uint64_t tag = 0; tag < 3; tag++) {
        CHECK_OK(gputopk_submit(client, MOCK_DATA, NULL, tag));
    }
    CHECK_OK(gputopk_collect(client, NULL, NULL));
    for (uint64_t wanted = 1; wanted < 3; wanted++) {
        uint64_t tag;
        CHECK_FAILS(gputopk_collect(client, &tag, NULL), GPUTOPK_CONNECTION_LOST, "closed it");
        cr_assert(tag == wanted);
    }
}

static void talk_nonsense(struct mock *mock)
{
    mock_expect(mock, "topk", NULL);
    mock_write(mock, "HTTP/1.1 400 Bad Request\r\n", 26);
    mock_accept_again(mock);
    mock_expect(mock, "topk", NULL);
    mock_reply_to(mock, mock->id + 1, MOCK_RESULT);
    mock_accept_again(mock);
    mock_expect(mock, "topk", NULL);
    mock_reply(mock, MOCK_RESULT ", indices: <01000000000000000200000000000000>");
}

Test(channel, nonsense_is_a_protocol_error_and_overruns_nothing)
{
    start(talk_nonsense, (gputopk_config){0});
    CHECK_FAILS(gputopk_topk(client, MOCK_DATA, NULL, NULL), GPUTOPK_PROTOCOL_ERROR, "MessagePack-RPC");
    CHECK_FAILS(gputopk_topk(client, MOCK_DATA, NULL, NULL), GPUTOPK_PROTOCOL_ERROR, "no request of ours");
    int64_t indices[2] = {-7, -7};
    CHECK_FAILS(gputopk_topk(client, MOCK_DATA, &(gputopk_options){.indices = indices}, NULL),
                GPUTOPK_PROTOCOL_ERROR, "indices");
    cr_assert(indices[0] == -7 && indices[1] == -7);
}

static pthread_t caller;

static void on_signal(int number)
{
    (void)number;
    sem_post(&go_on);
}

static void interrupt_then_answer(struct mock *mock)
{
    for (int call = 0; call < 2; call++) {
        mock_expect(mock, "topk", NULL);
        for (int i = 0; i < 20; i++) {
            pthread_kill(caller, SIGUSR1);
            sem_wait(&go_on);
        }
        mock_reply(mock, MOCK_RESULT);
    }
}

Test(channel, signals_do_not_end_a_wait)
{
    caller = pthread_self();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    start(interrupt_then_answer, (gputopk_config){0});
    CHECK_OK(gputopk_topk(client, MOCK_DATA, NULL, NULL));
    gputopk_set_timeout(client, 600000);
    CHECK_OK(gputopk_topk(client, MOCK_DATA, NULL, NULL));
}
