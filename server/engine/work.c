#include "server/engine/work.h"

#include "server/engine/merge.h"
#include "server/engine/task.h"
#include "server/engine/thread.h"

#include <stdlib.h>

/* How long a task waits for working memory that other tasks hold. */
#define PATIENCE_NS (5 * SECOND_NS)

struct work {
    struct hub *hub;
    struct crew *crew;
    struct engine_task *task;
    struct slice whole;

    /* The cursor, which belongs to whoever holds the task: its queue, or the thread that took it from there.
     */
    int64_t row;
    struct merge *merge; /* of that row, until all its segments are out */
    uint64_t pieces;
    uint64_t parked_since_ns; /* 0 unless the next piece has found no memory */
    struct work *next_parked;

    atomic_size_t holders;   /* one for each running piece, and one for the cursor unless it waits for them */
    atomic_bool failed;      /* whoever sets it writes the task's failure */
    _Atomic int64_t nan_row; /* the least one seen, or INT64_MAX */
};

struct piece {
    struct merge_segment part; /* of whole rows, only its slice is used */
    int64_t row;
    struct merge *merge; /* if it is a segment */
    int64_t *offsets;
    size_t charge;
    bool cursor_waits; /* nothing more can be cut until the running pieces have ended */
};

static void fail(struct work *work, gputopk_status status, const char *message)
{
    if (!atomic_exchange(&work->failed, true)) {
        work->task->status = hub_explain(work->task->message, status, "%s", message);
    }
}

/* Pieces are cut in order and all of them are run, so the least row that is noted is the first with a NaN. */
static void note_nan(struct work *work, int64_t row)
{
    int64_t least = work->nan_row;
    while (row < least && !atomic_compare_exchange_weak(&work->nan_row, &least, row)) {
    }
}

static bool is_spoilt(const struct work *work)
{
    return work->failed || work->nan_row != INT64_MAX;
}

static bool has_more(const struct work *work)
{
    return work->row < work->whole.job.rows && !is_spoilt(work);
}

static void release(struct work *work)
{
    if (--work->holders > 0) {
        return;
    }
    struct engine_task *task = work->task;
    if (has_more(work)) {
        work->holders = 1;
        crew_push(work->crew, &task->link);
        return;
    }
    task_report_nan(task, work->nan_row == INT64_MAX ? -1 : work->nan_row);
    work->hub->pieces += work->pieces > 1 ? work->pieces : 0;
    merge_close(work->merge);
    free(work);
    task->work = NULL;
    task_end(task);
}

static bool fits(const struct runner *runner, const struct slice *slice)
{
    return !runner->fits || runner->fits(runner->context, slice);
}

/* The most rows from the cursor that make a piece of the wanted size, and at least one. */
static int64_t count_rows(const struct work *work, const struct runner *runner)
{
    /* A mask or labels that all rows share go along with every piece, and should stay a small part of it. */
    const gputopk_job *job = &work->whole.job;
    size_t shared = job->mask_stride ? 0 : slice_array_size(job, ENGINE_MASK);
    shared += job->ids_stride || job->offsets.data ? 0 : slice_array_size(job, ENGINE_IDS);
    size_t wanted = size_max(runner->piece_size, 4 * shared);

    int64_t low = 1;
    int64_t high = job->rows - work->row;
    while (low < high) {
        int64_t middle = high - (high - low) / 2;
        struct slice slice = slice_rows(&work->whole, work->row, middle);
        if (slice_host_size(&slice) <= wanted) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    return low;
}

static int64_t align_segment(int64_t length)
{
    return count_max(1, (length + SLICE_ALIGNMENT - 1) / SLICE_ALIGNMENT) * SLICE_ALIGNMENT;
}

/* The length of segment that suits a slice of one row; its own length if it is better left whole. */
static int64_t wanted_segment_length(const struct runner *runner, const struct slice *row)
{
    int64_t n = row->job.n;
    int64_t for_size = (int64_t)(slice_host_size(row) / runner->piece_size);
    int64_t for_k = n / count_max(1, slice_width(&row->job)) / runner->elements_per_winner;
    int64_t segments = count_min(for_size, for_k);
    return segments < 2 ? n : (n + segments - 1) / segments;
}

static gputopk_status open_merge(struct work *work, const struct runner *runner, int64_t length,
                                 char *message)
{
    for (length = align_segment(length);; length = align_segment(length / 2)) {
        if (!runner->fits ||
            merge_would_fit(&work->whole, work->row, length, runner->fits, runner->context)) {
            return merge_open(work->hub, &work->whole, work->row, length, work->task->held, &work->merge,
                              message);
        }
        if (length == SLICE_ALIGNMENT) {
            return hub_explain(message, GPUTOPK_TOO_LARGE,
                               "no piece of the request fits in --max-gpu-memory");
        }
    }
}

/* Finds the next piece without moving the cursor, though it may open a merge for the cursor's row. */
static gputopk_status find_piece(struct work *work, const struct runner *runner, struct piece *piece,
                                 char *message)
{
    struct slice *slice = &piece->part.slice;
    if (!work->merge) {
        for (int64_t count = count_rows(work, runner); count > 1; count /= 2) {
            *slice = slice_rows(&work->whole, work->row, count);
            if (fits(runner, slice)) {
                return GPUTOPK_OK;
            }
        }
        *slice = slice_rows(&work->whole, work->row, 1);
        int64_t length = wanted_segment_length(runner, slice);
        if (length == slice->job.n && fits(runner, slice)) {
            return GPUTOPK_OK;
        }
        gputopk_status status = open_merge(work, runner, length, message);
        if (status != GPUTOPK_OK) {
            return status;
        }
    }
    piece->merge = work->merge;
    merge_peek(work->merge, &piece->part);
    return GPUTOPK_OK;
}

static gputopk_status provide_for(const struct work *work, const struct runner *runner, struct piece *piece,
                                  char *message)
{
    struct slice *slice = &piece->part.slice;
    size_t size = runner->working_size ? runner->working_size(runner->context, slice) : 0;
    piece->charge = size > runner->hub->tuning.uncharged_size ? size : 0;
    gputopk_status status = hub_charge(runner->hub, piece->charge, work->task->held, message);
    if (status == GPUTOPK_OK && !slice_rebase(slice, &piece->offsets)) {
        hub_refund(runner->hub, piece->charge);
        return hub_explain(message, GPUTOPK_OVERLOADED, "out of memory");
    }
    return status;
}

static void move_cursor(struct work *work, struct piece *piece)
{
    work->pieces++;
    work->parked_since_ns = 0;
    if (!piece->merge) {
        work->row += piece->part.slice.job.rows;
        return;
    }
    enum merge_next next = merge_hand_out(piece->merge, &piece->part);
    piece->cursor_waits = next == MERGE_ROUND_IS_OUT;
    if (next == MERGE_ALL_IS_OUT) {
        work->merge = NULL; /* whoever takes back its last segment closes it */
        work->row++;
    }
}

/* A task that holds a merge never waits for another, so those that do wait are sure to see memory freed. */
static bool may_park(struct work *work, bool memory_was_held)
{
    uint64_t now_ns = thread_now_ns();
    work->parked_since_ns = work->parked_since_ns ? work->parked_since_ns : now_ns;
    return !work->merge && (memory_was_held || work->hub->working_memory > 0) &&
           now_ns - work->parked_since_ns < PATIENCE_NS;
}

static void park(struct work *work)
{
    struct hub *hub = work->hub;
    struct work *newest = hub->parked;
    do {
        work->next_parked = newest;
    } while (!atomic_compare_exchange_weak(&hub->parked, &newest, work));
}

void work_unpark_all(struct hub *hub)
{
    struct work *oldest = NULL;
    for (struct work *work = atomic_exchange(&hub->parked, NULL), *next = NULL; work; work = next) {
        next = work->next_parked;
        work->next_parked = oldest;
        oldest = work;
    }
    for (struct work *work = oldest, *next = NULL; work; work = next) {
        next = work->next_parked;
        crew_push(work->crew, &work->task->link);
    }
}

enum cut {
    CUT_PIECE,
    CUT_NOTHING, /* for good, or until the task's running pieces have freed their memory */
    CUT_LATER    /* once other tasks have freed theirs */
};

static enum cut cut(struct work *work, const struct runner *runner, struct piece *piece)
{
    if (!has_more(work)) {
        return CUT_NOTHING;
    }
    char message[ENGINE_MESSAGE_SIZE];
    bool others_run = work->holders > 1;
    bool memory_was_held = work->hub->working_memory > 0;
    *piece = (struct piece){.row = work->row};
    gputopk_status status = task_check(work->hub, work->task, 0, message);
    if (status == GPUTOPK_OK) {
        status = find_piece(work, runner, piece, message);
    }
    if (status == GPUTOPK_OK) {
        status = provide_for(work, runner, piece, message);
    }
    if (status == GPUTOPK_OK) {
        move_cursor(work, piece);
        return CUT_PIECE;
    }
    if (others_run && (status == GPUTOPK_OVERLOADED || status == GPUTOPK_TOO_LARGE)) {
        return CUT_NOTHING;
    }
    if (status == GPUTOPK_OVERLOADED && may_park(work, memory_was_held)) {
        return CUT_LATER;
    }
    fail(work, status, message);
    return CUT_NOTHING;
}

static gputopk_status store_row(const struct work *work, const struct runner *runner,
                                const struct piece *piece, char *message)
{
    struct slice row = slice_rows(&work->whole, piece->row, 1);
    gputopk_status status = GPUTOPK_OK;
    for (int array = ENGINE_INDICES; array < ENGINE_ARRAYS && status == GPUTOPK_OK; array++) {
        size_t size = slice_array_size(&row.job, array);
        if (size) {
            status = runner->store(runner->context, row.places[array], slice_array(&row.job, array),
                                   merge_result(piece->merge, array), size, message);
        }
    }
    return status;
}

static void end_round(struct work *work, const struct runner *runner, const struct piece *piece)
{
    bool last_round = merge_is_in_last_round(piece->merge);
    if (!is_spoilt(work)) {
        char message[ENGINE_MESSAGE_SIZE];
        gputopk_status status = merge_fold(piece->merge, message);
        if (status == GPUTOPK_OK && last_round) {
            status = store_row(work, runner, piece, message);
        }
        if (status != GPUTOPK_OK) {
            fail(work, status, message);
        }
    }
    if (last_round) {
        merge_close(piece->merge);
    }
}

static void run(struct work *work, const struct runner *runner, struct piece *piece)
{
    char message[ENGINE_MESSAGE_SIZE];
    struct slice *slice = &piece->part.slice;
    gputopk_status status = runner->run(runner->context, slice, message);
    free(piece->offsets);
    hub_refund(work->hub, piece->charge);
    if (status != GPUTOPK_OK) {
        fail(work, status, message);
    } else if (slice->nan_row >= 0) {
        note_nan(work, piece->row + slice->nan_row);
    }
    if (piece->merge && merge_take_back(piece->merge, &piece->part, !is_spoilt(work))) {
        end_round(work, runner, piece);
    }
}

static bool begin(const struct runner *runner, struct engine_task *task)
{
    /* A task that did not fit in a batch has started already. */
    if (!task->started_ns && !task_start(runner->hub, task, thread_now_ns())) {
        return false;
    }
    struct work *work = calloc(1, sizeof *work);
    if (!work) {
        task->status = hub_explain(task->message, GPUTOPK_OVERLOADED, "out of memory");
        return false;
    }
    work->hub = runner->hub;
    work->crew = runner->crew;
    work->task = task;
    work->whole = slice_of_task(task);
    work->holders = 1;
    work->nan_row = INT64_MAX;
    task->work = work;
    hub_count_batch(runner->hub, 1);
    return true;
}

/* Puts the task back for the next thread. The first time, it wakes all that will be needed: waking them one
 * by one, as each passes the task on, would take longer than most tasks do. */
static void pass_on(struct work *work, const struct runner *runner)
{
    size_t pieces = work->pieces == 1 ? slice_host_size(&work->whole) / runner->piece_size : 0;
    work->holders++;
    crew_push(work->crew, &work->task->link);
    if (pieces > 2) {
        crew_rouse(work->crew, (unsigned)size_min(pieces - 2, work->crew->config.size));
    }
}

void work_serve(const struct runner *runner, struct engine_task *task)
{
    if (!task->work && !begin(runner, task)) {
        task_end(task);
        return;
    }
    struct work *work = task->work;
    struct piece piece;
    enum cut outcome = cut(work, runner, &piece);
    if (outcome == CUT_LATER) {
        park(work);
        return;
    }
    if (outcome == CUT_PIECE) {
        if (has_more(work) && !piece.cursor_waits) {
            pass_on(work, runner);
        }
        run(work, runner, &piece);
    }
    release(work);
}

void work_abandon(struct work *work)
{
    char message[ENGINE_MESSAGE_SIZE];
    fail(work, hub_explain_fault(message), message);
    release(work);
}
