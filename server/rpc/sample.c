#include "server/rpc/sample.h"

#include "proto/sample.h"
#include "server/ops/sample/operation.h"

#include <sys/random.h>

static gputopk_status decode(void *request, const struct message *message, void *workspace,
                             uint64_t max_reply_bytes, struct task_needs *needs, struct failure *failure)
{
    struct sample *sample = request;
    if (sample_decode(message, workspace, max_reply_bytes, sample, failure) != GPUTOPK_OK) {
        return failure->status;
    }
    uint64_t *seed = &sample->job.seed.value.as.u64;
    if (sample->needs_seed && getrandom(seed, sizeof *seed, GRND_NONBLOCK) != sizeof *seed) {
        return failure_set(failure, GPUTOPK_UNAVAILABLE,
                           "seed: is needed while the system has no randomness");
    }
    *needs = task_needs_of_rows(&sample->base);
    return GPUTOPK_OK;
}

static gputopk_status bind_regions(void *request, const struct region_view *views, struct failure *failure)
{
    return sample_bind(request, views, failure);
}

static void place(void *request, void *result)
{
    sample_place_result(request, result);
}

static struct piece prepare(void *request, void *result, const struct engine_memory *const *places)
{
    (void)result;
    struct piece whole = sample_whole(&((struct sample *)request)->job);
    whole.places[SAMPLE_OPERAND_DATA] = places[SLOT_DATA];
    whole.places[SAMPLE_OPERAND_MASK] = places[SLOT_MASK];
    return whole;
}

static gputopk_status encode(const void *request, gputopk_backend ran_on, struct reply *reply,
                             struct failure *failure)
{
    return sample_reply(request, ran_on, reply, failure);
}

const struct task_method sample_method = {
    .tally = TALLY_SAMPLE,
    .request_size = sizeof(struct sample),
    .reference_count = ROWS_SLOTS,
    .first_output = SLOT_OUT_INDICES,
    .workspace_size = sample_workspace_size,
    .is_slow_to_decode = sample_is_slow_to_decode,
    .decode = decode,
    .bind = bind_regions,
    .place = place,
    .prepare = prepare,
    .encode = encode,
};
