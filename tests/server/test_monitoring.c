/* info, stats, the HTTP endpoints and the log. */
#include "server/base/log.h"
#include "tests/server/rig.h"

#define GET_METRICS "GET /metrics HTTP/1.1\r\nHost: test\r\n\r\n"

RIG_SUITE(monitoring);

static void make_history(void)
{
    struct peer *peer = rig_connect(served.unix_address);
    expect_service(peer);
    expect_service(peer);
    cr_assert_not(peer_ask(peer, "topk", "data: [1], k: -1"));
    cr_assert_not(peer_ask(peer, "topk", "data: [nan], k: 1, nan: raise"));
    cr_assert_not(peer_ask(peer, "no_such_method", "a: 1"));
}

Test(monitoring, stats_and_metrics_count_what_happened)
{
    rig_start(FLAGS(METRICS, "--max-host-memory", "64MiB"));
    make_history();
    cr_assert_eq(rig_counter("requests"), 3);
    cr_assert_eq(rig_counter("errors"), 3);
    cr_assert_eq(rig_counter("completed_cpu"), 2);
    const char *const lines[] = {
        "requests_total{backend=\"cpu\",outcome=\"ok\"} 2",
        "requests_total{backend=\"cpu\",outcome=\"invalid_argument\"} 1",
        "requests_total{backend=\"none\",outcome=\"invalid_argument\"} 1",
        "requests_total{backend=\"gpu\",outcome=\"ok\"} 0",
        "errors_total{code=\"unknown_method\"} 1",
        "queue_seconds_count{backend=\"cpu\"} 3",
        "run_seconds_bucket{backend=\"cpu\",le=\"+Inf\"} 3",
        "request_seconds_bucket{backend=\"cpu\",le=\"10\"} 3",
        "batch_size_bucket{le=\"1\"} 3",
        "selected_bytes_total 200",
        "host_memory_limit_bytes 67108864",
        "connections 2",
        "ready 1",
    };
    const char *metrics = rig_http(GET_METRICS);
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        char line[128];
        snprintf(line, sizeof line, "\ngpu_topkd_%s\n", lines[i]);
        cr_expect(strstr(metrics, line), "missing: %s", lines[i]);
    }
    rig_finish();
}

Test(monitoring, draws_are_counted_apart_from_topk)
{
    rig_start(FLAGS(METRICS));
    struct peer *peer = rig_connect(served.unix_address);
    cr_assert(peer_ask(peer, "sample", "data: [1, 2]"), "%s", peer->error);
    cr_assert_not(peer_ask(peer, "sample", "data: [1, 2], top_p: 2"));
    cr_assert_eq(rig_counter("sample_requests"), 1);
    cr_assert_eq(rig_counter("requests") + rig_counter("completed_cpu"), 0);
    const char *metrics = rig_http(GET_METRICS);
    cr_assert(strstr(metrics, "\ngpu_topkd_sample_requests_total{backend=\"cpu\",outcome=\"ok\"} 1\n"));
    cr_assert(strstr(metrics, "_sample_requests_total{backend=\"none\",outcome=\"invalid_argument\"} 1\n"));
    cr_assert(strstr(metrics, "\ngpu_topkd_requests_total{backend=\"cpu\",outcome=\"ok\"} 0\n"));
    cr_assert(strstr(metrics, "\ngpu_topkd_run_seconds_count{backend=\"cpu\"} 1\n"));
    rig_finish();
}

Test(monitoring, promtool_accepts_the_metrics_of_the_most_gpus)
{
    rig_use_variant("fake");
    setenv("GPUTOPK_FAKE_GPUS", "16", 1);
    rig_start(
        FLAGS(METRICS, "--backend", "auto", "--max-gpu-memory", "16MiB", "--max-host-memory", "512MiB"));
    make_history();
    const char *body = strstr(rig_http(GET_METRICS), "\r\n\r\n");
    cr_assert(body && strstr(body, "gpu_memory_bytes{device=\"15\"") && strstr(body, "build_info"));
    files_write("metrics", body + 4);
    struct peer *peer = rig_connect(served.unix_address);
    cr_assert(peer_call(peer, "info", NULL));
    char *info = object_format(object_find(peer->result, "devices"));
    cr_assert(strstr(info, "GPU-10101010-1010-1010-1010-101010101010"), "%s", info);
    free(info);
    rig_finish();

    struct daemon promtool;
    rig_launch(&promtool, "exec promtool check metrics <metrics");
    if (daemon_wait(&promtool) == 127) {
        cr_skip_test("promtool is not installed");
    }
    cr_assert_eq(daemon_stop(&promtool), 0);
}

Test(monitoring, the_manual_names_every_metric_and_counter)
{
    rig_start(FLAGS(METRICS));
    const char *manual = files_read(rig_source_path("docs/operations.md"));
    char name[80];
    const char *metrics = rig_http(GET_METRICS);
    cr_assert(strstr(metrics, "# TYPE "));
    while ((metrics = strstr(metrics, "# TYPE gpu_topkd_"))) {
        metrics += strlen("# TYPE gpu_topkd_");
        snprintf(name, sizeof name, "`%.*s`", (int)strcspn(metrics, " "), metrics);
        cr_expect(strstr(manual, name), "%s", name);
    }
    struct peer *peer = rig_connect(served.unix_address);
    cr_assert(peer_call(peer, "stats", NULL));
    for (uint32_t i = 0; i < peer->result.via.map.size; i++) {
        msgpack_object_str key = peer->result.via.map.ptr[i].key.via.str;
        snprintf(name, sizeof name, "`%.*s`", (int)key.size, key.ptr);
        cr_expect(strstr(manual, name), "%s", name);
    }
    rig_finish();
}

Test(monitoring, info_gives_the_limits_in_force)
{
    rig_start(FLAGS("--max-host-memory", "64MiB", "--max-connections", "9", "--threads", "3"));
    struct peer *peer = rig_connect(served.tcp_address);
    cr_assert(peer_call(peer, "info", NULL));
    msgpack_object limits = object_find(peer->result, "limits");
    cr_assert_eq(object_find(limits, "max_request_size").via.u64, 32 * MIB);
    cr_assert_eq(object_find(limits, "max_connections").via.u64, 9);
    cr_assert_eq(object_find(peer->result, "cpu_threads").via.u64, 3);
    cr_assert_eq(object_find(peer->result, "dtypes").via.array.size, 14);
    cr_assert_eq(object_find(peer->result, "backends").via.array.size, 1);
    rig_finish();
}

Test(monitoring, other_http_requests_get_a_plain_answer)
{
    static char endless[8192 + 1] = "GET /healthz HTTP/1.1\r\nA: ";
    memset(endless + strlen(endless), 'a', sizeof endless - 1 - strlen(endless));
    rig_start(FLAGS(METRICS));
    cr_assert(rig_http_gives("/healthz?probe=1", "200"));
    cr_assert(rig_http_gives("/healthzz", "404"));
    cr_assert(strstr(rig_http("POST /metrics HTTP/1.1\r\n\r\n"), " 405 "));
    cr_assert(strstr(rig_http("rubbish\r\n"), " 400 "));
    cr_assert(strstr(rig_http(endless), " 400 "));
    const char *head = rig_http("HEAD /readyz HTTP/1.0\r\n\r\n");
    cr_assert(strstr(head, "Content-Length: 3\r\n") && !strstr(head, "ok\n"));
    rig_finish();
}

Test(monitoring, idle_http_connections_cannot_block_a_probe)
{
    rig_start(FLAGS(METRICS));
    int before = daemon_descriptor_count(&served);
    for (int i = 0; i < 150; i++) {
        rig_connect(served.metrics_address);
    }
    cr_assert(rig_http_gives("/healthz", "200"));
    cr_assert_leq(daemon_descriptor_count(&served) - before, 64);
    rig_finish();
}

Test(monitoring, a_client_can_neither_forge_log_lines_nor_flood_them)
{
    rig_start(FLAGS("--log-level", "debug"));
    struct peer *peer = rig_connect(served.unix_address);
    for (int i = 0; i < 50 * LOG_BURST; i++) {
        cr_assert_not(peer_call(peer, "x\nforged \x1b[0m", NULL));
    }
    cr_assert(log_has(&served, "forged") && !log_has(&served, "\nforged") && !log_has(&served, "\x1b"));
    cr_assert_gt(rig_counter("log_lines_dropped"), 40 * LOG_BURST);
    rig_finish();
}
