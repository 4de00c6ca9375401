#include "server/monitor/metrics.h"

#include "server/rpc/readings.h"
#include "server/rpc/service.h"

#include <inttypes.h>
#include <string.h>

#define PREFIX "gpu_topkd_"

static const char *const backend_labels[BACKENDS] = {
    [GPUTOPK_BACKEND_AUTO] = "none", [GPUTOPK_BACKEND_GPU] = "gpu", [GPUTOPK_BACKEND_CPU] = "cpu"};

struct family {
    const char *name, *type, *help;
};

static void print_family(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name, type);
}

static void print_readings(FILE *out, const struct readings *readings)
{
    for (const struct reading *reading = readings->items; reading < readings->items + readings->count;
         reading++) {
        if (reading->metric) {
            print_family(out, reading->metric, strstr(reading->metric, "_total") ? "counter" : "gauge",
                         reading->help);
            fprintf(out, PREFIX "%s %" PRIu64 "\n", reading->metric, reading->value);
        }
    }
}

/* Every series is there from the start, since rate() cannot see the step with which one appears. */
static void print_outcomes(FILE *out, const struct counters *counters, enum tally tally)
{
    static const struct {
        const char *name, *help;
    } families[TALLIES] = {
        [TALLY_TOPK] = {"requests_total", "Finished topk requests, by what ran them and how they ended."},
        [TALLY_SAMPLE] = {"sample_requests_total",
                          "Finished sample requests, by what ran them and how they ended."},
        [TALLY_SEARCH] = {"search_requests_total",
                          "Finished search requests, by what ran them and how they ended."},
    };
    print_family(out, families[tally].name, "counter", families[tally].help);
    for (size_t backend = 0; backend < BACKENDS; backend++) {
        for (unsigned outcome = 0; outcome < OUTCOMES; outcome++) {
            bool cancelled = outcome == OUTCOME_CANCELLED;
            if (cancelled || outcome == GPUTOPK_OK || failure_is_code(outcome)) {
                fprintf(out, PREFIX "%s{backend=\"%s\",outcome=\"%s\"} %" PRIu64 "\n", families[tally].name,
                        backend_labels[backend], cancelled ? "cancelled" : gputopk_status_name(outcome),
                        counters->outcomes[tally][backend][outcome]);
            }
        }
    }
}

static void print_errors(FILE *out, const struct counters *counters)
{
    print_family(out, "errors_total", "counter", "Failures sent to clients, for any method or none.");
    for (unsigned status = 0; status < STATUS_COUNT; status++) {
        if (failure_is_code(status)) {
            fprintf(out, PREFIX "errors_total{code=\"%s\"} %" PRIu64 "\n", gputopk_status_name(status),
                    counters->failures[status]);
        }
    }
}

static void print_span(FILE *out, const char *name, const char *backend, const struct histogram *histogram)
{
    uint64_t count = 0;
    for (size_t bucket = 0; bucket <= HISTOGRAM_BOUNDS; bucket++) {
        char bound[24] = "+Inf";
        if (bucket < HISTOGRAM_BOUNDS) {
            snprintf(bound, sizeof bound, "%g", (double)histogram_bounds_ns[bucket] / 1e9);
        }
        count += histogram->counts[bucket];
        fprintf(out, PREFIX "%s_bucket{backend=\"%s\",le=\"%s\"} %" PRIu64 "\n", name, backend, bound, count);
    }
    fprintf(out, PREFIX "%s_sum{backend=\"%s\"} %.9f\n", name, backend, histogram->sum_ns / 1e9);
    fprintf(out, PREFIX "%s_count{backend=\"%s\"} %" PRIu64 "\n", name, backend, count);
}

static void print_spans(FILE *out, const struct counters *counters)
{
    static const struct {
        const char *name, *help;
    } spans[SPANS] = {
        [SPAN_QUEUE] = {"queue_seconds", "From a request's last byte to the start of its work."},
        [SPAN_RUN] = {"run_seconds", "From the start of a request's work to its end, copies included."},
        [SPAN_TOTAL] = {"request_seconds", "From a request's last byte until its reply is ready to send."},
        [SPAN_SEARCH] = {"search_seconds", "From a search's last byte until its reply is ready to send."},
    };
    for (size_t span = 0; span < SPANS; span++) {
        print_family(out, spans[span].name, "histogram", spans[span].help);
        for (size_t backend = GPUTOPK_BACKEND_GPU; backend < BACKENDS; backend++) {
            print_span(out, spans[span].name, backend_labels[backend], &counters->spans[span][backend]);
        }
    }
}

static void print_batches(FILE *out, const struct engine_stats *engine)
{
    print_family(out, "batch_size", "histogram", "Requests that shared a run.");
    uint64_t count = 0;
    for (unsigned bucket = 0; bucket < ENGINE_BATCH_BUCKETS; bucket++) {
        char bound[24] = "+Inf";
        if (bucket + 1 < ENGINE_BATCH_BUCKETS) {
            snprintf(bound, sizeof bound, "%u", 1U << bucket);
        }
        count += engine->batch_sizes[bucket];
        fprintf(out, PREFIX "batch_size_bucket{le=\"%s\"} %" PRIu64 "\n", bound, count);
    }
    fprintf(out, PREFIX "batch_size_sum %" PRIu64 "\n" PREFIX "batch_size_count %" PRIu64 "\n",
            engine->batched, count);
}

static void print_gpus(FILE *out, const struct service *service, const struct engine_stats *stats)
{
    static const struct family families[] = {
        {"gpu_requests_total", "counter", "Selections given to each GPU."},
        {"gpu_memory_bytes", "gauge", "Memory that the daemon has allocated on each GPU for requests."},
        {"gpu_memory_limit_bytes", "gauge", "The most that it may allocate there for them."},
        {"gpu_collections_memory_bytes", "gauge", "Memory that collections take on each GPU."},
        {"gpu_collections_memory_limit_bytes", "gauge", "The most that they may take there."},
    };
    const struct engine *engine = service->engine;
    for (size_t family = 0; family < sizeof families / sizeof *families && engine_gpu_count(engine);
         family++) {
        print_family(out, families[family].name, families[family].type, families[family].help);
        for (size_t worker = 0; worker < engine_gpu_count(engine); worker++) {
            const struct engine_gpu *gpu = engine_gpu_at(engine, worker);
            const struct budget *kept = &service->store->storage.gpus[worker];
            const uint64_t values[] = {stats->gpus[worker].requests, stats->gpus[worker].memory,
                                       gpu->memory_limit, budget_used(kept), kept->size};
            fprintf(out, PREFIX "%s{device=\"%d\",worker=\"%zu\"} %" PRIu64 "\n", families[family].name,
                    gpu->ordinal, worker, values[family]);
        }
    }
}

static void print_collections(FILE *out, const struct store *store)
{
    static const struct family families[] = {
        {"collection_vectors", "gauge", "The vectors in each collection."},
        {"collection_host_bytes", "gauge", "The host memory that it takes."},
        {"collection_gpu_bytes", "gauge", "The memory that it takes on all GPUs."},
    };
    for (size_t family = 0; family < sizeof families / sizeof *families && store->count; family++) {
        print_family(out, families[family].name, families[family].type, families[family].help);
        for (size_t i = 0; i < store->count; i++) {
            const struct snapshot *snapshot = store->collections[i]->snapshot;
            const uint64_t values[] = {(uint64_t)snapshot->count, snapshot->host_bytes, snapshot->gpu_bytes};
            fprintf(out, PREFIX "%s{collection=\"%s\"} %" PRIu64 "\n", families[family].name,
                    store->collections[i]->settings.name.text, values[family]);
        }
    }
}

void metrics_print(const struct service *service, FILE *out)
{
    struct readings readings;
    readings_take(service, &readings);
    for (enum tally tally = 0; tally < TALLY_NONE; tally++) {
        print_outcomes(out, &service->counters, tally);
    }
    print_errors(out, &service->counters);
    print_spans(out, &service->counters);
    print_batches(out, &readings.engine);
    print_gpus(out, service, &readings.engine);
    print_collections(out, service->store);
    print_readings(out, &readings);
    print_family(out, "uptime_seconds", "gauge", "Time since the daemon started.");
    fprintf(out, PREFIX "uptime_seconds %.3f\n", (double)(uv_now(service->loop) - service->started_ms) / 1e3);
    print_family(out, "build_info", "gauge", "The daemon's version.");
    fputs(PREFIX "build_info{version=\"" GPUTOPK_VERSION "\"} 1\n", out);
}
