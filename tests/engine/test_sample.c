/* However a draw's rows are cut, batched or moved, it gives the oracle's bytes. These run on the fake device
 * and on a real GPU. */
#include "kernels/topk/job.h"
#include "server/ops/sample/operation.h"
#include "tests/engine/rig.h"
#include "tests/support/draw_case.h"

#include <criterion/criterion.h>

enum { AT_ONCE = 12, CASES = 120 };

struct draw {
    struct engine_task task;
    gputopk_sample_job job;
    struct draw_case test;
    atomic_bool has_ended;
};

static void note_end(struct engine_task *task)
{
    ((struct draw *)task)->has_ended = true;
}

/* A case may have offsets for the kernels to clamp, but the engine is only given those that have been
 * checked.
 */
static bool has_checked_offsets(const gputopk_job *job)
{
    for (int64_t row = 0, least = 0; job->offsets.data && row <= job->rows; row++) {
        int64_t offset = job_column_at(&job->offsets, row, INT64_MIN, INT64_MAX);
        if (offset < least || offset > job->packed_size) {
            return false;
        }
        least = offset;
    }
    return true;
}

static void submit(struct rig *rig, struct draw *draw, uint64_t *seed)
{
    *draw = (struct draw){.task.done = note_end};
    draw_case_make(&draw->test, ++*seed, case_spec_any());
    while (!has_checked_offsets(&draw->test.rows.job)) {
        draw_case_free(&draw->test);
        draw_case_make(&draw->test, ++*seed, case_spec_any());
    }
    draw->job = draw_case_job(&draw->test, &draw->test.rows.job, draw->test.bytes);
    draw->task.whole = sample_whole(&draw->job);
    if (engine_submit(rig->engine, &draw->task)) {
        note_end(&draw->task);
    }
}

static void expect_answer(struct draw *draw)
{
    RIG_AWAIT(draw->has_ended);
    cr_assert_eq(draw->task.failure.status, GPUTOPK_OK, "%s", draw->task.failure.text);
    const char *fault = draw_case_check(&draw->test);
    cr_assert_null(fault, "%s", fault);
    draw_case_free(&draw->test);
}

static void run_in_pieces(gputopk_backend backend, size_t gpu_memory, uint64_t seed)
{
    static struct draw draws[AT_ONCE];
    struct rig rig;
    rig_init(&rig, backend);
    rig_shrink(&rig);
    rig.config.max_gpu_memory = gpu_memory;
    rig_start(&rig);
    for (int done = 0; done < CASES; done += AT_ONCE) {
        for (size_t i = 0; i < AT_ONCE; i++) {
            submit(&rig, &draws[i], &seed);
        }
        for (size_t i = 0; i < AT_ONCE; i++) {
            expect_answer(&draws[i]);
        }
    }
    struct engine_stats stats = rig_stats(&rig);
    cr_assert_gt(stats.pieces, CASES);
    cr_assert_eq(stats.bytes_to_gpu > 0, backend == GPUTOPK_BACKEND_GPU);
    cr_assert_leq(stats.gpu_memory, gpu_memory);
    rig_stop(&rig);
}

Test(draws, cpu_pieces)
{
    run_in_pieces(GPUTOPK_BACKEND_CPU, 0, 1000);
}

Test(draws, gpu_pieces)
{
    run_in_pieces(GPUTOPK_BACKEND_GPU, 16 * MIB, 2000);
}

Test(draws, a_gpu_with_no_room_for_the_longer_rows)
{
    run_in_pieces(GPUTOPK_BACKEND_GPU, 128 * KIB, 3000);
}
