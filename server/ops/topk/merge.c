#include "server/ops/topk/merge.h"

#include <stdlib.h>
#include <string.h>

/* Winners as parallel arrays. A padding entry has index -1. */
struct entries {
    int64_t *indices; /* within the row */
    int64_t *labels;  /* NULL unless the job returns them */
    unsigned char *values;
};

struct merge {
    struct hub *hub;
    const struct piece *whole;
    const gputopk_job *job; /* the whole's */
    int64_t row;
    int64_t k;
    size_t charge;

    int64_t start; /* the window */
    int64_t end;
    int64_t segment_length;
    int64_t round_segments;

    int64_t next;        /* where the next segment begins */
    int64_t used;        /* candidates that are there, or promised to a segment */
    int64_t to_hand_out; /* segments of this round */
    _Atomic int64_t to_take_back;
    atomic_bool is_unwanted;
    bool last_round;

    struct entries candidates;
    struct entries winners;
    int64_t *positions; /* of the winners among the candidates */
    int64_t count;
    int64_t storage[];
};

/* A row with an empty window still has one, empty, segment. */
static int64_t segments_left(const struct merge *merge)
{
    return count_max(1, (merge->end - merge->next + merge->segment_length - 1) / merge->segment_length);
}

static void begin_round(struct merge *merge)
{
    merge->last_round = segments_left(merge) <= merge->round_segments;
    merge->to_hand_out = count_min(segments_left(merge), merge->round_segments);
    merge->to_take_back = merge->to_hand_out;
}

/* Entries are carved from the storage in whole words. */
static int64_t entries_words(const gputopk_job *job, int64_t count, size_t value_size)
{
    return (job->winner_ids ? 2 : 1) * count + (count * (int64_t)value_size + 7) / 8;
}

static struct entries entries_at(const gputopk_job *job, int64_t *words, int64_t count)
{
    return (struct entries){
        .indices = words,
        .labels = job->winner_ids ? words + count : NULL,
        .values = (unsigned char *)(words + (job->winner_ids ? 2 : 1) * count),
    };
}

static struct merge describe(const struct piece *whole, int64_t row, int64_t segment_length)
{
    struct job_row window = topk_row_at(whole->job, row);
    return (struct merge){
        .whole = whole,
        .job = whole->job,
        .row = row,
        .k = count_min(window.k, window.length),
        .start = window.start,
        .end = window.start + window.length,
        .segment_length = segment_length,
        .next = window.start / SEGMENT_ALIGNMENT * SEGMENT_ALIGNMENT,
    };
}

gputopk_status merge_open(struct hub *hub, const struct engine_task *task, int64_t row,
                          int64_t segment_length, struct merge **merge, struct failure *failure)
{
    const struct piece *whole = &task->whole;
    const gputopk_job *job = whole->job;
    struct merge outline = describe(whole, row, segment_length);
    outline.hub = hub;

    /* A round brings at least twice the k that it carries, so that all folds together take linear time. */
    int64_t from_each = count_min(outline.k, segment_length);
    int64_t round_candidates = count_max(2 * outline.k, topk_operation_of(whole)->round_candidates);
    outline.round_segments = count_max(1, round_candidates / count_max(1, from_each));
    int64_t capacity =
        count_min(segments_left(&outline) * from_each, outline.k + outline.round_segments * from_each);

    int64_t width = topk_row_width(job, row);
    int64_t candidate_words = entries_words(job, capacity, gputopk_dtype_size(job->dtype));
    int64_t winner_words = entries_words(job, width, sizeof(int64_t));
    size_t size = sizeof outline + (size_t)(candidate_words + winner_words + outline.k) * sizeof(int64_t);
    outline.charge =
        size + whole->operation->cpu_working_size(&(gputopk_job){.n = capacity, .k = outline.k}, 1);

    gputopk_status status = hub_charge(hub, outline.charge, task->allowance, failure);
    if (status != GPUTOPK_OK) {
        return status;
    }
    struct merge *opened = malloc(size);
    if (!opened) {
        hub_refund(hub, outline.charge);
        return failure_set(failure, GPUTOPK_OVERLOADED, "out of memory");
    }
    memcpy(opened, &outline, sizeof outline);
    opened->candidates = entries_at(job, opened->storage, capacity);
    opened->winners = entries_at(job, opened->storage + candidate_words, width);
    opened->positions = opened->storage + candidate_words + winner_words;
    begin_round(opened);
    *merge = opened;
    return GPUTOPK_OK;
}

void merge_close(struct merge *merge)
{
    if (merge) {
        hub_refund(merge->hub, merge->charge);
        free(merge);
    }
}

size_t merge_charge(const struct merge *merge)
{
    return merge->charge;
}

/* Segments and folds inherit every option of the request. This undoes those that shape the final result, for
 * a job whose winners are only candidates: they stay as they are in the data, with equal values by rising
 * index. A result that is ordered by index needs all of them so. */
static void keep_winners_raw(gputopk_job *job)
{
    job->ordering = job->ordering == GPUTOPK_BY_INDEX ? GPUTOPK_BY_INDEX : GPUTOPK_STABLE_SORTED;
    job->value_dtype = GPUTOPK_DTYPE_NONE;
    job->value_scale = 0;
    job->pad = GPUTOPK_PAD_ZERO;
}

static void cut_segment(const struct merge *merge, struct entries outputs, struct topk_piece *segment)
{
    int64_t length = count_min(merge->segment_length, merge->end - merge->next);
    topk_cut_segment(merge->whole, merge->row, merge->next, length, segment);
    segment->start = merge->start - merge->next;

    gputopk_job *job = &segment->job;
    if (segment->start > 0) {
        job->starts = (gputopk_column){&segment->start, GPUTOPK_INT64};
    }
    keep_winners_raw(job);
    job->k = merge->k;
    job->index_dtype = GPUTOPK_INT64;
    job->indices = outputs.indices;
    job->winner_ids = outputs.labels;
    job->values = outputs.values;
}

bool merge_would_fit(const struct piece *whole, int64_t row, int64_t segment_length,
                     const struct runner *runner)
{
    /* Only the first and the last differ from the second; and a shorter one does not always need less. */
    struct merge outline = describe(whole, row, segment_length);
    int64_t first = outline.next;
    int64_t last = segments_left(&outline) - 1;
    int64_t samples[] = {0, count_min(1, last), last};
    for (size_t i = 0; i < sizeof samples / sizeof samples[0]; i++) {
        int64_t unused = 0;
        struct topk_piece segment;
        outline.next = first + samples[i] * segment_length;
        cut_segment(&outline, entries_at(outline.job, &unused, 0), &segment);
        if (!runner_fits(runner, &segment.base)) {
            return false;
        }
    }
    return true;
}

void merge_peek(struct merge *merge, struct topk_piece *segment)
{
    struct entries outputs = merge->candidates;
    outputs.indices += merge->used;
    outputs.labels = outputs.labels ? outputs.labels + merge->used : NULL;
    outputs.values += (size_t)merge->used * gputopk_dtype_size(merge->job->dtype);
    cut_segment(merge, outputs, segment);
    segment->merge = merge;
}

enum merge_next merge_hand_out(struct merge *merge, const struct topk_piece *segment)
{
    merge->next += segment->job.n;
    merge->used += topk_width(&segment->job);
    if (--merge->to_hand_out > 0) {
        return MERGE_MORE;
    }
    return merge->last_round ? MERGE_ALL_IS_OUT : MERGE_ROUND_IS_OUT;
}

/* The candidates' indices serve as their labels, which keeps padding from winning and names the winners. */
static gputopk_status select_winners(struct merge *merge, struct failure *failure)
{
    gputopk_job job = topk_one_row(merge->job, merge->used, merge->k);
    if (!merge->last_round) {
        keep_winners_raw(&job);
    }
    if (job.nan == GPUTOPK_NAN_RAISE) {
        job.nan = GPUTOPK_NAN_GREATEST; /* the segments have looked for one */
    }
    job.data = merge->candidates.values;
    job.ids = merge->candidates.indices;
    job.index_dtype = GPUTOPK_INT64;
    job.indices = merge->positions;
    job.values = merge->winners.values;
    job.winner_ids = merge->winners.indices;
    job.counts = &merge->count;
    gputopk_status status =
        piece_run_on_cpu(&(struct piece){.operation = merge->whole->operation, .job = &job}, 1, failure);
    for (int64_t i = 0; status == GPUTOPK_OK && merge->winners.labels && i < merge->count; i++) {
        merge->winners.labels[i] = merge->candidates.labels[merge->positions[i]];
    }
    return status;
}

static void carry_winners(struct merge *merge)
{
    size_t count = (size_t)merge->count;
    memcpy(merge->candidates.indices, merge->winners.indices, count * sizeof(int64_t));
    memcpy(merge->candidates.values, merge->winners.values, count * gputopk_dtype_size(merge->job->dtype));
    if (merge->winners.labels) {
        memcpy(merge->candidates.labels, merge->winners.labels, count * sizeof(int64_t));
    }
    merge->used = merge->count;
}

static void narrow_in_place(int64_t *numbers, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        int32_t narrow = (int32_t)numbers[i];
        memcpy((unsigned char *)numbers + (size_t)i * sizeof narrow, &narrow, sizeof narrow);
    }
}

static void finish_winners(struct merge *merge)
{
    const gputopk_job *job = merge->job;
    int64_t width = topk_row_width(job, merge->row);
    size_t value_size = gputopk_dtype_size(job->value_dtype ? job->value_dtype : job->dtype);
    uint64_t pad = job_pad_bits(job);
    for (int64_t i = merge->count; i < width; i++) {
        merge->winners.indices[i] = -1;
        memcpy(merge->winners.values + (size_t)i * value_size, &pad, value_size);
        if (merge->winners.labels) {
            merge->winners.labels[i] = -1;
        }
    }
    if (job->index_dtype == GPUTOPK_INT32) {
        narrow_in_place(merge->winners.indices, width);
        narrow_in_place(&merge->count, 1);
    }
}

static gputopk_status store_winners(const struct merge *merge, const struct runner *runner,
                                    struct failure *failure)
{
    const void *results[TOPK_OPERANDS] = {
        [TOPK_OPERAND_INDICES] = merge->winners.indices,
        [TOPK_OPERAND_VALUES] = merge->winners.values,
        [TOPK_OPERAND_WINNER_IDS] = merge->winners.labels,
        [TOPK_OPERAND_COUNTS] = &merge->count,
    };
    struct topk_piece row;
    topk_cut_rows(merge->whole, merge->row, 1, &row);
    gputopk_status status = GPUTOPK_OK;
    for (size_t i = 0; i < TOPK_OPERANDS && status == GPUTOPK_OK; i++) {
        size_t size = topk_operands[i].is_output ? topk_operand_size(&row.job, i) : 0;
        if (size) {
            void *to = operand_address(&topk_operands[i], &row.job);
            status = runner->store(runner->context, row.base.places[i], to, results[i], size, failure);
        }
    }
    return status;
}

static gputopk_status fold(struct merge *merge, const struct runner *runner, struct failure *failure)
{
    gputopk_status status = select_winners(merge, failure);
    if (status != GPUTOPK_OK) {
        return status;
    }
    if (merge->last_round) {
        finish_winners(merge);
        return store_winners(merge, runner, failure);
    }
    carry_winners(merge);
    begin_round(merge);
    return GPUTOPK_OK;
}

gputopk_status merge_take_back(const struct topk_piece *segment, const struct runner *runner, bool is_wanted,
                               struct failure *failure)
{
    struct merge *merge = segment->merge;
    int64_t *indices = segment->job.indices;
    if (!is_wanted) {
        merge->is_unwanted = true;
    }
    for (int64_t i = 0; is_wanted && i < topk_width(&segment->job); i++) {
        indices[i] += indices[i] < 0 ? 0 : segment->begin;
    }
    if (--merge->to_take_back > 0) {
        return GPUTOPK_OK;
    }
    bool last_round = merge->last_round;
    gputopk_status status = merge->is_unwanted ? GPUTOPK_OK : fold(merge, runner, failure);
    if (last_round) {
        merge_close(merge);
    }
    return status;
}
