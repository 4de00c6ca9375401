/* Draws, sums and packed results under the daemon's limits: deadlines, host memory and a GPU's memory. */
#include "tests/server/rig.h"

#include <stdlib.h>
#include <unistd.h>

enum { LONG_ROW = 1 << 22 };

RIG_SUITE(sampling);

/* Expects a result whose array `key` begins with these bytes. */
static void expect_array(struct peer *peer, const char *key, const void *first, size_t size)
{
    msgpack_object array = object_find(peer->result, key);
    cr_assert(array.type == MSGPACK_OBJECT_BIN && array.via.bin.size >= size, "%s: %s", key, peer->error);
    cr_assert_arr_eq(array.via.bin.ptr, first, size, "%s", key);
}

/* Region 1: a float16 row of LONG_ROW zeros, in host memory or on the fake GPU, and a page after it. */
static int attach_zeros(struct peer *peer, bool on_gpu)
{
    int fd = sealed_memfd(2 * LONG_ROW + 4096);
    if (!on_gpu) {
        send_text(peer, fd, "attach", "kind: memfd");
        expect_success(peer);
        return fd;
    }
    char handle[64] = "";
    snprintf(handle, sizeof handle, "/proc/%d/fd/%d", getpid(), fd);
    struct params params = {0};
    params_text(&params, "kind", "cuda_ipc");
    params_bytes(&params, "handle", handle, sizeof handle);
    cr_assert(peer_call(peer, "attach", &params), "%s", peer->error);
    params_free(&params);
    return fd;
}

static void add_zeros(struct params *params, const char *more)
{
    params_reference(params, "data", 1, 0, 2 * LONG_ROW);
    params_text(params, "dtype", "f16");
    params_parse(params, more);
}

static struct peer *start_with_small_gpu(void)
{
    rig_use_variant("fake");
    rig_start(FLAGS("--backend", "gpu", "--max-gpu-memory", "1MiB"));
    return rig_connect(served.unix_address);
}

Test(sampling, a_timeout_runs_while_a_draw_is_queued)
{
    enum { AHEAD = 8 };
    rig_start(FLAGS("--threads", "1"));
    struct peer *peer = rig_connect(served.unix_address);
    attach_zeros(peer, false);
    msgpack_sbuffer all = {0};
    for (uint32_t id = 0; id <= AHEAD; id++) {
        struct params params = {0};
        add_zeros(&params, id < AHEAD ? "timeout_ms: 600000" : "timeout_ms: 1");
        params_pack(&params, id, "sample", &all);
        params_free(&params);
    }
    cr_assert(peer_write(peer, all.data, all.size, -1));
    msgpack_sbuffer_destroy(&all);
    for (int i = 0; i <= AHEAD; i++) {
        cr_assert(peer_receive(peer));
        cr_assert(peer->id < AHEAD ? !peer->error[0] : peer_failed_with(peer, "deadline_exceeded"), "%s",
                  peer->error);
    }
    rig_finish();
}

Test(sampling, a_draw_is_charged_for_its_working_memory)
{
    rig_start(FLAGS("--max-host-memory", "64MiB"));
    struct peer *peer = rig_connect(served.unix_address);
    attach_zeros(peer, false);
    send_text(peer, -1, "sample", "dtype: f16, top_p: 0.5, data: {region: 1, size: %d}", 2 * LONG_ROW);
    expect_failure(peer, "too_large", "--max-host-memory");
    send_text(peer, -1, "sample", "dtype: f16, top_p: 0.5, shape: [64, %d], data: {region: 1, size: %d}",
              LONG_ROW / 64, 2 * LONG_ROW);
    expect_success(peer);
    expect_array(peer, "counts", &(int64_t){LONG_ROW / 128}, sizeof(int64_t));
    rig_finish();
}

Test(sampling, the_cpu_takes_a_row_that_the_gpu_has_no_room_for)
{
    struct peer *peer = start_with_small_gpu();
    attach_zeros(peer, false);
    struct params params = {0};
    add_zeros(&params, "uniform: 0.75");
    peer_call(peer, "sample", &params);
    params_free(&params);
    expect_array(peer, "indices", &(int64_t){LONG_ROW / 4 * 3}, sizeof(int64_t));

    add_zeros(&params, "k: 1, logsumexp: true");
    peer_call(peer, "topk", &params);
    params_free(&params);
    expect_array(peer, "logsumexp", &(float){15.249238F}, sizeof(float)); /* 22 log 2 */
    cr_assert_eq(rig_counter("bytes_to_gpu"), 0);
    rig_finish();
}

Test(sampling, logits_masks_and_outputs_may_lie_on_the_gpu)
{
    enum { MASKS = 2 * LONG_ROW, VALUES = MASKS + 64 };
    struct peer *peer = start_with_small_gpu();
    int fd = attach_zeros(peer, true);
    cr_assert_eq(pwrite(fd, (const uint32_t[]){1, 1 << 5}, 8, MASKS), 8);
    const char *rows = "dtype: f16, shape: [2, 8], data: {region: 1, size: 32}, mask_rows: [1, -1]";
    send_text(peer, -1, "sample", "%s, mask: {region: 1, offset: %d, size: 8}, uniform: 0.25", rows, MASKS);
    expect_success(peer);
    expect_array(peer, "indices", (const int64_t[]){5, 2}, 2 * sizeof(int64_t));

    send_text(peer, -1, "topk",
              "%s, mask: {region: 1, offset: %d, size: 8}, k: 2, pad: worst, logsumexp: true, "
              "out: {values: {region: 1, offset: %d, size: 8}}",
              rows, MASKS, VALUES);
    expect_success(peer);
    expect_array(peer, "logsumexp", (const float[]){0, 2.0794415F}, 2 * sizeof(float)); /* log 1 and log 8 */
    uint16_t values[4];
    cr_assert_eq(pread(fd, values, sizeof values, VALUES), sizeof values);
    cr_assert_arr_eq(values, ((const uint16_t[]){0, 0xfc00, 0, 0}), sizeof values);

    /* The mask is too large for the GPU, and the logits are out of the CPU's reach. */
    struct params params = {0};
    void *mask = calloc(1, LONG_ROW / 8);
    params_bytes(&params, "mask", mask, LONG_ROW / 8);
    add_zeros(&params, "");
    cr_assert(peer_send(peer, "sample", &params));
    expect_failure(peer, "too_large", "a row cannot be cut");
    params_free(&params);
    free(mask);
    rig_finish();
}

static void expect_skewed_groups_to_fit(const char *backend)
{
    enum { GROUPS = 20000, ELEMENTS = 2 * GROUPS - 1 }; /* padded, the result would take 4.8 GB */
    static int64_t offsets[GROUPS + 1];
    static int32_t scores[ELEMENTS];
    for (int32_t i = 0; i < ELEMENTS; i++) {
        scores[i] = -i;
    }
    for (int64_t group = 1; group <= GROUPS; group++) {
        offsets[group] = offsets[group - 1] + (group == 7 ? GROUPS : 1);
    }
    rig_start(FLAGS("--backend", backend, "--max-host-memory", "32MiB", "--max-gpu-memory", "16MiB"));
    struct peer *peer = rig_connect(served.unix_address);
    struct params params = {0};
    params_bytes(&params, "data", scores, sizeof scores);
    params_bytes(&params, "offsets", offsets, sizeof offsets);
    params_parse(&params, "dtype: i32, k: 20000");
    cr_assert(peer_send(peer, "topk", &params));
    expect_failure(peer, "too_large", "packed");
    params_true(&params, "packed");
    peer_call(peer, "topk", &params);
    expect_array(peer, "values", scores, sizeof scores);
    params_free(&params);
    rig_finish();
}

Test(sampling, packed_groups_cost_what_they_hold_on_the_cpu)
{
    expect_skewed_groups_to_fit("cpu");
}

Test(sampling, packed_groups_cost_what_they_hold_on_a_gpu)
{
    rig_use_variant("fake");
    expect_skewed_groups_to_fit("gpu");
}
