/* What the kernels rely on in a plan, and the limits that the manual states. No GPU is needed. */
#include "kernels/topk/cuda/logit_plan.h"
#include "tests/support/rng.h"

#include <criterion/criterion.h>

#define MIB ((size_t)1 << 20)

static const struct gpu_traits hopper = {132, 232448, 16, true};
static const struct gpu_traits turing = {40, 65536, 1, false};
static const int64_t some_column[1];

static struct gpu_plan plan_of(gputopk_job job, const struct gpu_traits *gpu, struct wide_plan *wide)
{
    struct gpu_plan plan;
    plan_job(&job, gpu, &(struct plan_wishes){0}, &plan, wide);
    return plan;
}

static enum regime regime_of(int64_t rows, int64_t n, int64_t k)
{
    struct wide_plan wide;
    return plan_of((gputopk_job){.rows = rows, .n = n, .k = k, .dtype = GPUTOPK_FLOAT32}, &hopper, &wide)
        .regime;
}

static gputopk_job random_job(struct rng *rng)
{
    gputopk_job job = {.n = rng_size(rng, GPUTOPK_GPU_MAX_N),
                       .dtype = (uint32_t)rng_between(rng, GPUTOPK_FLOAT16, GPUTOPK_UINT64)};
    job.rows = 1 + rng_size(rng, (INT64_C(1) << 34) / (job.n + 16));
    job.k = rng_size(rng, job.n);
    job.lengths.data = rng_one_in(rng, 4) ? some_column : NULL;
    return job;
}

Test(plan, each_regime_has_its_shapes)
{
    cr_assert(regime_of(5000, 256, 8) == REGIME_SHORT);
    cr_assert(regime_of(1, 1000, 50) == REGIME_ROWS);
    cr_assert(regime_of(5000, 100000, 50) == REGIME_ROWS);
    cr_assert(regime_of(3, 100000, 50) == REGIME_COLUMNS);
    cr_assert(regime_of(5000, 100000, 1000) == REGIME_COLUMNS);
    cr_assert(regime_of(1, 10000000, 50) == REGIME_SLICES);
    cr_assert(regime_of(3, 100000, 50000) == REGIME_WIDE);
}

Test(plan, without_clusters_a_block_takes_the_columns_of_a_row_or_it_is_sliced)
{
    struct wide_plan wide;
    gputopk_job job = {.rows = 30, .n = 40000, .k = 50, .dtype = GPUTOPK_FLOAT32};
    cr_assert(plan_of(job, &hopper, &wide).cluster_blocks > 1);
    struct gpu_plan plan = plan_of(job, &turing, &wide);
    cr_assert(plan.regime == REGIME_COLUMNS && plan.cluster_blocks == 1);
    job.rows = 1;
    job.n = 200000;
    cr_assert(plan_of(job, &turing, &wide).regime == REGIME_SLICES);
}

Test(plan, labels_rule_out_columns)
{
    struct wide_plan wide;
    gputopk_job job = {.rows = 3, .n = 100000, .k = 50, .dtype = GPUTOPK_FLOAT32, .ids = some_column};
    cr_assert(plan_of(job, &hopper, &wide).regime == REGIME_SLICES);
}

Test(plan, a_long_row_among_short_ones_is_shared_but_they_are_not)
{
    gputopk_job job = {
        .rows = 100001, .n = 10000000, .packed_size = 11000000, .k = 10, .dtype = GPUTOPK_FLOAT32};
    job.offsets.data = some_column;
    struct wide_plan wide;
    struct gpu_plan plan = plan_of(job, &hopper, &wide);
    cr_assert(plan.regime == REGIME_RAGGED);
    cr_assert(job.n / plan.slice_length >= hopper.multiprocessors);
    cr_assert(plan.slots < 1000 && plan.scratch_bytes < 4 * MIB);
}

Test(plan, pools_fit_and_leave_room_to_go_on)
{
    struct rng rng = {1};
    for (int i = 0; i < 20000; i++) {
        const struct gpu_traits *gpu = i % 2 ? &hopper : &turing;
        gputopk_job job = random_job(&rng);
        struct wide_plan wide;
        struct gpu_plan plan = plan_of(job, gpu, &wide);
        cr_assert(job.n < 2 || (uint64_t)(job.n - 1) << plan.index_shift <= UINT32_MAX);
        if (plan.regime == REGIME_WIDE) {
            cr_assert(wide.candidates == job.n || (wide.groups && wide.candidates >= job.k + VECTOR_BYTES));
            cr_assert(wide.wave_rows >= 1 && wide.wave_rows <= 65535 && wide.sort_chunks <= WIDE_MAX_CHUNKS);
            continue;
        }
        struct team_shape team = team_shape_of(plan.team);
        if (plan.regime == REGIME_SHORT) {
            cr_assert(job.k <= team.threads && job.n <= (int64_t)team.threads * team.load);
            continue;
        }
        cr_assert(plan.shared_bytes >=
                  pool_bytes(team.threads, plan.capacity + plan.room, gputopk_dtype_size(job.dtype)));
        cr_assert(plan.shared_bytes * team.teams_per_block + STATIC_SHARED_BYTES <= gpu->shared_bytes);
        cr_assert(plan.cluster_blocks >= 1 && plan.cluster_blocks <= gpu->cluster_blocks);
        cr_assert(plan.room >= job.k && plan.capacity >= plan.room);
        cr_assert(plan.capacity == job.n || plan.capacity > plan.room + STREAM_TILE_SIZE * VECTOR_BYTES);
        cr_assert(plan.slices <= SLICE_THREADS && (!plan.surveyed || plan.slices >= SURVEY_BLOCKS));
    }
}

Test(plan, scratch_keeps_to_the_stated_limits)
{
    struct rng rng = {2};
    for (int i = 0; i < 50000; i++) {
        gputopk_job job = random_job(&rng);
        job.k = i % 4 == 0 ? job.n / 100 : job.k;
        struct wide_plan wide;
        size_t scratch = plan_of(job, i % 3 ? &hopper : &turing, &wide).scratch_bytes;
        size_t size = gputopk_dtype_size(job.dtype);
        size_t input = (size_t)(job.rows * job.n) * size;
        size_t pair = pair_bytes(size);
        cr_assert(scratch <= 2 * pair * (size_t)job.n + input / 10 + 136 * MIB);
        cr_assert(job.k > job.n / 100 || scratch <= input / 10 + (size == 1 ? 256 : 72) * MIB,
                  "%lld x %lld, k %lld, width %zu: %zu", (long long)job.rows, (long long)job.n,
                  (long long)job.k, size, scratch);
    }
}

Test(plan, rows_of_logits_fit_the_device)
{
    struct rng rng = {7};
    for (int i = 0; i < 20000; i++) {
        const struct gpu_traits *gpu = i % 2 ? &hopper : &turing;
        gputopk_job job = {.rows = 1 + rng_size(&rng, INT32_MAX - 1),
                           .n = rng_size(&rng, GPUTOPK_LOGITS_MAX_N)};
        job.offsets.data = rng_one_in(&rng, 4) ? some_column : NULL;
        job.packed_size = rng_size(&rng, job.rows * job.n);
        bool sums = i % 4 < 2;
        struct logit_plan plan = (sums ? plan_sum : plan_draw)(&job, gpu, &(struct logit_plan){0});
        bool has_threads = plan.threads && plan.threads % 32 == 0 && plan.threads <= LOGIT_MAX_THREADS;
        bool has_blocks = plan.blocks <= gpu->cluster_blocks && job.rows * plan.blocks <= INT32_MAX;
        bool has_room = (sums || plan.held_quads) &&
                        logit_plan_shared_bytes(&plan) + LOGIT_STATIC_BYTES <= gpu->shared_bytes;
        if (!has_threads || !has_blocks || !has_room) {
            cr_assert_fail("%lld x %lld", (long long)job.rows, (long long)job.n);
        }
    }
}
