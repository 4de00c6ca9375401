#include "server/rpc/array_call.h"

#include "proto/size.h"
#include "server/base/container.h"

#include <string.h>

/* So many bytes of numbers take about a millisecond to encode or decode. */
enum { MAX_BRIEF_BYTES = 512 << 10 };

/* Counting the missing pages in so many bytes of a region takes some microseconds, and about a millisecond.
 */
enum { MAX_COUNTED_ON_LOOP = 1 << 20, MAX_COUNTED_BRIEFLY = 256 << 20 };

static struct array_call *of_errand(struct errand *errand)
{
    return CONTAINER_OF(errand, struct array_call, errand);
}

static enum errand_kind kind_for(uint64_t bytes)
{
    return bytes > MAX_BRIEF_BYTES ? ERRAND_LONG_LIST : ERRAND_BRIEF;
}

static void release_inputs(struct array_call *self)
{
    block_drop(&self->workspace);
    for (size_t i = 0; i < self->delivery.message.summary.payload_count; i++) {
        block_drop(&self->payloads[i]);
    }
    bindings_drop(&self->bindings);
}

static void release_admitted(struct array_call *self)
{
    if (self->is_admitted) {
        self->method->release(self);
    }
}

/* ---- After the run ---- */

static void encode(struct errand *errand)
{
    of_errand(errand)->method->encode(of_errand(errand));
}

static void count(const struct array_call *self)
{
    struct counters *counters = &array_call_service(self)->counters;
    enum tally tally = self->method->tally;
    gputopk_status status = self->failure.status;
    bool cancelled = status == GPUTOPK_UNAVAILABLE && !call_is_wanted(&self->call);
    counters->outcomes[tally][self->ran_on][cancelled ? OUTCOME_CANCELLED : failure_code(status)]++;
    uint64_t received_ns = self->delivery.received_ns;
    if (!self->started_ns) {
        return;
    }
    if (tally == TALLY_SEARCH) {
        histogram_add(&counters->spans[SPAN_SEARCH][self->ran_on], received_ns, uv_hrtime());
        return;
    }
    counters->bytes_selected += status == GPUTOPK_OK ? self->needs.data_bytes : 0;
    histogram_add(&counters->spans[SPAN_QUEUE][self->ran_on], received_ns, self->started_ns);
    histogram_add(&counters->spans[SPAN_RUN][self->ran_on], self->started_ns, self->ended_ns);
    histogram_add(&counters->spans[SPAN_TOTAL][self->ran_on], received_ns, uv_hrtime());
}

static void conclude(struct errand *errand)
{
    struct array_call *self = of_errand(errand);
    count(self);
    release_admitted(self);
    mailbox_watch(array_call_service(self)->mailbox, MAILBOX_BRIEF_WATCH_NS); /* for the next request */
    if (self->failure.status == GPUTOPK_OK) {
        call_send(&self->call);
    } else {
        call_fail(&self->call, &self->failure);
    }
}

void array_call_finish(struct array_call *self)
{
    struct call *call = &self->call;
    call->session->running--;
    call->session->running_bytes -= self->needs.data_bytes;
    release_inputs(self);
    call_set_held(call, self->needs.result_size);

    bool succeeded = self->failure.status == GPUTOPK_OK;
    if (succeeded && self->needs.plain_numbers <= ARRAY_CALL_MAX_NUMBERS_ON_LOOP) {
        encode(&self->errand);
    } else if (succeeded && call_is_wanted(call)) {
        mailbox_run(array_call_service(self)->mailbox, &self->errand,
                    kind_for(self->needs.plain_numbers * sizeof(int64_t)), encode, conclude);
        return;
    }
    conclude(&self->errand);
}

/* ---- Before the run ---- */

static size_t input_bytes(const struct array_call *self)
{
    const struct frame_summary *summary = &self->delivery.message.summary;
    return summary->size - summary->kept + (self->workspace ? self->workspace->size : 0);
}

static void submit(struct array_call *self)
{
    struct session *session = self->call.session;
    struct service *service = session->service;
    for (size_t i = 0; i < self->delivery.message.summary.payload_count; i++) {
        self->payloads[i] = self->delivery.payloads[i];
        self->delivery.payloads[i] = NULL;
    }
    session->transport->consume(session);
    call_set_held(&self->call, input_bytes(self) + self->needs.result_size);

    session->running++;
    session->running_bytes += self->needs.data_bytes;
    service->counters.requests[self->method->tally]++;
    self->method->run(self);
}

static void refuse(struct array_call *self)
{
    struct session *session = self->call.session;
    counters_count_refusal(&session->service->counters, self->method->tally, self->failure.status);
    release_inputs(self);
    release_admitted(self);
    call_fail(&self->call, &self->failure);
    session->transport->consume(session);
}

static void withdraw(struct array_call *self)
{
    release_inputs(self);
    release_admitted(self);
    call_close(&self->call);
}

static void await_memory(struct array_call *self, size_t bytes)
{
    struct session *session = self->call.session;
    size_t wanted = self->call.size + bytes + (self->workspace ? block_cost(self->workspace->size) : 0);
    withdraw(self);
    session->transport->starve(session, wanted);
}

/* Gets a block; or returns false, having refused the request or set it aside until there is memory. */
static bool obtain(struct array_call *self, struct block **block, size_t size, enum block_use use)
{
    struct service *service = array_call_service(self);
    size_t needed = input_bytes(self) + self->delivery.message.summary.kept + size;
    if (needed > service_max_request_memory(service)) {
        failure_set(&self->failure, GPUTOPK_TOO_LARGE,
                    "the request and its result need %zu bytes of memory, and --max-host-memory allows one "
                    "request %s; pass the data, and `out`, in shared memory",
                    needed, size_format(service_max_request_memory(service)).text);
        refuse(self);
        return false;
    }
    *block = block_create(service->blocks, size, use);
    if (!*block || budget_room(service->budget) < self->needs.working_size) {
        await_memory(self, block_cost(size) + self->needs.working_size);
        return false;
    }
    return true;
}

/* Pauses the session while `work` runs off the loop. `next` begins with resume(). */
static void run_paused(struct array_call *self, enum errand_kind kind, errand_step *work, errand_step *next)
{
    session_pause(self->call.session);
    self->delivery.is_alone = false;
    mailbox_run_by(array_call_service(self)->mailbox, &self->errand, kind, self->deadline_ns, work, next);
}

/* Returns false, having ended the call, if its client has gone. */
static bool resume(struct array_call *self)
{
    struct session *session = self->call.session;
    session_resume(session);
    if (!call_is_wanted(&self->call)) {
        withdraw(self);
        session->transport->consume(session);
        return false;
    }
    if (self->errand.expired) {
        failure_set(&self->failure, GPUTOPK_DEADLINE_EXCEEDED,
                    "timeout_ms: passed before the work could start");
    }
    return true;
}

static void place(struct errand *errand)
{
    struct array_call *self = of_errand(errand);
    if (self->method->place) {
        self->method->place(self);
    }
}

static void on_placed(struct array_call *self)
{
    (self->failure.status == GPUTOPK_OK ? submit : refuse)(self);
}

static void on_placed_elsewhere(struct errand *errand)
{
    if (resume(of_errand(errand))) {
        on_placed(of_errand(errand));
    }
}

static void place_and_submit(struct array_call *self)
{
    if (self->needs.placed_numbers > ARRAY_CALL_MAX_NUMBERS_ON_LOOP) {
        run_paused(self, kind_for(self->needs.placed_numbers * sizeof(int64_t)), place, on_placed_elsewhere);
    } else {
        place(&self->errand);
        on_placed(self);
    }
}

static void admit(struct array_call *self)
{
    const struct needs *needs = &self->needs;
    if (self->method->admit && !(self->is_admitted = self->method->admit(self))) {
        (self->failure.status == GPUTOPK_OK ? withdraw : refuse)(self);
    } else if (!needs->result_size ||
               obtain(self, &self->call.result, needs->result_size, needs->result_use)) {
        place_and_submit(self);
    }
}

static void on_covered(struct array_call *self)
{
    if (self->failure.status != GPUTOPK_OK) {
        refuse(self);
    } else if (self->lacking) {
        await_memory(self, self->lacking);
    } else {
        admit(self);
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
    struct array_call *self = of_errand(errand);
    self->lacking = bindings_cover(&self->bindings, self->holes_limit, &self->failure);
}

static gputopk_status bind_regions(struct array_call *self)
{
    const struct array_method *method = self->method;
    struct region_view views[BINDINGS_MAX];
    if (bindings_take(&self->bindings, &self->call.session->regions, self->needs.references,
                      method->reference_count, method->first_output, views, &self->failure) == GPUTOPK_OK) {
        method->bind(self, views);
    }
    return self->failure.status;
}

static void decode(struct errand *errand)
{
    of_errand(errand)->method->decode(of_errand(errand));
}

static void on_decoded(struct array_call *self)
{
    if (self->failure.status != GPUTOPK_OK || (self->needs.references && bind_regions(self) != GPUTOPK_OK)) {
        refuse(self);
        return;
    }
    if (!self->needs.keeps_workspace) {
        block_drop(&self->workspace);
    }
    size_t uncovered = bindings_uncovered_size(&self->bindings);
    if (uncovered > 0) {
        self->holes_limit =
            array_call_service(self)->budget->size / 2 - regions_charged(&self->call.session->regions);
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

void array_call_start(struct session *session, const struct delivery *delivery,
                      const struct array_method *method)
{
    const struct message *message = &delivery->message;
    struct call *call = call_allocate(session, message->summary.id, method->size);
    if (!call) {
        session->transport->starve(session, method->size);
        return;
    }
    struct array_call *self = CONTAINER_OF(call, struct array_call, call);
    self->method = method;
    self->delivery = *delivery;
    self->deadline_ns = frame_deadline_ns(&message->summary, delivery->received_ns);
    self->needs = (struct needs){0};
    self->ran_on = GPUTOPK_BACKEND_AUTO;
    self->started_ns = 0;
    self->is_admitted = false;
    self->lacking = 0;
    self->workspace = NULL;
    memset(self->payloads, 0, sizeof self->payloads);
    self->bindings.count = 0;
    self->failure.status = GPUTOPK_OK;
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
