/* The library against a real daemon. */
#include "tests/client/check.h"
#include "tests/client/trial.h"
#include "tests/e2e/daemon.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct daemon server;
static gputopk_client *client;

static void start(const char *const *flags, gputopk_config config)
{
    cr_assert(daemon_start(&server, flags));
    client = connect_to(server.unix_address, config);
}

static void finish(void)
{
    gputopk_close(client);
    cr_assert(daemon_stop(&server) == 0);
}

TestSuite(daemon, .fini = finish);

static void check_top_of_three(gputopk_client *through, const float *scores, gputopk_transport transport)
{
    gputopk_result *result;
    CHECK_OK(gputopk_topk(through, scores, GPUTOPK_FLOAT32, 1, 3, 1, NULL, &result));
    cr_assert(*(const int64_t *)result->indices == 1 && *(const float *)result->values == 3);
    cr_assert(result->transport == transport && result->backend == GPUTOPK_BACKEND_CPU);
    gputopk_result_free(result);
}

static const float three[] = {1, 3, 2};

static float *shared_three(void)
{
    static void *buffer; /* GCC 12 takes a local one for a dangling pointer */
    CHECK_OK(gputopk_buffer_alloc(client, sizeof three, &buffer));
    return memcpy(buffer, three, sizeof three);
}

Test(daemon, every_option_gives_the_oracles_answer_from_any_host_memory)
{
    start(NULL, (gputopk_config){0});
    void *buffer;
    CHECK_OK(gputopk_buffer_alloc(client, TRIAL_BYTES + 24, &buffer));
    trial_run(client, &(struct trial_memory){(char *)buffer + 24, memcpy, GPUTOPK_TRANSPORT_SHARED}, 0, 1500);

    gputopk_client *remote = connect_to(server.tcp_address, (gputopk_config){0});
    CHECK_OK(gputopk_buffer_alloc(remote, TRIAL_BYTES, &buffer));
    trial_run(remote, &(struct trial_memory){buffer, memcpy, GPUTOPK_TRANSPORT_INLINE}, 1500, 1800);
    CHECK_OK(gputopk_buffer_free(remote, buffer));
    gputopk_close(remote);
}

Test(daemon, its_refusals_arrive_whole_and_cost_nothing_else)
{
    start(NULL, (gputopk_config){0});
    const struct {
        gputopk_options options;
        gputopk_status status;
        const char *text;
    } cases[] = {
        {{.nan = GPUTOPK_NAN_RAISE}, GPUTOPK_INVALID_ARGUMENT, "row 1"},
        {{.backend = GPUTOPK_BACKEND_GPU}, GPUTOPK_UNSUPPORTED, "backend"},
        {{.starts = (const int64_t[]){0, 3}}, GPUTOPK_INVALID_ARGUMENT, "starts"},
        {{.ks = (const int64_t[]){1, -1}}, GPUTOPK_INVALID_ARGUMENT, "k"},
        {{.value_scale = 2}, GPUTOPK_INVALID_ARGUMENT, "value_scale"},
        {{.tie_break = GPUTOPK_PREFER_LARGER_INDEX, .determinism = GPUTOPK_NOT_GUARANTEED},
         GPUTOPK_INVALID_ARGUMENT,
         "not_guaranteed"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        gputopk_result *result = (gputopk_result *)&server;
        CHECK_FAILS(gputopk_topk(client, (float[]){1, 2, 3, NAN}, GPUTOPK_FLOAT32, 2, 2, 1, &cases[i].options,
                                 &result),
                    cases[i].status, cases[i].text);
        cr_assert(!result);
        check_top_of_three(client, three, GPUTOPK_TRANSPORT_INLINE);
    }
}

Test(daemon, a_request_past_its_limit_is_refused_and_the_client_goes_on)
{
    start(FLAGS("--max-request-size", "64KiB"), (gputopk_config){0});
    float *shared = shared_three();
    for (size_t size = 100000; size < 100000000; size *= 16) {
        void *zeros = calloc(size, 1);
        CHECK_FAILS(gputopk_topk(client, zeros, GPUTOPK_UINT8, 1, (int64_t)size, 1, NULL, NULL),
                    GPUTOPK_TOO_LARGE, "shared memory");
        free(zeros);
        check_top_of_three(client, shared, GPUTOPK_TRANSPORT_SHARED);
    }
}

/* Row t starts t elements into a falling array, so its greatest value names it. */
static void pipeline(uint64_t requests, int64_t n, int64_t k)
{
    int32_t *falling = malloc(((size_t)n + requests) * sizeof *falling);
    bool *collected = calloc(requests, sizeof *collected);
    for (size_t i = 0; i < (size_t)n + requests; i++) {
        falling[i] = -(int32_t)i;
    }
    for (uint64_t tag = 0; tag < requests; tag++) {
        CHECK_OK(gputopk_submit(client, falling + tag, GPUTOPK_INT32, 1, n, k, NULL, tag));
    }
    check_top_of_three(client, three, GPUTOPK_TRANSPORT_INLINE);
    cr_assert(gputopk_pending(client) == requests);
    while (gputopk_pending(client) > 0) {
        uint64_t tag;
        gputopk_result *result;
        CHECK_OK(gputopk_collect(client, &tag, &result));
        cr_assert(!collected[tag] && memcmp(result->values, falling + tag, (size_t)k * sizeof *falling) == 0);
        collected[tag] = true;
        gputopk_result_free(result);
    }
    free(collected);
    free(falling);
}

Test(daemon, a_pipeline_far_deeper_than_every_buffer_does_not_deadlock)
{
    start(FLAGS("--max-backlog", "256KiB"), (gputopk_config){0});
    pipeline(300, 20000, 20000);
}

Test(daemon, coalesced_requests_are_each_answered_once)
{
    start(NULL, (gputopk_config){.coalesce = 1});
    pipeline(5000, 16, 2);
}

Test(daemon, shared_buffers_are_guarded_and_released)
{
    start(NULL, (gputopk_config){0});
    float *shared = shared_three();
    cr_assert(counter(client, "regions") == 1);
    CHECK_FAILS(gputopk_topk(client, shared + 1, GPUTOPK_FLOAT32, 1, 3, 1, NULL, NULL),
                GPUTOPK_INVALID_ARGUMENT, "data: needs 12 bytes, but its shared buffer ends after 8");
    CHECK_FAILS(gputopk_buffer_free(client, shared + 1), GPUTOPK_INVALID_ARGUMENT, "gputopk_buffer_alloc");
    CHECK_FAILS(gputopk_buffer_free(client, &server), GPUTOPK_INVALID_ARGUMENT, "gputopk_buffer_alloc");

    CHECK_OK(gputopk_submit(client, shared, GPUTOPK_FLOAT32, 1, 3, 1, NULL, 0));
    CHECK_FAILS(gputopk_buffer_free(client, shared), GPUTOPK_INVALID_ARGUMENT, "pending");
    CHECK_OK(gputopk_collect(client, NULL, NULL));
    CHECK_OK(gputopk_buffer_free(client, shared));
    cr_assert(counter(client, "regions") == 0);

    void *buffer;
    CHECK_OK(gputopk_buffer_alloc(client, 0, &buffer));
    CHECK_OK(gputopk_buffer_free(client, buffer));
    CHECK_FAILS(gputopk_buffer_alloc(client, SIZE_MAX, &buffer), GPUTOPK_NO_MEMORY, "shared buffer");
    cr_assert(!buffer);
}

Test(daemon, more_buffers_than_a_connection_may_attach_take_turns)
{
    start(NULL, (gputopk_config){0});
    float *buffers[300];
    for (size_t i = 0; i < 300; i++) {
        buffers[i] = shared_three();
    }
    CHECK_OK(gputopk_reconnect(client));
    for (size_t i = 0; i < 300; i++) {
        check_top_of_three(client, buffers[i], GPUTOPK_TRANSPORT_SHARED);
    }
    await_counter(client, "regions", 256);
}

Test(daemon, buffers_travel_inline_while_pending_requests_hold_every_attachment)
{
    start(NULL, (gputopk_config){0});
    for (uint64_t tag = 0; tag < 300; tag++) {
        CHECK_OK(gputopk_submit(client, shared_three(), GPUTOPK_FLOAT32, 1, 3, 1, NULL, tag));
    }
    float *extra = shared_three();
    check_top_of_three(client, extra, GPUTOPK_TRANSPORT_INLINE);
    while (gputopk_pending(client) > 0) {
        CHECK_OK(gputopk_collect(client, NULL, NULL));
    }
    check_top_of_three(client, extra, GPUTOPK_TRANSPORT_SHARED);
}

Test(daemon, a_restart_is_reported_and_then_buffers_work_again)
{
    /* An address that outlasts one daemon, in another's folder. */
    struct daemon passing;
    start(NULL, (gputopk_config){0});
    char address[80];
    snprintf(address, sizeof address, "unix:%s/passing", server.folder);
    cr_assert(daemon_start(&passing, FLAGS("--listen", address)));
    gputopk_close(client);
    client = connect_to(address, (gputopk_config){0});
    float *shared = shared_three();

    cr_assert(daemon_stop(&passing) == 0);
    CHECK_FAILS(gputopk_ping(client), GPUTOPK_CONNECTION_LOST, address);
    CHECK_FAILS(gputopk_ping(client), GPUTOPK_CANNOT_CONNECT, address);

    cr_assert(daemon_start(&passing, FLAGS("--listen", address)));
    check_top_of_three(client, shared, GPUTOPK_TRANSPORT_SHARED);
    cr_assert(daemon_stop(&passing) == 0);

    cr_assert(daemon_start(&passing, FLAGS("--listen", address)));
    CHECK_OK(gputopk_reconnect(client));
    cr_assert(counter(client, "regions") == 1);
    check_top_of_three(client, shared, GPUTOPK_TRANSPORT_SHARED);
    cr_assert(daemon_stop(&passing) == 0);
}

Test(daemon, tokens_come_from_the_configuration_or_the_environment)
{
    char path[] = "/tmp/gputopk-tokens-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "w");
    fputs("open sesame\n", file);
    fclose(file);
    unsetenv("GPU_TOPK_TOKEN");
    start(FLAGS("--token-file", path), (gputopk_config){0});
    remove(path);

    gputopk_client *remote = connect_to(server.tcp_address, (gputopk_config){0});
    CHECK_FAILS(gputopk_topk(remote, three, GPUTOPK_FLOAT32, 1, 3, 1, NULL, NULL), GPUTOPK_UNAUTHENTICATED,
                "");
    gputopk_close(remote);

    setenv("GPU_TOPK_TOKEN", "open sesame", 1);
    CHECK_FAILS(gputopk_connect(&(gputopk_config){.address = server.tcp_address, .token = "barley"}, &remote),
                GPUTOPK_UNAUTHENTICATED, "");
    cr_assert(!remote && !strstr(gputopk_last_error(), "barley"));

    remote = connect_to(server.tcp_address, (gputopk_config){0});
    CHECK_OK(gputopk_reconnect(remote));
    check_top_of_three(remote, three, GPUTOPK_TRANSPORT_INLINE);
    gputopk_close(remote);
}

Test(daemon, the_environment_names_the_default_address)
{
    start(NULL, (gputopk_config){0});
    setenv("GPU_TOPK_ADDRESS", server.tcp_address, 1);
    gputopk_client *found;
    CHECK_OK(gputopk_connect(NULL, &found));
    cr_assert_str_eq(gputopk_address(found), server.tcp_address);

    gputopk_value *info;
    CHECK_OK(gputopk_info(found, &info));
    gputopk_close(found);
    cr_assert_str_eq(gputopk_value_text(gputopk_value_get(info, "version")), gputopk_version());
    cr_assert_str_eq(gputopk_value_text(gputopk_value_at(gputopk_value_get(info, "backends"), 0)), "cpu");
    gputopk_value_free(info);
}
