#include "server/server.h"

#include "proto/size.h"
#include "server/log.h"
#include "server/net/listener.h"
#include "server/system/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

/* Descriptors for everything but clients' sockets. */
enum { OTHER_DESCRIPTORS = 128 };

/* With fewer, a loop that polls would take a core from the workers or the client. */
enum { CORES_TO_WATCH = 4 };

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

static void fit_memory(struct options *options)
{
    uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t limit = cgroup_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup");
    uint64_t memory = MIN(physical, limit);
    options_fit_memory(options, memory);
    if (options->max_host_bytes > memory) {
        log_warning("--max-host-memory is more than the %" PRIu64 " MiB that this process can have",
                    memory >> 20);
    }
    log_info("gpu-topkd " GPUTOPK_VERSION " with up to %s of host memory, and %s in a request",
             size_format(options->max_host_bytes).text, size_format(options->max_request_bytes).text);
}

static bool take_for_engine(void *budget, size_t bytes)
{
    return budget_take(budget, bytes, budget_claim_for(bytes));
}

static void give_for_engine(void *budget, size_t bytes)
{
    budget_give(budget, bytes);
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

static bool start_engine(struct server *server)
{
    const struct options *options = &server->options;
    struct engine_config config = {
        .backend = (gputopk_backend)options->backend,
        .device_count = options->devices.count,
        .cpu_threads = (unsigned)options->threads,
        .max_batch = (unsigned)options->max_batch,
        .max_gpu_memory = options->max_gpu_bytes,
        .gpu_timeout_ms = (unsigned)options->gpu_timeout_ms,
        .budget = {server->budget.size, take_for_engine, give_for_engine, &server->budget},
        .on_fault = lifecycle_on_fault,
        .context = server,
    };
    for (size_t i = 0; i < options->devices.count; i++) {
        config.devices[i] = options->devices.items[i];
    }
    char message[ENGINE_MESSAGE_SIZE] = "";
    if (engine_create(&config, &server->engine, message) != GPUTOPK_OK) {
        log_error("cannot start%s: %s", config.backend == GPUTOPK_BACKEND_GPU ? " with --backend gpu" : "",
                  message);
        server->engine = NULL;
        return false;
    }
    server->mailbox.engine = server->engine;
    server->mailbox.may_watch = engine_cpu_threads(server->engine) >= CORES_TO_WATCH;
    log_backends(server->engine, message);
    return true;
}

/* The engine comes last, since it is slow to start and a mistake in the rest should show at once. */
static bool server_start(struct server *server)
{
    budget_init(&server->budget, server->options.max_host_bytes);
    budget_init(&server->mapped_regions, REGIONS_MAX_MAPPED_BYTES);
    pool_init(&server->pool, &server->loop, &server->budget, &server->mailbox);
    pressure_init(&server->pressure, &server->loop);
    roster_init(&server->roster, &server->loop);
    http_init(&server->http);
    list_init(&server->listeners);
    server->started_ms = uv_now(&server->loop);

    int error = mailbox_init(&server->mailbox, &server->loop);
    error = error ? error : lifecycle_init(server);
    if (error != 0) {
        log_error("cannot start: %s", uv_strerror(error));
        return false;
    }
    return keyring_open(&server->keyring, server->options.token_file) && listeners_open(server) &&
           start_engine(server);
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle)) {
        uv_close(handle, NULL);
    }
}

static void server_finish(struct server *server)
{
    listeners_close(server, LISTENER_RPC);
    listeners_close(server, LISTENER_HTTP);
    http_close_all(&server->http);
    engine_destroy(server->engine);
    keyring_close(&server->keyring);
    uv_walk(&server->loop, close_handle, NULL);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->loop);
}

int server_run(const struct options *options)
{
    occupy_standard_descriptors();
    log_configure((enum log_level)options->log_level);
    struct server *server = calloc(1, sizeof *server);
    int error = server ? uv_loop_init(&server->loop) : UV_ENOMEM;
    if (error != 0) {
        log_error("cannot start: %s", uv_strerror(error));
        free(server);
        return EXIT_FAILURE;
    }
    server->options = *options;
    fit_memory(&server->options);
    raise_descriptor_limit(options);

    bool started = server_start(server);
    if (started) {
        lifecycle_announce_ready(server);
        uv_run(&server->loop, UV_RUN_DEFAULT);
        log_info("stopped");
    }
    const struct lifecycle *lifecycle = &server->lifecycle;
    int status = started && !lifecycle->faulted && !lifecycle->abandoned_work ? EXIT_SUCCESS : EXIT_FAILURE;
    if (started && !lifecycle->settled) {
        listeners_close(server, LISTENER_HTTP);
        _exit(status);
    }
    server_finish(server);
    free(server);
    return status;
}
