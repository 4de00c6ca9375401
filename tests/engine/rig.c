#include "tests/engine/rig.h"

#include "server/base/thread.h"
#include "server/ops/topk/piece.h"
#include "tests/support/element.h"
#include "tests/support/oracle.h"

#include <criterion/criterion.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE_SIZE = 4096, MINUTE_OF_NAPS = 60000, LONG_ROW = 1000 };

static void note_fault(void *context, const char *message)
{
    struct rig *rig = context;
    snprintf(rig->fault, sizeof rig->fault, "%s", message);
    rig->faults++;
}

void rig_init(struct rig *rig, gputopk_backend backend)
{
    *rig = (struct rig){
        .config = {.backend = backend,
                   .cpu_threads = 3,
                   .max_gpu_memory = 256 * MIB,
                   .budget = &rig->budget,
                   .try_gpu = topk_try_gpu,
                   .on_fault = note_fault,
                   .context = rig},
        .tuning = tuning_default,
        .topk = topk_operation,
        .budget.size = 512 * MIB,
    };
}

void rig_shrink(struct rig *rig)
{
    struct tuning *tuning = &rig->tuning;
    rig->config.max_gpu_memory = 1 * MIB;
    tuning->tiny_ns = 500;
    tuning->quick_ns = 1000;
    tuning->long_ns = 10000;
    tuning->huge_ns = 30000;
    tuning->least_piece_ns = tuning->greatest_piece_ns = 100;
    tuning->quick_size = 4 * KIB;
    tuning->batch_size = 32 * KIB;
    tuning->piece_size = 6 * KIB;
    tuning->in_place_input_size = 1 * KIB;
    tuning->in_place_output_size = 256;
    tuning->step_size = PAGE_SIZE;
    tuning->stream_pinned_size = 4 * KIB;
    rig->topk.cpu_elements_per_winner = rig->topk.gpu_elements_per_winner = 2;
    rig->topk.longest_gpu_row = 8192;
    rig->topk.round_candidates = 16;
    tuning->uncharged_size = 1 * KIB;
}

void rig_start(struct rig *rig)
{
    int count = 0;
    if (rig->config.backend != GPUTOPK_BACKEND_CPU && device_driver()->count(&count) != DEVICE_OK) {
        const char *required = getenv("GPUTOPK_REQUIRE_GPU");
        cr_assert(!required || strcmp(required, "1") != 0, "no GPU: %s", device_driver()->error());
        cr_skip_test("no GPU: %s", device_driver()->error());
    }
    struct failure failure;
    cr_assert_eq(engine_create_tuned(&rig->config, &rig->tuning, &rig->engine, &failure), GPUTOPK_OK, "%s",
                 failure.text);
}

void rig_stop(struct rig *rig)
{
    cr_assert_eq(rig_stats(rig).in_flight, 0);
    engine_destroy(rig->engine);
    cr_assert_eq(budget_used(&rig->budget), 0, "%zu bytes are still charged", budget_used(&rig->budget));
}

struct engine_stats rig_stats(const struct rig *rig)
{
    struct engine_stats stats;
    engine_read_stats(rig->engine, &stats);
    return stats;
}

void rig_nap(unsigned naps, const char *condition)
{
    if (naps == MINUTE_OF_NAPS) {
        cr_assert_fail("waited in vain for %s", condition);
    }
    thread_nap(MILLISECOND_NS);
}

/* Criterion reports even an assertion that holds to another process, which is too slow for every call. */
static void require(bool condition, const char *what)
{
    if (!condition) {
        cr_assert_fail("could not %s: %s", what, device_driver()->error());
    }
}

static void copy_mirror(const struct case_array *array, const struct mirror *mirror,
                        enum device_direction direction)
{
    const struct device_driver *driver = device_driver();
    struct device_stream *stream = NULL;
    require(driver->use(mirror->on_gpu.ordinal) == DEVICE_OK &&
                driver->pin(mirror->bytes, array->size) == DEVICE_OK &&
                driver->create_stream(false, &stream) == DEVICE_OK,
            "prepare a copy");
    enum device_status status =
        direction == DEVICE_TO_GPU
            ? driver->copy(stream, direction, mirror->on_gpu.base, mirror->bytes, array->size)
            : driver->copy(stream, direction, mirror->bytes, mirror->on_gpu.base, array->size);
    while (status == DEVICE_OK && driver->poll(stream) == DEVICE_BUSY) {
    }
    require(status == DEVICE_OK && driver->poll(stream) == DEVICE_OK, "copy");
    driver->destroy_stream(stream);
    driver->unpin(mirror->bytes);
}

/* The operand whose pointer lies at this slot of a job, or TOPK_OPERANDS. */
static size_t operand_at(size_t slot)
{
    size_t operand = 0;
    while (operand < TOPK_OPERANDS && topk_operands[operand].pointer_at != slot) {
        operand++;
    }
    return operand;
}

static void make_mirror(struct trial *trial, size_t index, enum where where)
{
    const struct case_array *array = &trial->test.arrays[index];
    struct mirror *mirror = &trial->mirrors[index];
    size_t which = operand_at(array->slot);
    if (where == PLAIN || which == TOPK_OPERANDS) {
        return;
    }
    bool is_column = which >= TOPK_OPERAND_OFFSETS && which <= TOPK_OPERAND_OUT_OFFSETS;
    mirror->where = is_column ? PINNED : where; /* the host reads a column */
    require(posix_memalign(&mirror->bytes, PAGE_SIZE, size_round_up(array->size, PAGE_SIZE)) == 0,
            "allocate");
    memcpy(mirror->bytes, array->bytes, array->size);
    if (mirror->where == PINNED) {
        mirror->pinned = engine_memory_pin(trial->rig->engine, mirror->bytes, array->size);
        require(mirror->pinned, "pin");
        trial->task.whole.places[which] = mirror->pinned;
    } else {
        int ordinal = engine_gpu_at(trial->rig->engine, engine_gpu_count(trial->rig->engine) - 1)->ordinal;
        void *base = NULL;
        require(device_driver()->use(ordinal) == DEVICE_OK &&
                    device_driver()->alloc(array->size, &base) == DEVICE_OK,
                "allocate on the GPU");
        mirror->on_gpu =
            (struct engine_memory){.base = base, .size = array->size, .on_gpu = true, .ordinal = ordinal};
        copy_mirror(array, mirror, DEVICE_TO_GPU);
        trial->task.whole.places[which] = &mirror->on_gpu;
    }
    case_bind(&trial->job, array, trial->task.whole.places[which]->base);
}

/* A case may have offsets for the kernels to clamp, but the engine is only given those that have been
 * checked. */
static void mend_offsets(const gputopk_job *job)
{
    int64_t offset = 0;
    for (int64_t row = 0; job->offsets.data && row <= job->rows; row++) {
        offset = job_column_at(&job->offsets, row, offset, job->packed_size);
        element_store((void *)job->offsets.data, row, job->offsets.dtype == GPUTOPK_INT32 ? 4 : 8,
                      (uint64_t)offset);
    }
}

/* Likewise a packed result begins at 0, and has no row wider than a padded one. */
static void mend_out_offsets(gputopk_job *job)
{
    if (!job->out_offsets.data) {
        return;
    }
    int64_t offset = 0;
    for (int64_t row = 0; row <= job->rows; row++) {
        int64_t most = row ? count_min(offset + topk_width(job), job->out_size) : 0;
        offset = job_column_at(&job->out_offsets, row, offset, most);
        element_store((void *)job->out_offsets.data, row, job->out_offsets.dtype == GPUTOPK_INT32 ? 4 : 8,
                      (uint64_t)offset);
    }
    job->out_size = offset;
}

static void note_end(struct engine_task *task)
{
    sem_post(&((struct trial *)task)->ended);
}

void trial_make(struct trial *trial, struct rig *rig, uint64_t seed, const struct case_spec *spec,
                enum where where)
{
    *trial = (struct trial){.rig = rig};
    sem_init(&trial->ended, 0, 0);
    case_make_with_extras(&trial->test, seed, spec);
    mend_offsets(&trial->test.job);
    mend_out_offsets(&trial->test.job);
    trial->test.job.out_stride = 0;
    trial->job = trial->test.job;
    trial->job.nan_row = NULL;
    trial->task.done = note_end;

    /* A row that is summed cannot be cut, and so a long one may need the CPU. */
    enum where last = trial->job.logsumexp && trial->job.n > LONG_ROW ? PINNED : ON_GPU;
    struct rng rng = {~seed};
    for (size_t i = 0; i < trial->test.array_count; i++) {
        make_mirror(trial, i, where == ANYWHERE ? (enum where)rng_between(&rng, PLAIN, last) : where);
    }
}

void trial_make_dense(struct trial *trial, struct rig *rig, int64_t rows, int64_t n, int64_t k,
                      enum where where)
{
    struct case_spec spec = {
        .dtype = GPUTOPK_FLOAT32, .rows = rows, .n = n, .k = k, .pattern = PATTERN_NORMAL};
    trial_make(trial, rig, (uint64_t)(rows + n + k), &spec, where);
}

bool trial_submit(struct trial *trial)
{
    struct piece placed = trial->task.whole;
    trial->task.whole = topk_whole(&trial->rig->topk, &trial->job);
    memcpy(trial->task.whole.places, placed.places, sizeof placed.places);
    bool ended = engine_submit(trial->rig->engine, &trial->task);
    if (ended) {
        note_end(&trial->task);
    }
    return ended;
}

bool trial_has_ended(struct trial *trial)
{
    int posts = 0;
    sem_getvalue(&trial->ended, &posts);
    return posts > 0;
}

void trial_wait(struct trial *trial)
{
    struct timespec until = thread_timespec(thread_now_ns() + 120 * SECOND_NS);
    if (sem_clockwait(&trial->ended, CLOCK_MONOTONIC, &until) != 0) {
        cr_assert_fail("the task of seed %" PRIu64 " never ended", trial->test.seed);
    }
    require(!trial_has_ended(trial), "end a task only once");
    sem_post(&trial->ended);
}

void trial_free(struct trial *trial)
{
    for (size_t i = 0; i < trial->test.array_count; i++) {
        struct mirror *mirror = &trial->mirrors[i];
        engine_memory_close(trial->rig->engine, mirror->pinned);
        if (mirror->where == ON_GPU) {
            device_driver()->use(mirror->on_gpu.ordinal);
            device_driver()->release(mirror->on_gpu.base);
        }
        free(mirror->bytes);
    }
    case_free(&trial->test);
    sem_destroy(&trial->ended);
}

void trial_expect_failure(struct trial *trial, gputopk_status status, const char *words)
{
    const struct engine_task *task = &trial->task;
    trial_wait(trial);
    cr_assert(task->failure.status == status && strstr(task->failure.text, words),
              "seed %" PRIu64 ": wanted %s with \"%s\", got %s: %s", trial->test.seed,
              gputopk_status_name(status), words, gputopk_status_name(task->failure.status),
              task->failure.text);
    trial_free(trial);
}

/* The first row with a NaN that the case must report, or -1. */
static int64_t expected_nan_row(const struct test_case *test)
{
    int64_t row = -1;
    gputopk_job job = test->job;
    job.indices = job.values = job.counts = job.winner_ids = NULL;
    job.logsumexp = NULL;
    job.nan_row = &row;
    if (job.nan == GPUTOPK_NAN_RAISE) {
        oracle_select(&job);
    }
    return row;
}

void trial_expect_answer(struct trial *trial)
{
    struct test_case *test = &trial->test;
    int64_t nan_row = expected_nan_row(test);
    if (nan_row >= 0) {
        char words[64];
        snprintf(words, sizeof words, "row %" PRId64 " holds a NaN", nan_row);
        trial_expect_failure(trial, GPUTOPK_INVALID_ARGUMENT, words);
        return;
    }
    trial_wait(trial);
    cr_assert_eq(trial->task.failure.status, GPUTOPK_OK, "seed %" PRIu64 ": %s", test->seed,
                 trial->task.failure.text);
    for (size_t i = 0; i < test->array_count; i++) {
        const struct mirror *mirror = &trial->mirrors[i];
        if (test->arrays[i].is_output && mirror->where == ON_GPU) {
            copy_mirror(&test->arrays[i], mirror, DEVICE_FROM_GPU);
        }
        if (test->arrays[i].is_output && mirror->bytes) {
            memcpy(test->arrays[i].bytes, mirror->bytes, test->arrays[i].size);
        }
    }
    if (test->job.nan == GPUTOPK_NAN_RAISE) {
        *test->job.nan_row = -1;
    }
    const char *fault = case_check(test);
    cr_assert_null(fault, "%s", fault);
    trial_free(trial);
}
