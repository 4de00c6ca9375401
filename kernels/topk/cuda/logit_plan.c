#include "kernels/topk/cuda/logit_plan.h"

#include "kernels/topk/cuda/tuning.h"

enum { WARP = 32 };

static uint32_t divide_up(uint64_t a, uint64_t b)
{
    return (uint32_t)((a + b - 1) / b);
}

/* Quads that each of two blocks on a multiprocessor can hold, beside all else that it needs. */
static uint32_t half_room(const struct gpu_traits *gpu)
{
    return gpu->shared_bytes * 3 / 8 / QUAD_BYTES;
}

/* As many blocks as can each have a multiprocessor and enough to do, or as are needed to hold a typical row.
 */
static uint32_t choose_blocks(const gputopk_job *job, const struct gpu_traits *gpu)
{
    uint64_t rows = (uint64_t)job->rows;
    uint64_t length = (uint64_t)job->n;
    if (job->offsets.data && 2 * (uint64_t)job->packed_size / rows < length) {
        length = 2 * (uint64_t)job->packed_size / rows;
    }
    uint64_t quads = length / QUAD_SIZE;
    uint32_t blocks = 1;
    while (2 * blocks <= gpu->cluster_blocks && 2 * blocks * rows < GPUTOPK_GPU_MAX_N) {
        bool has_room = 2 * blocks * rows <= gpu->multiprocessors;
        bool pays = quads >= 2 * blocks * tuning.logits.least_block_quads;
        if (!(has_room && pays) && quads <= (uint64_t)blocks * half_room(gpu)) {
            break;
        }
        blocks *= 2;
    }
    return blocks;
}

/* Every thread takes part in every reduction, so a crowded device wants few threads with much to do. */
static uint32_t choose_threads(uint64_t all_blocks, uint32_t block_quads, const struct gpu_traits *gpu)
{
    bool is_alone = all_blocks <= gpu->multiprocessors;
    uint32_t quads = is_alone ? tuning.logits.lone_thread_quads : tuning.logits.thread_quads;
    uint32_t most = is_alone ? LOGIT_MAX_THREADS : LOGIT_MAX_THREADS / 2;
    uint32_t threads = divide_up(block_quads, quads * WARP) * WARP;
    return threads < most ? threads : most;
}

struct logit_plan plan_logits(const gputopk_job *job, const struct gpu_traits *gpu,
                              const struct logit_plan *wishes)
{
    struct logit_plan plan = *wishes;
    plan.rows = (uint32_t)job->rows;
    if (!plan.blocks || plan.blocks > gpu->cluster_blocks) {
        plan.blocks = choose_blocks(job, gpu);
    }
    /* A row that begins within a quad has one more. */
    uint32_t block_quads = divide_up(divide_up((uint64_t)job->n, QUAD_SIZE) + 1, plan.blocks);
    if (!plan.threads) {
        plan.threads = choose_threads((uint64_t)plan.rows * plan.blocks, block_quads, gpu);
    }
    if (!plan.held_quads) {
        uint32_t room = gpu->shared_bytes - LOGIT_STATIC_BYTES - plan.blocks * LOGIT_INBOX_BYTES;
        plan.held_quads = divide_up(block_quads, plan.threads);
        if (plan.held_quads > room / QUAD_BYTES / plan.threads) { /* then every pass reads the row again */
            plan.held_quads = divide_up(half_room(gpu) / 2, plan.threads);
        }
    }
    return plan;
}
