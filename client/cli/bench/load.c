#include "client/cli/bench/load.h"

#include "client/cli/bench/client.h"
#include "client/cli/bench/gpu.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#define NS_PER_MS INT64_C(1000000)
#define LONGEST_WARM_UP_MS 500
#define TICK_MS 200

/* The caller's thread announces each stage, and waits until every worker has finished it. */
enum stage { STAGE_OPEN, STAGE_WARM_UP, STAGE_TIMED, STAGE_CLOSE };

struct load {
    const struct bench_setup *setup;
    struct worker *workers;
    unsigned started;
    _Atomic int64_t until_ns;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t announced;
    pthread_cond_t finished;
    enum stage stage;
    unsigned finishers;
    int64_t finished_ns;
    struct failure failure; /* the first */
};

struct worker {
    struct load *load;
    pthread_t thread;
    struct bench_client client;
};

/* Reports how a stage went, and returns the next. A failure stops the other workers too. */
static enum stage finish_stage(struct load *load, gputopk_status status, const struct failure *failure)
{
    pthread_mutex_lock(&load->lock);
    if (status && !load->failure.status) {
        load->failure = *failure;
        load->until_ns = 0;
    }
    load->finishers++;
    load->finished_ns = bench_now_ns();
    pthread_cond_signal(&load->finished);
    enum stage finished = load->stage;
    while (load->stage == finished) {
        pthread_cond_wait(&load->announced, &load->lock);
    }
    enum stage next = load->stage;
    pthread_mutex_unlock(&load->lock);
    return next;
}

static void *work(void *context)
{
    struct worker *worker = context;
    struct failure failure;
    gputopk_status status = bench_client_open(&worker->client, &failure);
    while (finish_stage(worker->load, status, &failure) != STAGE_CLOSE) {
        status = bench_client_run(&worker->client, &worker->load->until_ns, &failure);
    }
    bench_client_close(&worker->client);
    return NULL;
}

static void announce(struct load *load, enum stage stage, uint64_t duration_ms)
{
    pthread_mutex_lock(&load->lock);
    load->stage = stage;
    load->finishers = 0;
    load->until_ns = bench_now_ns() + (int64_t)duration_ms * NS_PER_MS;
    pthread_cond_broadcast(&load->announced);
    pthread_mutex_unlock(&load->lock);
}

static gputopk_status await_stage(struct load *load)
{
    pthread_mutex_lock(&load->lock);
    while (load->finishers < load->started) {
        pthread_cond_wait(&load->finished, &load->lock);
    }
    gputopk_status status = load->failure.status;
    pthread_mutex_unlock(&load->lock);
    return status;
}

/* The workers, and any thread of the GPU's driver, inherit a mask that leaves `stops` to the caller. */
static gputopk_status start_workers(struct load *load, const sigset_t *stops, struct failure *failure)
{
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, stops, &before);
    gputopk_status status =
        load->setup->transport == GPUTOPK_TRANSPORT_CUDA_IPC ? bench_gpu_start(failure) : GPUTOPK_OK;
    while (status == GPUTOPK_OK && load->started < load->setup->clients) {
        struct worker *worker = &load->workers[load->started];
        worker->load = load;
        worker->client.setup = load->setup;
        worker->client.connection = load->setup->connections[load->started];
        worker->client.seed = load->started;
        if (pthread_create(&worker->thread, NULL, work, worker) == 0) {
            load->started++;
        } else {
            status = failure_set(failure, GPUTOPK_NO_MEMORY, "cannot start a thread for each client");
        }
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

static uint64_t replies_so_far(const struct load *load)
{
    uint64_t replies = 0;
    for (unsigned i = 0; i < load->started; i++) {
        replies += load->workers[i].client.replies;
    }
    return replies;
}

/* Returns when time is up or a stop is asked for. A second signal then has its usual effect. */
static void watch(struct load *load, int64_t start_ns, const sigset_t *stops, bench_progress *progress)
{
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, stops, &before);
    int64_t left;
    while ((left = load->until_ns - bench_now_ns()) > 0) {
        struct timespec tick = {.tv_nsec = left < TICK_MS * NS_PER_MS ? left : TICK_MS * NS_PER_MS};
        if (sigtimedwait(stops, NULL, &tick) > 0) {
            load->until_ns = 0;
        } else if (progress) {
            progress(load->setup, (double)(bench_now_ns() - start_ns) * 1e-9, replies_so_far(load));
        }
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static gputopk_status measure(struct load *load, const sigset_t *stops, bench_progress *progress,
                              struct bench_tally *tally)
{
    uint64_t duration_ms = load->setup->duration_ms;
    announce(load, STAGE_WARM_UP,
             duration_ms / 5 < LONGEST_WARM_UP_MS ? duration_ms / 5 : LONGEST_WARM_UP_MS);
    gputopk_status status = await_stage(load);
    if (status) {
        return status;
    }
    int64_t start_ns = bench_now_ns();
    announce(load, STAGE_TIMED, duration_ms);
    watch(load, start_ns, stops, progress);
    status = await_stage(load);

    *tally = (struct bench_tally){.seconds = (double)(load->finished_ns - start_ns) * 1e-9};
    for (unsigned i = 0; i < load->started; i++) {
        const struct bench_tally *part = &load->workers[i].client.tally;
        bench_histogram_merge(&tally->latency_ns, &part->latency_ns);
        tally->on_gpu += part->on_gpu;
        tally->overloaded += part->overloaded;
        tally->changed += part->changed;
    }
    return status;
}

gputopk_status bench_load_run(const struct bench_setup *setup, bench_progress *progress,
                              struct bench_tally *tally, struct failure *failure)
{
    struct load load = {
        .setup = setup,
        .workers = calloc(setup->clients, sizeof *load.workers),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .announced = PTHREAD_COND_INITIALIZER,
        .finished = PTHREAD_COND_INITIALIZER,
    };
    if (!load.workers) {
        return failure_set(failure, GPUTOPK_NO_MEMORY, "no memory for %u clients", setup->clients);
    }
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);

    gputopk_status status = start_workers(&load, &stops, failure);
    if (await_stage(&load) || (status == GPUTOPK_OK && measure(&load, &stops, progress, tally))) {
        *failure = load.failure;
        status = failure->status;
    }
    announce(&load, STAGE_CLOSE, 0);
    for (unsigned i = 0; i < load.started; i++) {
        pthread_join(load.workers[i].thread, NULL);
    }
    free(load.workers);
    return status;
}
