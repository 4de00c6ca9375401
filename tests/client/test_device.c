/* Device pointers without a GPU, through a fake driver. */
#include "tests/client/check.h"
#include "tests/client/fake_driver.h"
#include "tests/client/mock.h"
#include "tests/client/trial.h"
#include "tests/e2e/daemon.h"

#include <gputopk/collections.h>

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const struct fake_driver *driver;

/* From ../lib beside this program; the library then finds it by its soname. */
static void load_driver(void)
{
    char program[PATH_MAX];
    char path[PATH_MAX + 32];
    cr_assert(realpath("/proc/self/exe", program));
    snprintf(path, sizeof path, "%s/../lib/libfake-cuda.so", dirname(program));
    void *library = dlopen(path, RTLD_NOW);
    cr_assert(library, "%s", dlerror());
    driver = dlsym(library, "fake_driver");
}

static void expect_attach(struct mock *mock, int buffer_id, int region)
{
    mock_expect(mock, "attach", NULL);
    msgpack_object_bin handle = object_find(mock->params, "handle").via.bin;
    msgpack_object_bin device = object_find(mock->params, "device").via.bin;
    bool right =
        handle.size == 64 && handle.ptr[63] == buffer_id && device.size == 16 && device.ptr[15] == 'U';
    char reply[32];
    snprintf(reply, sizeof reply, "region: %d", region);
    right ? mock_reply(mock, reply) : mock_fail(mock, "internal: not the allocation that the test expects");
}

static void expect_topk(struct mock *mock, int region)
{
    char params[128];
    snprintf(params, sizeof params,
             "{dtype: uint8, shape: [1, 3], k: 1, data: {region: %d, offset: 40, size: 3}}", region);
    mock_expect(mock, "topk", params);
    mock_reply(mock, MOCK_RESULT);
}

static void expect_detach(struct mock *mock, const char *params)
{
    mock_expect(mock, "detach", params);
    mock_reply(mock, "");
}

static void select_in(gputopk_client *client, const char *allocation, uint32_t backend,
                      gputopk_transport transport)
{
    gputopk_result *result;
    const gputopk_options options = {.backend = backend};
    CHECK_OK(gputopk_topk(client, allocation + 40, GPUTOPK_UINT8, 1, 3, 1, &options, &result));
    cr_assert(result->transport == transport && driver->contexts_held() == 0);
    gputopk_result_free(result);
}

static void follow_allocations(struct mock *mock)
{
    expect_attach(mock, 1, 101);
    expect_topk(mock, 101);
    expect_attach(mock, 2, 102);
    expect_topk(mock, 102);
    expect_topk(mock, 101);

    expect_detach(mock, "{region: 102}"); /* the least recently used */
    expect_attach(mock, 3, 103);
    expect_topk(mock, 103);

    expect_detach(mock, "{region: 103}"); /* freed, and its address taken again */
    expect_attach(mock, 4, 104);
    expect_topk(mock, 104);
    expect_topk(mock, 101);
    expect_detach(mock, "{region: 104}");

    mock_accept_again(mock);
    expect_attach(mock, 1, 201);
    expect_topk(mock, 201);
}

Test(device, attachments_follow_allocations, .init = load_driver)
{
    struct mock peer;
    mock_start(&peer, follow_allocations);
    gputopk_client *client = connect_to(peer.address, (gputopk_config){.max_device_regions = 2});
    char *memory[] = {driver->allocate(false), driver->allocate(false), driver->allocate(false)};
    const size_t uses[] = {0, 1, 0, 2};
    for (size_t i = 0; i < sizeof uses / sizeof uses[0]; i++) {
        select_in(client, memory[uses[i]], 0, GPUTOPK_TRANSPORT_CUDA_IPC);
    }
    driver->free(memory[2]);
    cr_assert(driver->allocate(false) == memory[2]);
    select_in(client, memory[2], 0, GPUTOPK_TRANSPORT_CUDA_IPC);
    select_in(client, memory[0], 0, GPUTOPK_TRANSPORT_CUDA_IPC);

    CHECK_OK(gputopk_device_detach(client, memory[2] + 7));
    CHECK_OK(gputopk_device_detach(client, memory[1]));
    CHECK_FAILS(gputopk_topk(client, memory[0], GPUTOPK_UINT8, 1, FAKE_ALLOCATION_BYTES + 1, 1, NULL, NULL),
                GPUTOPK_INVALID_ARGUMENT, "its GPU allocation ends");
    CHECK_OK(gputopk_reconnect(client));
    select_in(client, memory[0], 0, GPUTOPK_TRANSPORT_CUDA_IPC);
    gputopk_close(client);
    mock_stop(&peer);
}

static void evict_nothing(struct mock *mock)
{
    expect_attach(mock, 1, 101);
    expect_topk(mock, 101);
    expect_attach(mock, 2, 102);
    mock_expect(mock, "topk",
                "{dtype: uint8, shape: [1, 3], k: 1, out: {values: {region: 102, offset: 9, size: 1}}, "
                "data: <050706>}");
    mock_reply(mock, MOCK_RESULT ", values: <>");
}

Test(device, an_allocation_in_use_stays_attached, .init = load_driver)
{
    struct mock peer;
    mock_start(&peer, evict_nothing);
    gputopk_client *client = connect_to(peer.address, (gputopk_config){.max_device_regions = 1});
    char *busy = driver->allocate(false);
    CHECK_OK(gputopk_submit(client, busy + 40, GPUTOPK_UINT8, 1, 3, 1, NULL, 0));
    CHECK_OK(
        gputopk_topk(client, MOCK_DATA, &(gputopk_options){.values = driver->allocate(false) + 9}, NULL));
    CHECK_FAILS(gputopk_device_detach(client, busy), GPUTOPK_INVALID_ARGUMENT, "pending");
    gputopk_close(client);
    mock_stop(&peer);
}

static atomic_bool daemon_let_go;

static void end_slowly(struct mock *mock)
{
    mock_discard(mock);
    usleep(50000);
    daemon_let_go = true;
    mock_hang_up(mock);
}

static void retire_with_a_request_left(struct mock *mock)
{
    expect_attach(mock, 1, 101);
    expect_topk(mock, 101);
    mock_expect(mock, "topk", NULL);
    uint32_t accepted = mock->id;
    mock_expect(mock, "topk", NULL);
    mock_fail(mock, "unavailable: stopping");
    mock_discard(mock);
    mock_reply_to(mock, accepted, MOCK_RESULT);
    end_slowly(mock);
}

Test(device, a_detach_on_a_retiring_connection_waits_for_its_end, .init = load_driver)
{
    struct mock peer;
    mock_start(&peer, retire_with_a_request_left);
    gputopk_client *client = connect_to(peer.address, (gputopk_config){0});
    char *memory = driver->allocate(false);
    select_in(client, memory, 0, GPUTOPK_TRANSPORT_CUDA_IPC);
    CHECK_OK(gputopk_submit(client, MOCK_DATA, NULL, 0));
    CHECK_FAILS(gputopk_topk(client, MOCK_DATA, NULL, NULL), GPUTOPK_UNAVAILABLE, "stopping");
    CHECK_OK(gputopk_device_detach(client, memory));
    cr_assert(daemon_let_go);
    CHECK_OK(gputopk_collect(client, NULL, NULL));
    gputopk_close(client);
    mock_stop(&peer);
}

static void refuse_the_detach(struct mock *mock)
{
    expect_attach(mock, 1, 101);
    expect_topk(mock, 101);
    mock_expect(mock, "detach", NULL);
    mock_fail(mock, "overloaded: not now");
    end_slowly(mock);
}

Test(device, a_refused_detach_ends_the_connection, .init = load_driver)
{
    struct mock peer;
    mock_start(&peer, refuse_the_detach);
    gputopk_client *client = connect_to(peer.address, (gputopk_config){0});
    char *memory = driver->allocate(false);
    select_in(client, memory, 0, GPUTOPK_TRANSPORT_CUDA_IPC);
    CHECK_OK(gputopk_device_detach(client, memory));
    cr_assert(daemon_let_go);
    gputopk_close(client);
    mock_stop(&peer);
}

Test(device, a_detach_after_an_attach_that_timed_out_waits_too, .init = load_driver)
{
    struct mock peer;
    mock_start(&peer, end_slowly);
    gputopk_client *client = connect_to(peer.address, (gputopk_config){0});
    char *memory = driver->allocate(false);
    gputopk_set_timeout(client, 20);
    CHECK_FAILS(gputopk_topk(client, memory, GPUTOPK_UINT8, 1, 3, 1, NULL, NULL), GPUTOPK_TIMED_OUT,
                "in time");
    gputopk_set_timeout(client, 0);
    CHECK_OK(gputopk_device_detach(client, memory));
    cr_assert(daemon_let_go);
    gputopk_close(client);
    mock_stop(&peer);
}

static void take_copies(struct mock *mock)
{
    for (int i = 0; i < 4; i++) {
        if (i == 2) {
            mock_expect(mock, "attach", NULL); /* only once */
            mock_fail(mock, "unsupported: no GPU");
        }
        mock_expect(mock, "topk", NULL);
        mock_reply(mock, MOCK_RESULT);
    }
}

Test(device, memory_that_cannot_be_shared_is_copied, .init = load_driver)
{
    struct mock peer;
    mock_start(&peer, take_copies);
    gputopk_client *client = connect_to(peer.address, (gputopk_config){0});
    char *memory = driver->allocate(false);
    select_in(client, driver->allocate(true), 0, GPUTOPK_TRANSPORT_STAGED);
    select_in(client, memory, GPUTOPK_BACKEND_CPU, GPUTOPK_TRANSPORT_STAGED);
    select_in(client, memory, 0, GPUTOPK_TRANSPORT_STAGED);
    select_in(client, memory, 0, GPUTOPK_TRANSPORT_STAGED);
    gputopk_close(client);
    mock_stop(&peer);
}

Test(device, a_driver_that_is_loaded_late_is_found_and_a_cpu_daemon_serves_its_memory)
{
    struct daemon server;
    cr_assert(daemon_start(&server, NULL));
    gputopk_client *client = connect_to(server.unix_address, (gputopk_config){0});
    CHECK_OK(gputopk_topk(client, MOCK_DATA, NULL, NULL));
    cr_assert(!dlopen("libcuda.so.1", RTLD_NOLOAD | RTLD_LAZY), "the library loaded a driver");

    load_driver();
    trial_run(client, &(struct trial_memory){driver->allocate(false), driver->copy, GPUTOPK_TRANSPORT_STAGED},
              0, 300);
    gputopk_close(client);
    cr_assert(daemon_stop(&server) == 0);
}

Test(device, vectors_ids_and_queries_are_copied_through_the_host_also_in_parts)
{
    enum { COUNT = 8000, DIMENSION = 2 };
    static struct rows {
        int64_t ids[COUNT];
        float data[COUNT][DIMENSION];
    } rows;
    for (int i = 0; i < COUNT; i++) {
        rows.data[i][1] = (float)(rows.ids[i] = i);
    }
    load_driver();
    struct rows *on_gpu = (void *)driver->allocate(false);
    driver->copy(on_gpu, &rows, sizeof rows);

    struct daemon server;
    cr_assert(daemon_start(&server, FLAGS("--max-request-size", "64KiB")));
    gputopk_client *client = connect_to(server.unix_address, (gputopk_config){0});
    const gputopk_vectors vectors = {COUNT, DIMENSION, on_gpu->ids, on_gpu->data, .dtype = GPUTOPK_FLOAT32};
    CHECK_OK(
        gputopk_create(client, "c", &(gputopk_collection_settings){DIMENSION, .metric = GPUTOPK_L2}, NULL));
    CHECK_OK(gputopk_upsert(client, "c", &vectors, NULL));

    gputopk_result *result;
    const gputopk_search_options options = {.exclude = &on_gpu->ids[7000], .exclude_count = 1};
    CHECK_OK(
        gputopk_search(client, "c", on_gpu->data[7000], GPUTOPK_FLOAT32, 1, DIMENSION, 2, &options, &result));
    const gputopk_matches *matches = gputopk_result_matches(result);
    cr_assert(matches->ids[0] == 6999 && matches->ids[1] == 7001);
    cr_assert(matches->transport == GPUTOPK_TRANSPORT_STAGED && gputopk_result_version(result) > 1);
    gputopk_result_free(result);
    gputopk_close(client);
    cr_assert(daemon_stop(&server) == 0);
}
