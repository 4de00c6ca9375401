#include "kernels/topk/cuda/enqueue.h"

#include "kernels/topk/cuda/tuning.h"
#include "kernels/topk/job.h"

#define SORT_DIGIT_BITS 8

static uint32_t greater_of(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

static uint32_t row_blocks(const struct gpu_task *task)
{
    uint32_t teams = team_shape_of(task->plan.team).teams_per_block;
    return (uint32_t)((task->job.rows + teams - 1) / teams) * task->plan.cluster_blocks;
}

static uint32_t blocks_of(const struct gpu_task *task, unsigned kernel)
{
    if (kernel < TEAM_KINDS || (kernel == KERNEL_MERGE && task->plan.regime == REGIME_SLICES)) {
        return row_blocks(task);
    }
    return kernel == KERNEL_SURVEY ? row_blocks(task) * SURVEY_BLOCKS : task->plan.slots;
}

bool tasks_are_alike(const struct gpu_task *a, const struct gpu_task *b)
{
    return job_element_size(&a->job) == job_element_size(&b->job) && a->plan.regime == b->plan.regime &&
           a->plan.team == b->plan.team && a->plan.cluster_blocks == b->plan.cluster_blocks &&
           row_blocks(a) <= tuning.most_blocks_to_batch && row_blocks(b) <= tuning.most_blocks_to_batch;
}

static void launch_batch(struct launcher *launcher, struct batch *batch, size_t count, unsigned kernel)
{
    struct team_shape team = team_shape_of(kernel < TEAM_KINDS ? (enum team_kind)kernel : TEAM_LARGE_BLOCK);
    struct launch launch = {
        .element_size = job_element_size(&batch->tasks->job),
        .kernel = kernel,
        .blocks_y = (uint32_t)count,
        .cluster_blocks = batch->tasks->plan.cluster_blocks,
        .threads = team.threads * team.teams_per_block,
        .parameter = batch,
    };
    uint64_t slots = 0;
    for (const struct gpu_task *task = batch->tasks; task < batch->tasks + count; task++) {
        launch.shared_bytes = greater_of(launch.shared_bytes, task->plan.shared_bytes * team.teams_per_block);
        launch.blocks_x = greater_of(launch.blocks_x, blocks_of(task, kernel));
        slots += task->plan.slots;
    }
    /* On a full device, early merges would crowd onto the multiprocessors that happen to finish first. */
    launch.late = kernel == KERNEL_MERGE && !batch->second_round && slots > launcher->gpu.multiprocessors;
    launcher_launch(launcher, &launch);
}

/* Under `nan: raise` the kernels gather the least such row in scratch, since the caller's word may lie in
 * host memory, where they have no atomic minimum. */
static void begin_task(struct launcher *launcher, const struct gpu_task *task)
{
    if (task->job.nan == GPUTOPK_NAN_RAISE) {
        launcher_fill(launcher, task->scratch + offsetof(struct scratch_header, nan_row), 0xff,
                      sizeof(int64_t));
    }
    if (task->plan.regime == REGIME_RAGGED) {
        size_t from = offsetof(struct scratch_header, claimed_slots);
        launcher_fill(launcher, task->scratch + from, 0, task->plan.survivors - from);
    }
}

static void end_task(struct launcher *launcher, const struct gpu_task *task)
{
    if (task->job.nan == GPUTOPK_NAN_RAISE) {
        launcher_copy(launcher, task->job.nan_row, task->scratch + offsetof(struct scratch_header, nan_row),
                      sizeof(int64_t));
    }
}

void enqueue_batch(struct launcher *launcher, struct batch *batch, size_t count)
{
    const struct gpu_plan *plan = &batch->tasks[0].plan;
    bool has_survey = false;
    bool has_second_round = false;
    for (size_t i = 0; i < count; i++) {
        begin_task(launcher, &batch->tasks[i]);
        has_survey |= batch->tasks[i].plan.surveyed;
        has_second_round |= batch->tasks[i].plan.second_round;
    }
    batch->second_round = false;
    if (plan->regime != REGIME_SLICES) {
        launch_batch(launcher, batch, count, plan->team);
    }
    if (has_survey) {
        launch_batch(launcher, batch, count, KERNEL_SURVEY);
    }
    for (int round = 0; plan->slots && round <= has_second_round; round++) {
        batch->second_round = round;
        launch_batch(launcher, batch, count, KERNEL_SLICES);
        launch_batch(launcher, batch, count, KERNEL_MERGE);
    }
    for (size_t i = 0; i < count; i++) {
        end_task(launcher, &batch->tasks[i]);
    }
}

static void launch_wave(struct launcher *launcher, struct wave *wave, unsigned kernel, uint32_t blocks)
{
    uint32_t rows_left = (uint32_t)(wave->task.job.rows - wave->first_row);
    struct launch launch = {
        .element_size = job_element_size(&wave->task.job),
        .kernel = kernel,
        .blocks_x = blocks,
        .blocks_y = rows_left < wave->wide.wave_rows ? rows_left : wave->wide.wave_rows,
        .threads = WIDE_THREADS,
        .parameter = wave,
    };
    launcher_launch(launcher, &launch);
}

/* The second round of the filter, and the search for its bound among the pairs' bits below `top`. The lowest
 * bits of the index cannot tell more elements apart than the buffer has to spare. */
static void enqueue_fallback(struct launcher *launcher, struct wave *wave, uint32_t top)
{
    uint32_t spare = wave->wide.candidates - (uint32_t)wave->task.job.k - VECTOR_BYTES;
    uint32_t low = wave->task.plan.index_shift + 31 - (uint32_t)__builtin_clz(spare | 1);
    /* These kernels seldom have work, and a small grid ends sooner. */
    uint32_t blocks = (wave->wide.filter_chunks + WIDE_FILTER_BLOCKS - 1) / WIDE_FILTER_BLOCKS;
    for (wave->shift = top; wave->shift > low;) {
        wave->bits = wave->shift - low < WIDE_SEARCH_BITS ? wave->shift - low : WIDE_SEARCH_BITS;
        wave->shift -= wave->bits;
        launch_wave(launcher, wave, KERNEL_SEARCH, blocks);
    }
    wave->second_round = true;
    launch_wave(launcher, wave, KERNEL_FILTER, blocks);
}

/* Puts each row's candidates in the first buffer. */
static void enqueue_filter(struct launcher *launcher, struct wave *wave, uint32_t top)
{
    const struct gpu_task *task = &wave->task;
    const struct wide_plan *wide = &wave->wide;
    if (wide->groups) {
        launch_wave(launcher, wave, KERNEL_SAMPLE, wide->groups);
        launch_wave(launcher, wave, KERNEL_FILTER, wide->filter_chunks);
        enqueue_fallback(launcher, wave, top);
    } else if (task->job.mask || task->job.ids || task->order.floor) {
        launcher_fill(launcher, task->scratch + wide->states, 0, (size_t)wide->wave_rows * WIDE_STATE_BYTES);
        launch_wave(launcher, wave, KERNEL_FILTER, wide->filter_chunks);
    } else {
        launch_wave(launcher, wave, KERNEL_ENLIST, wide->candidates / (WIDE_ENLIST_EACH * WIDE_THREADS) + 1);
        return;
    }
    launch_wave(launcher, wave, KERNEL_LINE_UP, 1);
    launch_wave(launcher, wave, KERNEL_GATHER, wide->filter_chunks);
}

/* Sorts by the pairs' bits from `low` up to `top`, a multiple of the digit's width. */
static void enqueue_sort(struct launcher *launcher, struct wave *wave, uint32_t low, uint32_t top,
                         unsigned last_scatter)
{
    for (wave->shift = low - low % SORT_DIGIT_BITS; wave->shift < top; wave->shift += SORT_DIGIT_BITS) {
        launch_wave(launcher, wave, KERNEL_COUNT_DIGITS, wave->wide.sort_chunks);
        launch_wave(launcher, wave, KERNEL_SCAN_DIGITS, WIDE_SORT_DIGITS / (WIDE_THREADS / 32));
        launch_wave(launcher, wave, wave->shift + SORT_DIGIT_BITS < top ? KERNEL_SCATTER : last_scatter,
                    wave->wide.sort_chunks);
        wave->source = !wave->source;
    }
}

void enqueue_wide(struct launcher *launcher, const struct gpu_task *task, const struct wide_plan *wide)
{
    const uint32_t tie_top = 32;
    const uint32_t key_top = tie_top + 8 * (uint32_t)job_element_size(&task->job);
    const bool rearranged = job_is_rearranged(&task->job);
    begin_task(launcher, task);
    for (int64_t first_row = 0; first_row < task->job.rows; first_row += wide->wave_rows) {
        struct wave wave = {.task = *task, .wide = *wide, .first_row = (uint32_t)first_row};
        enqueue_filter(launcher, &wave, key_top);
        enqueue_sort(launcher, &wave, tie_top, key_top,
                     rearranged ? KERNEL_SCATTER : KERNEL_SCATTER_AND_EMIT);
        if (task->job.ordering == GPUTOPK_BY_INDEX) {
            wave.winners_only = true;
            enqueue_sort(launcher, &wave, task->plan.index_shift, tie_top, KERNEL_SCATTER);
        }
        if (rearranged) {
            launch_wave(launcher, &wave, KERNEL_EMIT, (uint32_t)task->job.k / (4 * WIDE_THREADS) + 1);
        }
    }
    end_task(launcher, task);
}

void enqueue_logits(struct launcher *launcher, enum kernel_id kernel, struct logit_plan *plan, size_t count)
{
    while (count && !launcher->error) {
        const struct launch launch = {
            .element_size = LOGIT_KERNEL_WIDTH,
            .kernel = kernel,
            .blocks_x = plan->rows * plan->blocks,
            .blocks_y = (uint32_t)count,
            .cluster_blocks = plan->blocks,
            .threads = plan->threads,
            .shared_bytes = logit_plan_shared_bytes(plan),
            .parameter = plan,
        };
        launcher_launch(launcher, &launch);
        if (!launcher->error || plan->blocks == 1) {
            return;
        }
        launcher_forget_error(launcher); /* the stream may have too few multiprocessors for the cluster */
        plan->blocks /= 2;
    }
}
