#include "server/daemon.h"

#include "proto/size.h"
#include "server/base/cgroup.h"
#include "server/base/container.h"
#include "server/base/log.h"
#include "server/lifecycle.h"
#include "server/monitor/http.h"
#include "server/ops/topk/operation.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

/* Descriptors for everything but clients' sockets. */
enum { OTHER_DESCRIPTORS = 128 };

/* With fewer, a loop that polls would take a core from the workers or the client. */
enum { CORES_TO_WATCH = 4 };

struct daemon {
    struct options options;
    uv_loop_t loop;
    struct mailbox mailbox;
    struct budget budget;
    struct block_pool blocks;
    struct store store;
    struct service service;
    struct roster roster;
    struct listeners listeners;
    struct http http;
    struct lifecycle lifecycle;
};

/* If a standard descriptor were closed, a client's socket could take its number and be sent the log. */
static void occupy_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0) {
            return;
        }
    }
}

static void raise_descriptor_limit(const struct options *options)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) {
        return;
    }
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max < options->max_connections + OTHER_DESCRIPTORS) {
        log_warning("the limit of %ju open files is too low for --max-connections %" PRIu64,
                    (uintmax_t)limit.rlim_max, options->max_connections);
    }
}

static void fit_machine(struct options *options)
{
    struct cgroup_limits limits = cgroup_read_limits("/proc/self/cgroup", "/sys/fs/cgroup");
    cpu_set_t allowed;
    uint64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (uint64_t)CPU_COUNT(&allowed) : 1;
    options->threads = options->threads ? options->threads : MIN(cores, limits.cores);

    uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t memory = MIN(physical, limits.memory);
    options_fit_memory(options, memory);
    if (options->max_host_bytes > memory) {
        log_warning("--max-host-memory is more than the %" PRIu64 " MiB that this process can have",
                    memory >> 20);
    }
    log_info("gpu-topkd " GPUTOPK_VERSION " with up to %s of host memory, and %s in a request",
             size_format(options->max_host_bytes).text, size_format(options->max_request_bytes).text);
}

static void log_backends(const struct engine *engine, const char *remark)
{
    for (size_t i = 0; i < engine_gpu_count(engine); i++) {
        const struct engine_gpu *gpu = engine_gpu_at(engine, i);
        log_info("using GPU %d, %s, with up to %zu MiB of its memory", gpu->ordinal, gpu->name,
                 gpu->memory_limit >> 20);
    }
    if (*remark) {
        log_warning("%s: %s",
                    engine_gpu_count(engine) ? "a GPU was left out" : "no GPU, so serving from the CPU",
                    remark);
    }
    if (engine_has_backend(engine, GPUTOPK_BACKEND_CPU)) {
        log_info("using the CPU, with --threads %u", engine_cpu_threads(engine));
    }
}

static bool start_engine(struct daemon *daemon)
{
    const struct options *options = &daemon->options;
    struct engine_config config = {
        .backend = (gputopk_backend)options->backend,
        .device_count = options->devices.count,
        .cpu_threads = (unsigned)options->threads,
        .max_batch = (unsigned)options->max_batch,
        .max_gpu_memory = options->max_gpu_bytes,
        .gpu_timeout_ms = (unsigned)options->gpu_timeout_ms,
        .budget = &daemon->budget,
        .try_gpu = topk_try_gpu,
        .on_fault = lifecycle_on_fault,
        .context = &daemon->lifecycle,
    };
    for (size_t i = 0; i < options->devices.count; i++) {
        config.devices[i] = options->devices.items[i];
    }
    struct engine *engine = NULL;
    struct failure failure;
    if (engine_create(&config, &engine, &failure) != GPUTOPK_OK) {
        log_error("cannot start%s: %s", config.backend == GPUTOPK_BACKEND_GPU ? " with --backend gpu" : "",
                  failure.text);
        return false;
    }
    daemon->service.engine = engine;
    daemon->blocks.pinned = engine_slab(engine);
    scheduler_init(&daemon->service.scheduler, &daemon->loop, engine, &daemon->blocks);
    daemon->mailbox.may_watch = engine_cpu_threads(engine) >= CORES_TO_WATCH;
    log_backends(engine, failure.text);
    return true;
}

static void admit(struct listeners *listeners, enum listener_role role, int fd, bool is_local)
{
    struct daemon *daemon = CONTAINER_OF(listeners, struct daemon, listeners);
    if (role == LISTENER_RPC) {
        roster_admit(&daemon->roster, fd, is_local);
    } else {
        http_admit(&daemon->http, fd, listeners->spare_count == 0);
    }
}

static void on_store_idle(void *context)
{
    struct daemon *daemon = context;
    turns_wake(&daemon->service.turns);
    lifecycle_announce(&daemon->lifecycle);
}

static void connect_parts(struct daemon *daemon)
{
    struct service *service = &daemon->service;
    *service = (struct service){
        .loop = &daemon->loop,
        .options = &daemon->options,
        .mailbox = &daemon->mailbox,
        .budget = &daemon->budget,
        .blocks = &daemon->blocks,
        .store = &daemon->store,
        .started_ms = uv_now(&daemon->loop),
    };
    budget_init(&daemon->budget, daemon->options.max_host_bytes);
    budget_init(&service->mapped_regions, REGIONS_MAX_MAPPED_BYTES);
    daemon->store.mailbox = &daemon->mailbox;
    daemon->store.on_idle = on_store_idle;
    daemon->store.context = daemon;
    turns_init(&service->turns, &daemon->loop);
    roster_init(&daemon->roster, service);
    http_init(&daemon->http, service);
    daemon->listeners =
        (struct listeners){.loop = &daemon->loop, .options = &daemon->options, .admit = admit};
    daemon->lifecycle =
        (struct lifecycle){.service = service, .listeners = &daemon->listeners, .roster = &daemon->roster};
}

/* The engine comes last, since it is slow to start and a mistake in the rest should show at once. */
static bool start(struct daemon *daemon)
{
    connect_parts(daemon);
    int error = mailbox_start(&daemon->mailbox, &daemon->loop);
    error =
        error ? error : block_pool_init(&daemon->blocks, &daemon->loop, &daemon->budget, &daemon->mailbox);
    error = error ? error : lifecycle_start(&daemon->lifecycle);
    if (error != 0) {
        log_error("cannot start: %s", uv_strerror(error));
        return false;
    }
    return auth_open(&daemon->service.auth, &daemon->options) &&
           store_open_folder(&daemon->store, &daemon->options) && listeners_open(&daemon->listeners) &&
           start_engine(daemon) &&
           store_start(&daemon->store, &daemon->loop, daemon->service.engine, &daemon->options);
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle)) {
        uv_close(handle, NULL);
    }
}

static void finish(struct daemon *daemon)
{
    listeners_close(&daemon->listeners, LISTENER_RPC);
    listeners_close(&daemon->listeners, LISTENER_HTTP);
    http_close_all(&daemon->http);
    mailbox_stop(&daemon->mailbox);
    store_close(&daemon->store);
    engine_destroy(daemon->service.engine);
    auth_close(&daemon->service.auth);
    uv_walk(&daemon->loop, close_handle, NULL);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon->loop);
}

int daemon_run(const struct options *options)
{
    occupy_standard_descriptors();
    log_configure((enum log_level)options->log_level);
    struct daemon *daemon = calloc(1, sizeof *daemon);
    int error = daemon ? uv_loop_init(&daemon->loop) : UV_ENOMEM;
    if (error != 0) {
        log_error("cannot start: %s", uv_strerror(error));
        free(daemon);
        return EXIT_FAILURE;
    }
    daemon->options = *options;
    fit_machine(&daemon->options);
    raise_descriptor_limit(options);

    bool started = start(daemon);
    if (started) {
        lifecycle_announce(&daemon->lifecycle);
        uv_run(&daemon->loop, UV_RUN_DEFAULT);
        log_info("stopped");
    }
    const struct lifecycle *lifecycle = &daemon->lifecycle;
    int status =
        started && !daemon->service.faulted && !lifecycle->abandoned_work ? EXIT_SUCCESS : EXIT_FAILURE;
    if (started && !lifecycle->settled) {
        listeners_close(&daemon->listeners, LISTENER_HTTP);
        _exit(status);
    }
    finish(daemon);
    free(daemon);
    return status;
}
