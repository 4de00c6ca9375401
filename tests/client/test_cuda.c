/* CUDA IPC between this process and a real daemon. Starting CUDA is slow, so each test holds many cases. */
#include "tests/client/check.h"
#include "tests/client/trial.h"
#include "tests/e2e/daemon.h"

#include <stdlib.h>
#include <string.h>

static void need_gpu(bool found)
{
    const char *required = getenv("GPUTOPK_REQUIRE_GPU");
    cr_assert(found || !required || strcmp(required, "1") != 0,
              "GPUTOPK_REQUIRE_GPU is set, but there is no GPU");
    if (!found) {
        cr_skip_test("no GPU");
    }
}

#ifndef GPUTOPK_HAVE_CUDA

Test(cuda, needs_a_build_with_cuda)
{
    need_gpu(false);
}

#else

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define CUDA(call) check_cuda(call, __LINE__)
#define MIB ((size_t)1 << 20)
#define LARGE_BYTES (1024 * MIB)
#define IN_FLIGHT 64

static struct daemon server;

static void check_cuda(cudaError_t error, int line)
{
    cr_assert(error == cudaSuccess, "line %d: %s", line, cudaGetErrorString(error));
}

static gputopk_client *start(gputopk_config config)
{
    need_gpu(daemon_finds_gpu());
    cr_assert(daemon_start(&server, FLAGS("--backend", "auto")));
    return connect_to(server.unix_address, config);
}

static void finish(gputopk_client *client)
{
    gputopk_close(client);
    cr_assert(daemon_stop(&server) == 0);
}

static void *copy(void *to, const void *from, size_t size)
{
    CUDA(cudaMemcpy(to, from, size, cudaMemcpyDefault));
    CUDA(cudaDeviceSynchronize());
    return to;
}

/* Zeros, but for a 1 at `winner`. */
static uint8_t *marked(size_t size, size_t winner)
{
    void *memory = NULL;
    CUDA(cudaMalloc(&memory, size));
    CUDA(cudaMemset(memory, 0, size));
    copy((uint8_t *)memory + winner, &(uint8_t){1}, 1);
    return memory;
}

static void check_winner(gputopk_client *client, const uint8_t *data, size_t size, size_t winner)
{
    gputopk_result *result;
    CHECK_OK(gputopk_topk(client, data, GPUTOPK_UINT8, 1, (int64_t)size, 1, NULL, &result));
    cr_assert(result->transport == GPUTOPK_TRANSPORT_CUDA_IPC && result->backend == GPUTOPK_BACKEND_GPU);
    cr_assert(*(const int64_t *)result->indices == (int64_t)winner, "got %ld, not %zu",
              *(const int64_t *)result->indices, winner);
    gputopk_result_free(result);
}

Test(cuda, any_array_may_lie_in_any_kind_of_gpu_memory)
{
    gputopk_client *client = start((gputopk_config){0});

    /* Inside a pool, as a framework's tensors are. */
    uint8_t *pool = marked(20 * MIB, 0);
    trial_run(client, &(struct trial_memory){pool + 3 * MIB + 8, copy, GPUTOPK_TRANSPORT_CUDA_IPC}, 0, 300);
    cr_assert(counter(client, "regions") == 1);

    /* Small allocations, which the driver packs into one block. */
    for (uint64_t i = 0; i < 3; i++) {
        struct trial_memory small = {marked(TRIAL_BYTES, 0), copy, GPUTOPK_TRANSPORT_CUDA_IPC};
        trial_run(client, &small, 20 * i, 20 * i + 20);
    }

    /* Memory that CUDA IPC cannot share. */
    void *memory = NULL;
    CUDA(cudaMallocAsync(&memory, TRIAL_BYTES, NULL));
    trial_run(client, &(struct trial_memory){memory, copy, GPUTOPK_TRANSPORT_STAGED}, 0, 50);
    CUDA(cudaMallocManaged(&memory, TRIAL_BYTES, cudaMemAttachGlobal));
    trial_run(client, &(struct trial_memory){memory, copy, GPUTOPK_TRANSPORT_INLINE}, 0, 50);
    CUDA(cudaMallocHost(&memory, TRIAL_BYTES));
    trial_run(client, &(struct trial_memory){memory, copy, GPUTOPK_TRANSPORT_INLINE}, 0, 50);

    gputopk_client *remote = connect_to(server.tcp_address, (gputopk_config){0});
    trial_run(remote, &(struct trial_memory){pool, copy, GPUTOPK_TRANSPORT_STAGED}, 0, 50);
    gputopk_close(remote);
    finish(client);
}

struct elsewhere {
    gputopk_client *client;
    const uint8_t *data;
    gputopk_result *result;
};

static void *select_without_a_context(void *context)
{
    struct elsewhere *call = context;
    gputopk_topk(call->client, call->data, GPUTOPK_UINT8, 1, MIB, 1, NULL, &call->result);
    return NULL;
}

Test(cuda, attachments_follow_allocations)
{
    gputopk_client *client = start((gputopk_config){.max_device_regions = 3});

    /* An address that comes back is new memory, and the old attachment goes. */
    int reuses = 0;
    uintptr_t previous = 0;
    for (size_t round = 0; round < 8; round++) {
        uint8_t *data = marked(4 * MIB, round);
        reuses += (uintptr_t)data == previous;
        previous = (uintptr_t)data;
        check_winner(client, data, 4 * MIB, round);
        cr_assert(counter(client, "regions") == 1);
        CUDA(cudaFree(data));
    }
    cr_assert(reuses > 0, "no address was reused, so nothing was tested");

    /* More allocations than may stay attached, twice over, and then on a new connection. */
    uint8_t *many[8];
    for (size_t i = 0; i < 8; i++) {
        many[i] = marked(MIB / 4, i);
    }
    for (size_t i = 0; i < 16; i++) {
        check_winner(client, many[i % 8], MIB / 4, i % 8);
    }
    cr_assert(counter(client, "regions") == 3);
    CHECK_OK(gputopk_device_detach(client, many[7] + 5));
    cr_assert(counter(client, "regions") == 2);
    CHECK_OK(gputopk_reconnect(client));
    check_winner(client, many[6], MIB / 4, 6);

    /* Two connections share one allocation, and one lets go. */
    gputopk_client *other = connect_to(server.unix_address, (gputopk_config){0});
    check_winner(other, many[6], MIB / 4, 6);
    CHECK_OK(gputopk_device_detach(other, many[6]));
    gputopk_close(other);
    check_winner(client, many[6], MIB / 4, 6);

    pthread_t thread;
    struct elsewhere call = {.client = client, .data = marked(MIB, 77)};
    cr_assert(pthread_create(&thread, NULL, select_without_a_context, &call) == 0);
    pthread_join(thread, NULL);
    cr_assert(call.result && call.result->transport == GPUTOPK_TRANSPORT_CUDA_IPC);
    cr_assert(*(const int64_t *)call.result->indices == 77);
    gputopk_result_free(call.result);
    finish(client);
}

static bool submit_many(gputopk_client *client, uint8_t *data, void *indices)
{
    const gputopk_options options = {.indices = indices};
    for (uint64_t tag = 0; tag < IN_FLIGHT; tag++) {
        if (gputopk_submit(client, data, GPUTOPK_UINT8, 1, LARGE_BYTES, 1, &options, tag)) {
            return false;
        }
    }
    return true;
}

static size_t free_mib(void)
{
    size_t available = 0;
    size_t total = 0;
    CUDA(cudaMemGetInfo(&available, &total));
    return available / MIB;
}

Test(cuda, freeing_attached_memory_harms_nobody)
{
    gputopk_client *client = start((gputopk_config){0});
    uint8_t *data = marked(LARGE_BYTES, 12345);
    check_winner(client, data, LARGE_BYTES, 12345);
    size_t attached = free_mib();
    cr_assert(submit_many(client, data, NULL));
    CUDA(cudaFree(data));
    size_t freed = free_mib();

    /* The daemon's mapping keeps the old memory alive, so the requests do not see its successor. */
    uint8_t *successor = marked(LARGE_BYTES, 1);
    for (int i = 0; i < IN_FLIGHT; i++) {
        gputopk_result *result;
        CHECK_OK(gputopk_collect(client, NULL, &result));
        cr_expect(*(const int64_t *)result->indices == 12345);
        gputopk_result_free(result);
    }
    check_winner(client, successor, LARGE_BYTES, 1);
    cr_assert(counter(client, "regions") == 1);
    CHECK_OK(gputopk_device_detach(client, successor));
    CUDA(cudaFree(successor));

    /* Only shown, since the figures are the whole GPU's and other tests share it. */
    cr_log_info("MiB free: %zu with 1024 attached, %zu after cudaFree, %zu once detached", attached, freed,
                free_mib());
    finish(client);
}

/* In a child: reads and writes GPU memory through the daemon, and dies in the middle of it. */
static _Noreturn void work_and_die(void)
{
    gputopk_client *client;
    void *data = NULL;
    void *indices = NULL;
    if (cudaMalloc(&data, LARGE_BYTES) == cudaSuccess &&
        cudaMalloc(&indices, sizeof(int64_t)) == cudaSuccess &&
        !gputopk_connect(&(gputopk_config){.address = server.unix_address}, &client) &&
        submit_many(client, data, indices) && !gputopk_collect(client, NULL, NULL)) {
        raise(SIGKILL);
    }
    fprintf(stderr, "the child failed: %s\n", gputopk_last_error());
    _exit(1);
}

Test(cuda, a_client_killed_with_work_in_flight_harms_nobody)
{
    gputopk_client *client = start((gputopk_config){0});
    for (int round = 0; round < 3; round++) {
        pid_t child = fork(); /* this process has not started CUDA, so its child can */
        cr_assert(child >= 0);
        if (child == 0) {
            work_and_die();
        }
        int status = 0;
        do {
            const gputopk_options options = {.backend = GPUTOPK_BACKEND_GPU};
            gputopk_result *result;
            CHECK_OK(gputopk_topk(client, (float[]){1, 3, 2}, GPUTOPK_FLOAT32, 1, 3, 1, &options, &result));
            cr_assert(*(const int64_t *)result->indices == 1);
            gputopk_result_free(result);
        } while (waitpid(child, &status, WNOHANG) == 0);
        cr_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
        await_counter(client, "regions", 0);
    }
    check_winner(client, marked(MIB, 9), MIB, 9);
    finish(client);
}

#endif
