#include "server/ops/search/scan.h"

#include "server/base/container.h"
#include "server/base/sizes.h"

#include <stdlib.h>

/* The loop copies so much in less time than an errand takes to go and come back. */
#define MAX_SIZE_ON_LOOP (2 * MIB)

static bool begins_part(const struct snapshot *snapshot, size_t index, bool on_cpu)
{
    const struct slice *slice = &snapshot->slices[index];
    return index == 0 || slice->segment->centre_number != slice[-1].segment->centre_number ||
           (!on_cpu && slice->gpu != slice[-1].gpu);
}

size_t scan_count_parts(const struct snapshot *snapshot, bool on_cpu)
{
    size_t count = 0;
    for (size_t i = 0; i < snapshot->slice_count; i++) {
        count += begins_part(snapshot, i, on_cpu);
    }
    return count;
}

struct scan *scan_create(const struct search *search, bool is_exhaustive)
{
    const struct snapshot *snapshot = search->snapshot;
    size_t part_count = scan_count_parts(snapshot, search->on_cpu);
    struct scan *scan = calloc(1, sizeof *scan + part_count * sizeof *scan->parts);
    if (!scan) {
        return NULL;
    }
    scan->snapshot = snapshot;
    scan->on_cpu = search->on_cpu;
    scan->job = (struct search_job){.space = snapshot->slices->segment->space,
                                    .version = snapshot->version,
                                    .is_exhaustive = is_exhaustive};
    for (size_t i = 0; i < snapshot->slice_count; i++) {
        if (begins_part(snapshot, i, search->on_cpu)) {
            scan->parts[scan->part_count++].slices = &snapshot->slices[i];
        }
        struct scan_part *part = &scan->parts[scan->part_count - 1];
        int64_t granules = (snapshot->slices[i].rows + SEARCH_GRANULE - 1) / SEARCH_GRANULE;
        part->scan = scan;
        part->work.job.segment_count++;
        part->work.job.granules += granules;
        scan->job.granules += granules;
    }
    return scan;
}

static struct scan *of_errand(struct errand *errand)
{
    return CONTAINER_OF(errand, struct scan, errand);
}

/* Takes a step on the loop or off it, by the scan's size. */
static void take_step(struct scan *scan, errand_step *step, errand_step *next)
{
    if (scan->block->size > MAX_SIZE_ON_LOOP) {
        mailbox_run(scan->blocks->mailbox, &scan->errand, ERRAND_BRIEF, step, next);
    } else {
        step(&scan->errand);
        next(&scan->errand);
    }
}

static void scatter(struct errand *errand)
{
    scan_scatter(of_errand(errand));
}

static void finish(struct errand *errand)
{
    struct scan *scan = of_errand(errand);
    block_drop(&scan->block);
    scan->done(scan);
}

static void submit(struct scan_part *part);

/* A part for which its GPU has no scratch is left to the CPU. */
static void on_part_run(struct errand *errand)
{
    struct scan_part *part = CONTAINER_OF(errand, struct scan_part, errand);
    struct scan *scan = part->scan;
    gputopk_status status = failure_code(part->task.failure.status);
    if (part->work.on_gpu && (status == GPUTOPK_TOO_LARGE || status == GPUTOPK_OVERLOADED)) {
        scan_part_aim(part, false);
        submit(part);
        return;
    }
    if (status != GPUTOPK_OK) {
        scan->failure = part->task.failure;
    }
    scan->used_gpu |= part->work.on_gpu;
    if (--scan->running > 0) {
        return;
    }
    if (scan->failure.status == GPUTOPK_OK) {
        take_step(scan, scatter, finish);
    } else {
        finish(&scan->errand);
    }
}

static void on_engine_done(struct engine_task *task)
{
    mailbox_post(&CONTAINER_OF(task, struct scan_part, task)->errand);
}

/* Even a task that ends at once comes back through the mailbox, so that a run of them cannot hold the loop.
 */
static void submit(struct scan_part *part)
{
    struct scan *scan = part->scan;
    struct engine_task *task = memset(&part->task, 0, offsetof(struct engine_task, failure.text));
    task->whole = search_whole(&part->work);
    task->has_home = true;
    task->home = part->work.on_gpu ? part->slices->gpu : ENGINE_HOST;
    task->held = scan->block->size;
    task->alone = scan->blocks->mailbox->outstanding == 0;
    task->done = on_engine_done;
    mailbox_expect(scan->blocks->mailbox, &part->errand, on_part_run);
    if (engine_submit(scan->engine, task)) {
        mailbox_post(&part->errand);
    } else if (part->work.on_gpu) {
        mailbox_watch(scan->blocks->mailbox, MAILBOX_GPU_WATCH_NS);
    }
}

static void gather(struct errand *errand)
{
    scan_gather(of_errand(errand), of_errand(errand)->block->data);
}

static void on_gathered(struct errand *errand)
{
    struct scan *scan = of_errand(errand);
    scan->running = scan->part_count;
    for (size_t i = 0; i < scan->part_count; i++) {
        submit(&scan->parts[i]);
    }
}

void scan_start(struct scan *scan)
{
    scan->block =
        block_create(scan->blocks, scan_size(scan), scan->on_cpu ? BLOCK_FOR_HOST : BLOCK_FOR_DEVICE);
    if (scan->block) {
        take_step(scan, gather, on_gathered);
    } else {
        failure_set(&scan->failure, GPUTOPK_OVERLOADED,
                    "the daemon has no memory for this search now; try again");
        mailbox_expect(scan->blocks->mailbox, &scan->errand, finish);
        mailbox_post(&scan->errand);
    }
}
