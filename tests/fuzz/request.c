/* The request decoder, and all that trusts it: a topk or sample that it accepts is run and its reply encoded,
 * in memory of exactly the sizes that it stated. Input: as for message.h. */
#include "proto/sample.h"
#include "proto/topk.h"
#include "tests/fuzz/message.h"

#include <sys/param.h>

enum { REGIONS = 2, REGION_BYTES = 1024 };

union request {
    struct rows_request base;
    struct topk topk;
    struct sample sample;
};

/* Regions 1 and 2 are attached. */
static void view_regions(const struct rows_request *request, uint8_t *const *regions,
                         struct region_view *views)
{
    for (size_t slot = 0; slot < ROWS_SLOTS; slot++) {
        uint64_t region = request->references[slot].region;
        if (region >= 1 && region <= REGIONS) {
            views[slot] = (struct region_view){regions[region - 1], REGION_BYTES, TOPK_HOST, region};
        }
    }
}

static void run_topk(struct topk *topk, void *result)
{
    topk_place_result(topk, result);
    int64_t nan_row = -1;
    do {
        gputopk_job job = topk->job;
        job.nan_row = &nan_row;
        REQUIRE(gputopk_select_cpu(&job, 1, sizeof job, 1) == GPUTOPK_OK);
    } while (nan_row < 0 && topk_next_job(topk));

    if (nan_row < 0) {
        struct reply reply;
        REQUIRE(topk_reply(topk, GPUTOPK_BACKEND_CPU, &reply, &(struct failure){0}) == GPUTOPK_OK);
        fuzz_check_reply(&reply);
    }
}

static void run_sample(struct sample *sample, void *result)
{
    sample_place_result(sample, result);
    REQUIRE(gputopk_sample_cpu(&sample->job, 1, sizeof sample->job, 1) == GPUTOPK_OK);
    struct reply reply;
    REQUIRE(sample_reply(sample, GPUTOPK_BACKEND_CPU, &reply, &(struct failure){0}) == GPUTOPK_OK);
    fuzz_check_reply(&reply);
}

static void bind_and_run(union request *request, bool is_topk)
{
    uint8_t *regions[REGIONS];
    for (size_t i = 0; i < REGIONS; i++) {
        regions[i] = memset(fuzz_allocate(REGION_BYTES), 0x3f, REGION_BYTES);
    }
    struct region_view views[ROWS_SLOTS] = {0};
    view_regions(&request->base, regions, views);
    struct failure failure;
    void *result = fuzz_allocate(request->base.result_size);
    if ((is_topk ? topk_bind(&request->topk, views, &failure)
                 : sample_bind(&request->sample, views, &failure)) != GPUTOPK_OK) {
        fuzz_check_failure(&failure);
    } else if (is_topk) {
        run_topk(&request->topk, result);
    } else {
        run_sample(&request->sample, result);
    }
    free(result);
    for (size_t i = 0; i < REGIONS; i++) {
        free(regions[i]);
    }
}

static gputopk_status read_small_params(const struct message *message, struct failure *failure)
{
    if (fuzz_is_named(message, "auth")) {
        struct auth_params auth = {0};
        gputopk_status status = request_read_auth(message, &auth, failure);
        fuzz_read(auth.token, auth.token_size);
        return status;
    }
    if (fuzz_is_named(message, "attach")) {
        return request_read_attach(message, &(struct attach_params){0}, failure);
    }
    if (fuzz_is_named(message, "detach")) {
        return request_read_detach(message, &(uint64_t){0}, failure);
    }
    return fuzz_is_named(message, "ping") ? request_read_no_params(message, "ping", failure)
                                          : request_refuse_method(message, "ping", failure);
}

/* Frees the message's bytes before the job runs, as the daemon may. */
static void serve(struct message *message, const uint8_t *kept)
{
    uint8_t *bytes = fuzz_copy(kept, message->summary.kept);
    message->bytes = bytes;
    union request request;
    bool is_topk = fuzz_is_named(message, "topk");
    struct failure failure;
    void *workspace = NULL;
    gputopk_status status = GPUTOPK_OK;
    if (is_topk) {
        workspace = fuzz_allocate(topk_workspace_size(message));
        status = topk_decode(message, workspace, FUZZ_MAX_REPLY_BYTES, &request.topk, &failure);
    } else if (fuzz_is_named(message, "sample")) {
        workspace = fuzz_allocate(sample_workspace_size(message));
        status = sample_decode(message, workspace, FUZZ_MAX_REPLY_BYTES, &request.sample, &failure);
    } else {
        status = read_small_params(message, &failure);
    }
    free(bytes);

    if (status != GPUTOPK_OK) {
        fuzz_check_failure(&failure);
    } else if (workspace) {
        REQUIRE(MIN(request.base.timeout_ms, PROTO_MAX_TIMEOUT_MS) == message->summary.timeout_ms);
        bind_and_run(&request, is_topk);
    }
    free(workspace);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_deliver(bytes, size, serve);
    return 0;
}
