#include "server/rpc/task_call.h"

#include "proto/size.h"
#include "server/base/container.h"

#include <string.h>

/* So many plain numbers take some tens of microseconds to encode. */
enum { MAX_NUMBERS_ON_LOOP = 4096 };

/* And so many bytes of numbers, about a millisecond to encode or decode. */
enum { MAX_BRIEF_BYTES = 512 << 10 };

/* Counting the missing pages in so many bytes of a region takes some microseconds, and about a millisecond.
 */
enum { MAX_COUNTED_ON_LOOP = 1 << 20, MAX_COUNTED_BRIEFLY = 256 << 20 };

/* The loop polls this long for a GPU's result. After a longer run, the cost of waking it hardly shows. */
enum { GPU_WATCH_NS = 2000000 };

/* It is large, and thousands may be in flight, so no part of it is written before it is needed. */
struct task_call {
    struct call call; /* first, so that closing the call frees it all */
    const struct task_method *method;
    struct errand errand;
    struct delivery delivery;
    struct task_needs needs;
    uint64_t deadline_ns; /* 0 if there is none */
    size_t lacking;       /* bytes for the pages of regions, for which the budget had no room */
    size_t holes_limit;   /* what its session may yet be charged for such pages */
    struct block *workspace;
    struct block *payloads[FRAME_MAX_PAYLOADS];
    struct bindings bindings;
    uint64_t started_ns;     /* of its first task */
    struct engine_task task; /* its failure is the call's, before and after the run too */
    max_align_t request[];
};

static struct task_call *of_errand(struct errand *errand)
{
    return CONTAINER_OF(errand, struct task_call, errand);
}

static struct service *service_of(const struct task_call *self)
{
    return self->call.session->service;
}

static enum errand_kind kind_for(uint64_t bytes)
{
    return bytes > MAX_BRIEF_BYTES ? ERRAND_LONG_LIST : ERRAND_BRIEF;
}

static void release_inputs(struct task_call *self)
{
    block_drop(&self->workspace);
    for (size_t i = 0; i < self->delivery.message.summary.payload_count; i++) {
        block_drop(&self->payloads[i]);
    }
    bindings_drop(&self->bindings);
}

/* ---- After the run ---- */

static void encode(struct errand *errand)
{
    struct task_call *self = of_errand(errand);
    self->method->encode(self->request, self->task.ran_on, &self->call.reply, &self->task.failure);
}

static void count(const struct task_call *self)
{
    struct counters *counters = &service_of(self)->counters;
    const struct engine_task *task = &self->task;
    gputopk_status status = self->task.failure.status;
    bool cancelled = status == GPUTOPK_UNAVAILABLE && !call_is_wanted(&self->call);
    counters
        ->outcomes[self->method->tally][task->ran_on][cancelled ? OUTCOME_CANCELLED : failure_code(status)]++;
    counters->bytes_selected += status == GPUTOPK_OK ? self->needs.data_bytes : 0;
    if (self->started_ns) {
        uint64_t received_ns = self->delivery.received_ns;
        histogram_add(&counters->spans[SPAN_QUEUE][task->ran_on], received_ns, self->started_ns);
        histogram_add(&counters->spans[SPAN_RUN][task->ran_on], self->started_ns, task->ended_ns);
        histogram_add(&counters->spans[SPAN_TOTAL][task->ran_on], received_ns, uv_hrtime());
    }
}

static void conclude(struct errand *errand)
{
    struct task_call *self = of_errand(errand);
    count(self);
    mailbox_watch(service_of(self)->mailbox, MAILBOX_BRIEF_WATCH_NS); /* for the next request */
    if (self->task.failure.status == GPUTOPK_OK) {
        call_send(&self->call);
    } else {
        call_fail(&self->call, &self->task.failure);
    }
}

static void run(struct task_call *self, const struct piece *whole);

static void on_run(struct errand *errand)
{
    struct task_call *self = of_errand(errand);
    struct call *call = &self->call;
    self->started_ns = self->started_ns ? self->started_ns : self->task.started_ns;
    struct piece next;
    if (self->task.failure.status == GPUTOPK_OK && self->method->prepare_next &&
        self->method->prepare_next(self->request, &next)) {
        if (call_is_wanted(call)) {
            run(self, &next);
            return;
        }
        failure_set(&self->task.failure, GPUTOPK_UNAVAILABLE, "the request was cancelled");
    }
    call->task = NULL;
    call->session->running--;
    call->session->running_bytes -= self->needs.data_bytes;
    release_inputs(self);
    call_set_held(call, self->needs.result_size);

    bool succeeded = self->task.failure.status == GPUTOPK_OK;
    if (succeeded && self->needs.plain_numbers <= MAX_NUMBERS_ON_LOOP) {
        encode(errand);
    } else if (succeeded && call_is_wanted(call)) {
        mailbox_run(service_of(self)->mailbox, errand, kind_for(self->needs.plain_numbers * sizeof(int64_t)),
                    encode, conclude);
        return;
    }
    conclude(errand);
}

static void on_engine_done(struct engine_task *task)
{
    mailbox_post(&CONTAINER_OF(task, struct task_call, task)->errand);
}

/* ---- Before the run ---- */

static size_t input_bytes(const struct task_call *self)
{
    const struct frame_summary *summary = &self->delivery.message.summary;
    return summary->size - summary->kept + (self->workspace ? self->workspace->size : 0);
}

static struct piece prepare(struct task_call *self)
{
    const struct engine_memory *places[BINDINGS_MAX] = {0};
    for (size_t i = 0; i < self->bindings.count; i++) {
        places[i] = self->bindings.regions[i] ? self->bindings.regions[i]->memory : NULL;
    }
    return self->method->prepare(self->request, self->call.result->data, places);
}

static void run(struct task_call *self, const struct piece *whole)
{
    struct service *service = service_of(self);
    const struct session *session = self->call.session;
    struct engine_task *task = memset(&self->task, 0, offsetof(struct engine_task, failure.text));
    task->whole = *whole;
    task->backend = self->needs.backend;
    task->deadline_ns = self->deadline_ns;
    task->held = self->call.held;
    task->continues = self->started_ns != 0;
    task->only_user = session->call_count == 1 && session_is_only_user(session);
    task->alone = session->call_count == 1 && self->delivery.is_alone;
    task->done = on_engine_done;
    mailbox_expect(service->mailbox, &self->errand, on_run);
    if (engine_submit(service->engine, &self->task)) {
        mailbox_finish(&self->errand);
    } else if (self->task.ran_on == GPUTOPK_BACKEND_GPU) { /* CPU work has a better use for the core */
        mailbox_watch(service->mailbox, GPU_WATCH_NS);
    }
}

static void submit(struct task_call *self)
{
    struct session *session = self->call.session;
    struct service *service = session->service;
    for (size_t i = 0; i < self->delivery.message.summary.payload_count; i++) {
        self->payloads[i] = self->delivery.payloads[i];
        self->delivery.payloads[i] = NULL;
    }
    session->transport->consume(session);
    call_set_held(&self->call, input_bytes(self) + self->needs.result_size);

    self->call.task = &self->task;
    session->running++;
    session->running_bytes += self->needs.data_bytes;
    service->counters.requests[self->method->tally]++;
    struct piece whole = prepare(self);
    run(self, &whole);
}

static void refuse(struct task_call *self)
{
    struct session *session = self->call.session;
    counters_count_refusal(&session->service->counters, self->method->tally, self->task.failure.status);
    release_inputs(self);
    call_fail(&self->call, &self->task.failure);
    session->transport->consume(session);
}

static void withdraw(struct task_call *self)
{
    release_inputs(self);
    call_close(&self->call);
}

static void await_memory(struct task_call *self, size_t bytes)
{
    struct session *session = self->call.session;
    size_t wanted = self->call.size + bytes + (self->workspace ? block_cost(self->workspace->size) : 0);
    withdraw(self);
    session->transport->starve(session, wanted);
}

/* Gets a block; or returns false, having refused the request or set it aside until there is memory. */
static bool obtain(struct task_call *self, struct block **block, size_t size, enum block_use use)
{
    struct service *service = service_of(self);
    size_t needed = input_bytes(self) + self->delivery.message.summary.kept + size;
    if (needed > service_max_request_memory(service)) {
        failure_set(&self->task.failure, GPUTOPK_TOO_LARGE,
                    "the request and its result need %zu bytes of memory, and --max-host-memory allows one "
                    "request %s; pass the data, and `out`, in shared memory",
                    needed, size_format(service_max_request_memory(service)).text);
        refuse(self);
        return false;
    }
    *block = block_create(service->blocks, size, use);
    if (!*block) {
        await_memory(self, block_cost(size));
        return false;
    }
    return true;
}

/* Pauses the session while `work` runs off the loop. `next` begins with resume(). */
static void run_paused(struct task_call *self, enum errand_kind kind, errand_step *work, errand_step *next)
{
    session_pause(self->call.session);
    self->delivery.is_alone = false;
    mailbox_run_by(service_of(self)->mailbox, &self->errand, kind, self->deadline_ns, work, next);
}

/* Returns false, having ended the call, if its client has gone. */
static bool resume(struct task_call *self)
{
    struct session *session = self->call.session;
    session_resume(session);
    if (!call_is_wanted(&self->call)) {
        withdraw(self);
        session->transport->consume(session);
        return false;
    }
    if (self->errand.expired) {
        failure_set(&self->task.failure, GPUTOPK_DEADLINE_EXCEEDED,
                    "timeout_ms: passed before the work could start");
    }
    return true;
}

static void place(struct errand *errand)
{
    struct task_call *self = of_errand(errand);
    if (self->method->place) {
        self->method->place(self->request, self->call.result->data);
    }
}

static void on_placed_elsewhere(struct errand *errand)
{
    struct task_call *self = of_errand(errand);
    if (resume(self)) {
        (self->task.failure.status == GPUTOPK_OK ? submit : refuse)(self);
    }
}

static void place_and_submit(struct task_call *self)
{
    if (self->needs.placed_numbers > MAX_NUMBERS_ON_LOOP) {
        run_paused(self, kind_for(self->needs.placed_numbers * sizeof(int64_t)), place, on_placed_elsewhere);
    } else {
        place(&self->errand);
        submit(self);
    }
}

static void on_covered(struct task_call *self)
{
    enum block_use use = self->needs.backend == GPUTOPK_BACKEND_CPU ? BLOCK_FOR_HOST : BLOCK_FOR_DEVICE;
    if (self->task.failure.status != GPUTOPK_OK) {
        refuse(self);
    } else if (self->lacking) {
        await_memory(self, self->lacking);
    } else if (obtain(self, &self->call.result, self->needs.result_size, use)) {
        place_and_submit(self);
    }
}

static void on_covered_elsewhere(struct errand *errand)
{
    if (resume(of_errand(errand))) {
        on_covered(of_errand(errand));
    }
}

static void cover(struct errand *errand)
{
    struct task_call *self = of_errand(errand);
    self->lacking = bindings_cover(&self->bindings, self->holes_limit, &self->task.failure);
}

static gputopk_status bind_regions(struct task_call *self)
{
    const struct task_method *method = self->method;
    struct region_view views[BINDINGS_MAX];
    gputopk_status status =
        bindings_take(&self->bindings, &self->call.session->regions, self->needs.references,
                      method->reference_count, method->first_output, views, &self->task.failure);
    return status == GPUTOPK_OK ? method->bind(self->request, views, &self->task.failure) : status;
}

static void decode(struct errand *errand)
{
    struct task_call *self = of_errand(errand);
    self->method->decode(self->request, &self->delivery.message, self->workspace->data,
                         service_of(self)->options->max_request_bytes, &self->needs, &self->task.failure);
}

static void on_decoded(struct task_call *self)
{
    if (self->task.failure.status != GPUTOPK_OK ||
        (self->needs.references && bind_regions(self) != GPUTOPK_OK)) {
        refuse(self);
        return;
    }
    if (!self->needs.keeps_workspace) {
        block_drop(&self->workspace);
    }
    size_t uncovered = bindings_uncovered_size(&self->bindings);
    if (uncovered > 0) {
        self->holes_limit =
            service_of(self)->budget->size / 2 - regions_charged(&self->call.session->regions);
        if (uncovered > MAX_COUNTED_ON_LOOP) {
            run_paused(self, uncovered > MAX_COUNTED_BRIEFLY ? ERRAND_LARGE_REGION : ERRAND_BRIEF, cover,
                       on_covered_elsewhere);
            return;
        }
        cover(&self->errand);
    }
    on_covered(self);
}

static void on_decoded_elsewhere(struct errand *errand)
{
    if (resume(of_errand(errand))) {
        on_decoded(of_errand(errand));
    }
}

void task_call_start(struct session *session, const struct delivery *delivery,
                     const struct task_method *method)
{
    const struct message *message = &delivery->message;
    size_t size = sizeof(struct task_call) + method->request_size;
    struct call *call = call_allocate(session, message->summary.id, size);
    if (!call) {
        session->transport->starve(session, size);
        return;
    }
    struct task_call *self = CONTAINER_OF(call, struct task_call, call);
    self->method = method;
    self->delivery = *delivery;
    self->deadline_ns = frame_deadline_ns(&message->summary, delivery->received_ns);
    self->started_ns = 0;
    self->lacking = 0;
    self->workspace = NULL;
    memset(self->payloads, 0, sizeof self->payloads);
    self->bindings.count = 0;
    self->task.failure.status = GPUTOPK_OK;
    if (!obtain(self, &self->workspace, method->workspace_size(message), BLOCK_FOR_HOST)) {
        return;
    }
    if (method->is_slow_to_decode(message)) {
        run_paused(self, kind_for(input_bytes(self)), decode, on_decoded_elsewhere);
    } else {
        decode(&self->errand);
        on_decoded(self);
    }
}
