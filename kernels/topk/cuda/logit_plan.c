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

/* Whether each block can have a multiprocessor. A cluster lies within one group of them, and larger clusters
 * leave more of each group unused. */
static bool clusters_fit(uint64_t rows, uint32_t blocks, const struct gpu_traits *gpu)
{
    uint32_t unused = blocks > 4 ? gpu->multiprocessors / 8 : blocks > 2 ? gpu->multiprocessors / 16 : 0;
    return rows * blocks <= gpu->multiprocessors - unused;
}

/* As many blocks for a row as there are multiprocessors for, if each has enough to do. */
static uint32_t choose_blocks(const gputopk_job *job, const struct gpu_traits *gpu, bool may_share)
{
    uint64_t rows = (uint64_t)job->rows;
    uint32_t blocks = 1;
    while (2 * blocks <= gpu->cluster_blocks &&
           (may_share ? rows * 2 * blocks <= gpu->multiprocessors : clusters_fit(rows, 2 * blocks, gpu)) &&
           block_quads(job, 2 * blocks) >= tuning.logits.least_block_quads) {
        blocks *= 2;
    }
    return blocks;
}

/* Every thread takes part in every reduction, so a crowded device wants few threads with much to do. */
static struct logit_plan plan_grid(const gputopk_job *job, const struct gpu_traits *gpu,
                                   const struct logit_plan *wishes, bool may_share)
{
    struct logit_plan plan = {.rows = (uint32_t)job->rows, .threads = wishes->threads};
    bool may_wish = wishes->blocks && wishes->blocks <= gpu->cluster_blocks;
    plan.blocks = may_wish ? wishes->blocks : choose_blocks(job, gpu, may_share);
    if (!plan.threads) {
        uint32_t quads =
            logit_plan_is_roomy(&plan, gpu) ? tuning.logits.lone_thread_quads : tuning.logits.thread_quads;
        bool doubles_up = plan.blocks > 1 && !clusters_fit(plan.rows, plan.blocks, gpu);
        plan.threads = min_of(divide_up(block_quads(job, plan.blocks), quads * WARP) * WARP,
                              doubles_up ? LOGIT_MAX_THREADS / 2 : LOGIT_MAX_THREADS);
    }
    return plan;
}

/* Shared memory for quads and a shortlist, if so many blocks are to share a multiprocessor that has plenty.
 */
static uint32_t room_for(const struct logit_plan *plan, const struct gpu_traits *gpu, uint32_t sharers)
{
    uint32_t share = gpu->shared_bytes / sharers - 1024; /* which CUDA reserves for each */
    return (share > LEAST_ROOM ? share : LEAST_ROOM) - LOGIT_STATIC_BYTES - plan->blocks * LOGIT_INBOX_BYTES;
}

/* All of a thread's quads if they fit in `bytes`, or else as many as it has in flight. */
static uint32_t choose_held(const gputopk_job *job, const struct logit_plan *plan, uint32_t bytes)
{
    uint32_t most = bytes / QUAD_BYTES / plan->threads;
    uint32_t all = divide_up(block_quads(job, plan->blocks), plan->threads);
    return all <= most ? all : min_of(most, LOGIT_LOAD);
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
    struct logit_plan plan = plan_grid(job, gpu, wishes, true);
    bool is_large = elements_of(job) * job_element_size(job) > tuning.logits.cached_bytes &&
                    block_quads(job, plan.blocks) > tuning.logits.short_block_quads;
    plan.takes_top = selects_top(job) && (wishes->takes_top || is_large);
    return plan;
}

struct logit_plan plan_draw(const gputopk_job *job, const struct gpu_traits *gpu,
                            const struct logit_plan *wishes)
{
    struct logit_plan plan = plan_grid(job, gpu, wishes, false);
    bool is_alone = logit_plan_is_roomy(&plan, gpu);
    uint32_t room = room_for(&plan, gpu, is_alone ? 1 : 2);
    plan.held_quads = wishes->held_quads ? wishes->held_quads : choose_held(job, &plan, room / 2);

    uint32_t left = room - plan.held_quads * plan.threads * QUAD_BYTES;
    uint32_t quads = min_of(left / SHORTLIST_ENTRY_BYTES / QUAD_SIZE, block_quads(job, plan.blocks));
    if (!is_alone) {
        quads = min_of(quads, tuning.logits.shortlist_thread_quads * plan.threads);
    }
    plan.shortlist = wishes->shortlist ? wishes->shortlist : quads * QUAD_SIZE;
    return plan;
}
