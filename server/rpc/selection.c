#include "server/rpc/selection.h"

#include "proto/size.h"
#include "server/server.h"

#include <inttypes.h>
#include <string.h>

/* So many plain numbers take some tens of microseconds to encode. */
enum { MAX_NUMBERS_ON_LOOP = 4096 };

/* And so many bytes of numbers, about a millisecond to encode or decode. */
enum { MAX_BRIEF_BYTES = 512 << 10 };

/* Beside a longer run, waking the loop costs little. */
enum { GPU_WATCH_NS = 2000000 };

/* It is large, and thousands may be in flight, so no part of it is written before it is needed. */
struct selection {
    struct call call; /* first, so that closing the call frees it all */
    struct errand errand;
    uint64_t received_ns;
    uint64_t deadline_ns; /* 0 if there is none, or it is not yet known */
    struct block *workspace;
    struct block *payloads[FRAME_MAX_PAYLOADS];
    struct region *regions[TOPK_SLOTS];
    struct message message;
    struct topk topk;
    struct engine_task task;
    struct failure failure; /* its status is GPUTOPK_OK until something fails */
};

static struct selection *selection_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct selection, errand);
}

static void run_elsewhere(struct selection *selection, uint64_t bytes, errand_step *work, errand_step *finish)
{
    struct mailbox *mailbox = &selection->call.connection->server->mailbox;
    if (bytes > MAX_BRIEF_BYTES) {
        mailbox_run_long(mailbox, &selection->errand, work, finish);
    } else {
        mailbox_run(mailbox, &selection->errand, work, finish);
    }
}

static void release_inputs(struct selection *selection)
{
    block_drop(&selection->workspace);
    for (size_t i = 0; i < selection->message.summary.payload_count; i++) {
        block_drop(&selection->payloads[i]);
    }
    for (size_t slot = 0; slot < TOPK_SLOTS; slot++) {
        region_drop(&selection->regions[slot]);
    }
}

/* ---- After the run ---- */

static void encode(struct errand *errand)
{
    struct selection *selection = selection_of(errand);
    reply_topk(&selection->call.letter.reply, &selection->topk, selection->task.ran_on, &selection->failure);
}

static void conclude(struct errand *errand)
{
    struct selection *selection = selection_of(errand);
    struct call *call = &selection->call;
    gputopk_status status = selection->failure.status;
    bool cancelled = status == GPUTOPK_UNAVAILABLE && !call_is_wanted(call);
    counters_count_selection(&call->connection->server->counters, &selection->task,
                             cancelled ? OUTCOME_CANCELLED : outcome_of(status), selection->received_ns,
                             selection->topk.data_bytes);
    mailbox_watch(&call->connection->server->mailbox, MAILBOX_BRIEF_WATCH_NS); /* for the next request */
    if (status == GPUTOPK_OK) {
        call_send(call);
    } else {
        call_fail(call, &selection->failure);
    }
}

static void on_run(struct errand *errand)
{
    struct selection *selection = selection_of(errand);
    struct call *call = &selection->call;
    struct connection *connection = call->connection;
    call->task = NULL;
    connection->running--;
    connection->running_bytes -= selection->topk.data_bytes;
    release_inputs(selection);
    call_weigh(call, selection->topk.result_size);

    if (selection->task.status != GPUTOPK_OK) {
        failure_set(&selection->failure, selection->task.status, "%s", selection->task.message);
    } else if (selection->topk.plain_numbers <= MAX_NUMBERS_ON_LOOP) {
        encode(errand);
    } else if (call_is_wanted(call)) {
        run_elsewhere(selection, selection->topk.plain_numbers * sizeof(int64_t), encode, conclude);
        return;
    }
    conclude(errand);
}

static void on_engine_done(struct engine_task *task)
{
    mailbox_post(&CONTAINER_OF(task, struct selection, task)->errand);
}

/* ---- Before the run ---- */

static void prepare_task(struct selection *selection)
{
    static const enum engine_array arrays[TOPK_SLOTS] = {
        [TOPK_DATA] = ENGINE_DATA,           [TOPK_MASK] = ENGINE_MASK,         [TOPK_IDS] = ENGINE_IDS,
        [TOPK_OUT_INDICES] = ENGINE_INDICES, [TOPK_OUT_VALUES] = ENGINE_VALUES,
    };
    const struct topk *topk = &selection->topk;
    struct engine_task *task = &selection->task;
    memset(task, 0, sizeof *task);
    task->job = topk->job;
    task->backend = topk->backend;
    task->deadline_ns = selection->deadline_ns;
    task->done = on_engine_done;
    for (size_t slot = 0; slot < TOPK_SLOTS; slot++) {
        task->memory[arrays[slot]] = selection->regions[slot] ? selection->regions[slot]->memory : NULL;
    }
}

static size_t input_bytes(const struct selection *selection)
{
    const struct frame_summary *summary = &selection->message.summary;
    return summary->size - summary->kept + (selection->workspace ? selection->workspace->size : 0);
}

static void submit(struct selection *selection)
{
    struct call *call = &selection->call;
    struct connection *connection = call->connection;
    struct server *server = connection->server;
    for (size_t i = 0; i < selection->message.summary.payload_count; i++) {
        selection->payloads[i] = connection->inbox.payloads[i];
        connection->inbox.payloads[i] = NULL;
    }
    connection_consume(connection);
    call_weigh(call, input_bytes(selection) + selection->topk.result_size);

    prepare_task(selection);
    selection->task.held = call->weight;
    selection->task.alone = server->roster.lone_turn && connection->call_count == 1 &&
                            !connection->readable && !inbox_has_more(&connection->inbox);
    call->task = &selection->task;
    connection->running++;
    connection->running_bytes += selection->topk.data_bytes;
    server->counters.requests++;
    mailbox_expect(&server->mailbox, &selection->errand, on_run);
    if (engine_submit(server->engine, &selection->task)) {
        mailbox_finish(&selection->errand);
    } else if (selection->task.ran_on == GPUTOPK_BACKEND_GPU) { /* CPU work has a better use for the core */
        mailbox_watch(&server->mailbox, GPU_WATCH_NS);
    }
}

static void refuse(struct selection *selection)
{
    struct connection *connection = selection->call.connection;
    counters_count_refusal(&connection->server->counters, selection->failure.status);
    release_inputs(selection);
    call_fail(&selection->call, &selection->failure);
    connection_consume(connection);
}

static void withdraw(struct selection *selection)
{
    release_inputs(selection);
    call_close(&selection->call);
}

static void await_memory(struct selection *selection, size_t size)
{
    struct connection *connection = selection->call.connection;
    uint64_t deadline_ns = selection->deadline_ns;
    if (deadline_ns && deadline_ns <= uv_hrtime()) {
        failure_set(&selection->failure, GPUTOPK_DEADLINE_EXCEEDED,
                    "timeout_ms: passed while the request waited for memory");
        refuse(selection);
        return;
    }
    size_t wanted = sizeof *selection + block_cost(size) +
                    (selection->workspace ? block_cost(selection->workspace->size) : 0);
    withdraw(selection);
    pressure_starve_until(connection, wanted, deadline_ns);
}

/* Gets a block; or returns false, having refused the request or set it aside until there is memory. */
static bool obtain(struct selection *selection, struct block **block, size_t size, enum block_use use)
{
    struct connection *connection = selection->call.connection;
    struct server *server = connection->server;
    size_t needed = input_bytes(selection) + selection->message.summary.kept + size;
    if (needed > server_max_request_memory(server)) {
        failure_set(&selection->failure, GPUTOPK_TOO_LARGE,
                    "the request and its result need %zu bytes of memory, and --max-host-memory allows one "
                    "request %s; pass the data, and `out`, in shared memory",
                    needed, size_format(server_max_request_memory(server)).text);
        refuse(selection);
        return false;
    }
    *block = block_create(&server->pool, size, use);
    if (!*block) {
        await_memory(selection, size);
        return false;
    }
    return true;
}

static gputopk_status bind_regions(struct selection *selection)
{
    struct region_view views[TOPK_SLOTS] = {0};
    for (size_t slot = 0; slot < TOPK_SLOTS; slot++) {
        const struct reference *reference = &selection->topk.references[slot];
        struct region *region =
            reference->present ? regions_take(&selection->call.connection->regions, reference->region) : NULL;
        if (!region) {
            continue;
        }
        selection->regions[slot] = region;
        views[slot] = region->view;
        if (!region->writable && (slot == TOPK_OUT_INDICES || slot == TOPK_OUT_VALUES)) {
            return failure_set(&selection->failure, GPUTOPK_INVALID_ARGUMENT,
                               "out: region %" PRIu64 " is read-only", region->id);
        }
    }
    return topk_bind(&selection->topk, views, &selection->failure);
}

static void decode(struct errand *errand)
{
    struct selection *selection = selection_of(errand);
    topk_decode(&selection->message, selection->workspace->data,
                selection->call.connection->server->options.max_request_bytes, &selection->topk,
                &selection->failure);
}

static void on_decoded(struct selection *selection)
{
    struct topk *topk = &selection->topk;
    if (selection->failure.status != GPUTOPK_OK ||
        (topk->has_references && bind_regions(selection) != GPUTOPK_OK)) {
        refuse(selection);
        return;
    }
    selection->deadline_ns = topk->timeout_ms ? selection->received_ns + topk->timeout_ms * 1000000 : 0;
    if (topk->workspace_used == 0) {
        block_drop(&selection->workspace);
    }
    enum block_use use = topk->backend == GPUTOPK_BACKEND_CPU ? BLOCK_FOR_HOST : BLOCK_FOR_DEVICE;
    if (obtain(selection, &selection->call.result, topk->result_size, use)) {
        topk_place_result(topk, selection->call.result->data);
        submit(selection);
    }
}

static void on_decoded_elsewhere(struct errand *errand)
{
    struct selection *selection = selection_of(errand);
    struct connection *connection = selection->call.connection;
    connection_resume(connection);
    if (call_is_wanted(&selection->call)) {
        on_decoded(selection);
    } else {
        withdraw(selection);
        connection_consume(connection);
    }
}

void selection_start(struct connection *connection, const struct message *message)
{
    struct call *call = call_allocate(connection, message->summary.id, sizeof(struct selection));
    if (!call) {
        pressure_starve(connection, sizeof(struct selection));
        return;
    }
    struct selection *selection = CONTAINER_OF(call, struct selection, call);
    selection->received_ns = connection->read_ns;
    selection->deadline_ns = 0;
    selection->workspace = NULL;
    memset(selection->payloads, 0, sizeof selection->payloads);
    memset(selection->regions, 0, sizeof selection->regions);
    selection->message = *message;
    selection->failure.status = GPUTOPK_OK;
    if (!obtain(selection, &selection->workspace, topk_workspace_size(message), BLOCK_FOR_HOST)) {
        return;
    }
    if (topk_is_slow_to_decode(message)) {
        connection_hold(connection);
        run_elsewhere(selection, input_bytes(selection), decode, on_decoded_elsewhere);
    } else {
        decode(&selection->errand);
        on_decoded(selection);
    }
}
