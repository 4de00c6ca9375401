#include "kernels/topk/cuda/logit_plan.h"

#include "kernels/topk/cuda/tuning.h"
#include "kernels/topk/job.h"

enum { WARP = 32, LEAST_ROOM = 48 * 1024 };

static uint32_t min_of(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static uint32_t divide_up(uint64_t a, uint64_t b)
{
    return (uint32_t)((a + b - 1) / b);
}

static uint64_t elements_of(const gputopk_job *job)
{
    return (uint64_t)(job->offsets.data ? job->packed_size : job->rows * job->n);
}

/* A row that begins within a quad has one more. */
static uint32_t block_quads(const gputopk_job *job, uint32_t blocks)
{
    return divide_up(divide_up((uint64_t)job->n, QUAD_SIZE) + 1, blocks);
}

/* Shared memory for quads and a shortlist, such that two blocks fit on a multiprocessor that has plenty. */
static uint32_t room_for(const struct gpu_traits *gpu, uint32_t blocks)
{
    uint32_t half = gpu->shared_bytes / 2 - 1024;
    return (half > LEAST_ROOM ? half : LEAST_ROOM) - LOGIT_STATIC_BYTES - blocks * LOGIT_INBOX_BYTES;
}

/* As many blocks for a row as run at once and have enough to do. */
static uint32_t choose_blocks(const gputopk_job *job, const struct gpu_traits *gpu)
{
    uint32_t blocks = 1;
    while (2 * blocks <= gpu->cluster_blocks && (uint64_t)job->rows * blocks <= gpu->multiprocessors &&
           block_quads(job, 2 * blocks) >= tuning.logits.least_block_quads) {
        blocks *= 2;
    }
    return blocks;
}

/* Every thread takes part in every reduction, so a crowded device wants few threads with much to do. */
static uint32_t choose_threads(const gputopk_job *job, const struct gpu_traits *gpu, uint32_t blocks)
{
    bool is_alone = (uint64_t)job->rows * blocks <= gpu->multiprocessors;
    uint32_t quads = is_alone ? tuning.logits.lone_thread_quads : tuning.logits.thread_quads;
    return min_of(divide_up(block_quads(job, blocks), quads * WARP) * WARP, LOGIT_MAX_THREADS);
}

/* The quads may take `eighths` of the room. */
static struct logit_plan plan_rows(const gputopk_job *job, const struct gpu_traits *gpu,
                                   const struct logit_plan *wishes, uint32_t eighths)
{
    struct logit_plan plan = {.rows = (uint32_t)job->rows};
    bool may_wish = wishes->blocks && wishes->blocks <= gpu->cluster_blocks;
    plan.blocks = may_wish ? wishes->blocks : choose_blocks(job, gpu);
    plan.threads = wishes->threads ? wishes->threads : choose_threads(job, gpu, plan.blocks);

    uint32_t most = room_for(gpu, plan.blocks) * eighths / 8 / QUAD_BYTES / plan.threads;
    uint32_t all = divide_up(block_quads(job, plan.blocks), plan.threads);
    plan.held_quads = wishes->held_quads ? wishes->held_quads : all <= most ? all : min_of(most, LOGIT_LOAD);
    return plan;
}

/* Whether each row's first value is its greatest logit, or a NaN that counts, or padding if it has none. */
static bool selects_top(const gputopk_job *job)
{
    bool ranks_all = !job->smallest && !job->magnitude && !job->threshold.dtype && !job->ids &&
                     (job->nan == GPUTOPK_NAN_GREATEST || job->nan == GPUTOPK_NAN_OMIT);
    return ranks_all && job->k && !job->ks.data && job->ordering <= GPUTOPK_SORTED && job->values &&
           !job->value_dtype && !job->out_offsets.data;
}

struct logit_plan plan_sum(const gputopk_job *job, const struct gpu_traits *gpu,
                           const struct logit_plan *wishes)
{
    struct logit_plan plan = plan_rows(job, gpu, wishes, 8);
    bool reads_twice = plan.held_quads * plan.threads < block_quads(job, plan.blocks);
    bool is_large = elements_of(job) * job_element_size(job) > tuning.logits.cached_bytes;
    plan.takes_top = selects_top(job) && (wishes->takes_top || (reads_twice && is_large));
    return plan;
}

struct logit_plan plan_draw(const gputopk_job *job, const struct gpu_traits *gpu,
                            const struct logit_plan *wishes)
{
    struct logit_plan plan = plan_rows(job, gpu, wishes, 4);
    uint32_t left = room_for(gpu, plan.blocks) - plan.held_quads * plan.threads * QUAD_BYTES;
    uint32_t quads = min_of(left / SHORTLIST_ENTRY_BYTES / QUAD_SIZE, block_quads(job, plan.blocks));
    plan.shortlist = wishes->shortlist
                         ? wishes->shortlist
                         : min_of(quads, tuning.logits.shortlist_thread_quads * plan.threads) * QUAD_SIZE;
    return plan;
}
