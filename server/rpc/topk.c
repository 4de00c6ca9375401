#include "server/rpc/topk.h"

#include "proto/topk.h"
#include "server/ops/topk/operation.h"

_Static_assert((int)ROWS_SLOTS <= (int)BINDINGS_MAX, "raise BINDINGS_MAX");

static gputopk_status decode(void *request, const struct message *message, void *workspace,
                             uint64_t max_reply_bytes, struct task_needs *needs, struct failure *failure)
{
    struct topk *topk = request;
    gputopk_status status = topk_decode(message, workspace, max_reply_bytes, topk, failure);
    if (status == GPUTOPK_OK) {
        *needs = task_needs_of_rows(&topk->base);
    }
    return status;
}

static gputopk_status bind_regions(void *request, const struct region_view *views, struct failure *failure)
{
    return topk_bind(request, views, failure);
}

static void place(void *request, void *result)
{
    topk_place_result(request, result);
}

static struct piece prepare(void *request, void *result, const struct engine_memory *const *places)
{
    static const enum topk_operand operands[ROWS_SLOTS] = {
        [SLOT_DATA] = TOPK_OPERAND_DATA,         [SLOT_MASK] = TOPK_OPERAND_MASK,
        [SLOT_IDS] = TOPK_OPERAND_IDS,           [SLOT_OUT_INDICES] = TOPK_OPERAND_INDICES,
        [SLOT_OUT_VALUES] = TOPK_OPERAND_VALUES,
    };
    (void)result;
    struct topk *topk = request;
    struct piece whole = topk_whole(&topk_operation, &topk->job);
    for (size_t slot = 0; slot < ROWS_SLOTS; slot++) {
        whole.places[operands[slot]] = places[slot];
    }
    return whole;
}

static bool prepare_next(void *request, struct piece *whole)
{
    struct topk *topk = request;
    if (!topk_next_job(topk)) {
        return false;
    }
    *whole = topk_whole(&topk_operation, &topk->job);
    return true;
}

static gputopk_status encode(const void *request, gputopk_backend ran_on, struct reply *reply,
                             struct failure *failure)
{
    return topk_reply(request, ran_on, reply, failure);
}

const struct task_method topk_method = {
    .tally = TALLY_TOPK,
    .request_size = sizeof(struct topk),
    .reference_count = ROWS_SLOTS,
    .first_output = SLOT_OUT_INDICES,
    .workspace_size = topk_workspace_size,
    .is_slow_to_decode = topk_is_slow_to_decode,
    .decode = decode,
    .bind = bind_regions,
    .place = place,
    .prepare = prepare,
    .prepare_next = prepare_next,
    .encode = encode,
};
