#include "server/rpc/topk.h"

#include "proto/topk.h"
#include "server/ops/topk/operation.h"
#include "server/rpc/task_call.h"

struct topk_call {
    struct task_call task;
    struct topk topk;
};

static struct topk_call *of_call(struct array_call *call)
{
    return (struct topk_call *)call;
}

static void decode(struct array_call *call)
{
    struct topk_call *self = of_call(call);
    if (topk_decode(&call->delivery.message, call->workspace->data, array_call_max_reply_bytes(call),
                    &self->topk, &call->failure) == GPUTOPK_OK) {
        task_call_expect(&self->task, &self->topk.base);
    }
}

static void bind_regions(struct array_call *call, const struct region_view *views)
{
    topk_bind(&of_call(call)->topk, views, &call->failure);
}

static void place(struct array_call *call)
{
    topk_place_result(&of_call(call)->topk, call->call.result->data);
}

static bool prepare_next(struct task_call *call, struct piece *whole)
{
    struct topk *topk = &of_call(&call->base)->topk;
    if (!topk_next_job(topk)) {
        return false;
    }
    *whole = topk_whole(&topk_operation, &topk->job);
    return true;
}

static void run(struct array_call *call)
{
    static const enum topk_operand operands[ROWS_SLOTS] = {
        [SLOT_DATA] = TOPK_OPERAND_DATA,         [SLOT_MASK] = TOPK_OPERAND_MASK,
        [SLOT_IDS] = TOPK_OPERAND_IDS,           [SLOT_OUT_INDICES] = TOPK_OPERAND_INDICES,
        [SLOT_OUT_VALUES] = TOPK_OPERAND_VALUES,
    };
    struct topk_call *self = of_call(call);
    struct piece whole = topk_whole(&topk_operation, &self->topk.job);
    for (size_t slot = 0; slot < ROWS_SLOTS; slot++) {
        whole.places[operands[slot]] = array_call_place(call, slot);
    }
    task_call_run(&self->task, &whole, prepare_next);
}

static void encode(struct array_call *call)
{
    topk_reply(&of_call(call)->topk, call->ran_on, &call->call.reply, &call->failure);
}

const struct array_method topk_method = {
    .tally = TALLY_TOPK,
    .size = sizeof(struct topk_call),
    .reference_count = ROWS_SLOTS,
    .first_output = SLOT_OUT_INDICES,
    .workspace_size = topk_workspace_size,
    .is_slow_to_decode = topk_is_slow_to_decode,
    .decode = decode,
    .bind = bind_regions,
    .place = place,
    .run = run,
    .encode = encode,
};
