#include "server/rpc/readings.h"

#include "server/base/log.h"
#include "server/rpc/service.h"

#include <string.h>

static uint64_t count_errors(const struct counters *counters)
{
    uint64_t sum = 0;
    for (size_t outcome = 0; outcome < OUTCOMES; outcome++) {
        sum += counters->failures[outcome];
    }
    return sum;
}

static uint64_t count_cancelled(const struct counters *counters)
{
    uint64_t sum = 0;
    for (size_t backend = 0; backend < BACKENDS; backend++) {
        sum += counters->outcomes[TALLY_TOPK][backend][OUTCOME_CANCELLED];
    }
    return sum;
}

void readings_take(const struct service *service, struct readings *readings)
{
    const struct counters *counters = &service->counters;
    const struct store *store = service->store;
    const struct storage *storage = &store->storage;
    const struct scheduler *scheduler = &service->scheduler;
    const struct engine_stats *engine = &readings->engine;
    engine_read_stats(service->engine, &readings->engine);
    const struct reading items[] = {
        {"requests", counters->requests[TALLY_TOPK], NULL, NULL},
        {"batches", engine->batches, NULL, NULL},
        {"errors", count_errors(counters), NULL, NULL},
        {"completed_cpu", counters->outcomes[TALLY_TOPK][GPUTOPK_BACKEND_CPU][GPUTOPK_OK], NULL, NULL},
        {"completed_gpu", counters->outcomes[TALLY_TOPK][GPUTOPK_BACKEND_GPU][GPUTOPK_OK], NULL, NULL},
        {"cancelled", count_cancelled(counters), NULL, NULL},
        {"sample_requests", counters->requests[TALLY_SAMPLE], NULL, NULL},
        {"in_flight", engine->in_flight, "requests_in_flight", "Selections that are queued or running."},
        {"pieces", engine->pieces, "pieces_total", "Pieces into which large selections were cut."},
        {"connections", service->session_count, "connections", "Open client connections."},
        {"connections_accepted", counters->connections_accepted, "connections_accepted_total",
         "Connections that were let in."},
        {"connections_refused", counters->connections_refused, "connections_refused_total",
         "Connections turned away at --max-connections or for want of memory."},
        {"connections_dropped", counters->connections_dropped, "connections_dropped_total",
         "Connections ended for a timeout, a limit or bytes that were no message."},
        {"regions", service->region_count, "regions", "Attached regions."},
        {"bytes_received", counters->bytes_received, "received_bytes_total", "Bytes read from clients."},
        {"bytes_sent", counters->bytes_sent, "sent_bytes_total", "Bytes written to clients."},
        {"bytes_selected", counters->bytes_selected, "selected_bytes_total",
         "Bytes of data in successful selections, wherever they lay."},
        {"bytes_staged", engine->bytes_staged, "staged_bytes_total",
         "Bytes that the host copied to or from pinned memory."},
        {"bytes_to_gpu", engine->bytes_to_gpu, "gpu_upload_bytes_total", "Bytes copied to GPUs."},
        {"bytes_from_gpu", engine->bytes_from_gpu, "gpu_download_bytes_total", "Bytes copied from GPUs."},
        {"host_memory", budget_used(service->budget), "host_memory_bytes",
         "Host memory charged to --max-host-memory."},
        {"host_memory_limit", service->budget->size, "host_memory_limit_bytes",
         "The value of --max-host-memory."},
        {"pinned_memory", engine->pinned_memory, "pinned_memory_bytes",
         "The part of host memory that is pinned."},
        {"cached_memory", service->blocks->idle_bytes, "cached_memory_bytes",
         "The part of host memory that is briefly kept for reuse."},
        {"gpu_memory", engine->gpu_memory, NULL, NULL},
        {"memory_waits", counters->memory_waits, "memory_waits_total",
         "Requests that had to wait for host memory."},
        {"collections", store->count, "collections", "Collections that are being served."},
        {"collections_unloaded", store->unloaded_count, "collections_unloaded",
         "Files in --data-dir that could not be loaded."},
        {"collection_memory", budget_used(&storage->host), "collections_memory_bytes",
         "Host memory charged to --max-collection-memory."},
        {"collection_memory_limit", storage->host.size, "collections_memory_limit_bytes",
         "The value of --max-collection-memory."},
        {"writes", storage->writes, "writes_total", "Upserts and deletes that succeeded."},
        {"commits", storage->commits, "commits_total", "Groups in which those were committed."},
        {"vectors_moved", storage->moved_rows, "moved_vectors_total",
         "Vectors that were rewritten to free memory, for a new centre or to change their place."},
        {"search_requests", counters->requests[TALLY_SEARCH], NULL, NULL},
        {"search_queries", scheduler->queries, "search_queries_total", "Queries that were answered."},
        {"search_scans", scheduler->scans, "search_scans_total",
         "Passes over a collection, which queries share."},
        {"search_survivors", scheduler->scored, "search_survivors_total",
         "Vectors that were scored exactly."},
        {"search_fallbacks", scheduler->fallbacks, "search_fallbacks_total",
         "Queries for which a GPU's scan did not suffice, so that every vector was scored."},
        {"log_lines_dropped", log_dropped(), "log_lines_dropped_total",
         "Log lines left out by the rate limit or because the log was full."},
        {"ready", service_is_ready(service), "ready", "1 while /readyz succeeds."},
        {"uptime_ms", uv_now(service->loop) - service->started_ms, NULL, NULL},
    };
    _Static_assert(sizeof items <= sizeof readings->items, "raise READINGS_MAX");
    memcpy(readings->items, items, sizeof items);
    readings->count = sizeof items / sizeof *items;
}
