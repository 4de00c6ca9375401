#include "server/rpc/sample.h"

#include "proto/sample.h"
#include "server/ops/sample/operation.h"
#include "server/rpc/task_call.h"

#include <sys/random.h>

struct sample_call {
    struct task_call task;
    struct sample sample;
};

static struct sample_call *of_call(struct array_call *call)
{
    return (struct sample_call *)call;
}

static void decode(struct array_call *call)
{
    struct sample *sample = &of_call(call)->sample;
    if (sample_decode(&call->delivery.message, call->workspace->data, array_call_max_reply_bytes(call),
                      sample, &call->failure) != GPUTOPK_OK) {
        return;
    }
    uint64_t *seed = &sample->job.seed.value.as.u64;
    if (sample->needs_seed && getrandom(seed, sizeof *seed, GRND_NONBLOCK) != sizeof *seed) {
        failure_set(&call->failure, GPUTOPK_UNAVAILABLE,
                    "seed: is needed while the system has no randomness");
    }
    task_call_expect(&of_call(call)->task, &sample->base);
}

static void bind_regions(struct array_call *call, const struct region_view *views)
{
    sample_bind(&of_call(call)->sample, views, &call->failure);
}

static void place(struct array_call *call)
{
    sample_place_result(&of_call(call)->sample, call->call.result->data);
}

static void run(struct array_call *call)
{
    struct piece whole = sample_whole(&of_call(call)->sample.job);
    whole.places[SAMPLE_OPERAND_DATA] = array_call_place(call, SLOT_DATA);
    whole.places[SAMPLE_OPERAND_MASK] = array_call_place(call, SLOT_MASK);
    task_call_run(&of_call(call)->task, &whole, NULL);
}

static void encode(struct array_call *call)
{
    sample_reply(&of_call(call)->sample, call->ran_on, &call->call.reply, &call->failure);
}

const struct array_method sample_method = {
    .tally = TALLY_SAMPLE,
    .size = sizeof(struct sample_call),
    .reference_count = ROWS_SLOTS,
    .first_output = SLOT_OUT_INDICES,
    .workspace_size = sample_workspace_size,
    .is_slow_to_decode = sample_is_slow_to_decode,
    .decode = decode,
    .bind = bind_regions,
    .place = place,
    .run = run,
    .encode = encode,
};
