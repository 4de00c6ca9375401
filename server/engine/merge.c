#include "server/engine/merge.h"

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
    const struct slice *whole;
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

static struct merge describe(const struct slice *whole, int64_t row, int64_t segment_length)
{
    struct job_row window = slice_row_at(whole, row);
    return (struct merge){
        .whole = whole,
        .row = row,
        .k = count_min(window.k, window.length),
        .start = window.start,
        .end = window.start + window.length,
        .segment_length = segment_length,
        .next = window.start / SLICE_ALIGNMENT * SLICE_ALIGNMENT,
    };
}

gputopk_status merge_open(struct hub *hub, const struct slice *whole, int64_t row, int64_t segment_length,
                          size_t held, struct merge **merge, char *message)
{
    const gputopk_job *job = &whole->job;
    struct merge plan = describe(whole, row, segment_length);
    plan.hub = hub;

    /* A round brings at least twice the k that it carries, so that all folds together take linear time. */
    int64_t from_each = count_min(plan.k, segment_length);
    int64_t round_candidates = count_max(2 * plan.k, hub->tuning.round_candidates);
    plan.round_segments = count_max(1, round_candidates / count_max(1, from_each));
    int64_t capacity = count_min(segments_left(&plan) * from_each, plan.k + plan.round_segments * from_each);

    int64_t width = slice_width(job);
    int64_t candidate_words = entries_words(job, capacity, gputopk_dtype_size(job->dtype));
    int64_t winner_words = entries_words(job, width, sizeof(int64_t));
    size_t size = sizeof plan + (size_t)(candidate_words + winner_words + plan.k) * sizeof(int64_t);
    plan.charge = size + slice_cpu_working_size(&(gputopk_job){.n = capacity, .k = plan.k}, 1);

    gputopk_status status = hub_charge(hub, plan.charge, held, message);
    if (status != GPUTOPK_OK) {
        return status;
    }
    struct merge *opened = malloc(size);
    if (!opened) {
        hub_refund(hub, plan.charge);
        return hub_explain(message, GPUTOPK_OVERLOADED, "out of memory");
    }
    memcpy(opened, &plan, sizeof plan);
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

/* Both keep equal values by rising index; a result that is ordered by index needs all of them so. */
static uint32_t candidate_ordering(const gputopk_job *job)
{
    return job->ordering == GPUTOPK_BY_INDEX ? GPUTOPK_BY_INDEX : GPUTOPK_STABLE_SORTED;
}

static void cut_segment(const struct merge *merge, struct entries outputs, struct merge_segment *segment)
{
    int64_t length = count_min(merge->segment_length, merge->end - merge->next);
    segment->slice = slice_segment(merge->whole, merge->row, merge->next, length);
    segment->begin = merge->next;
    segment->start = merge->start - merge->next;

    gputopk_job *job = &segment->slice.job;
    if (segment->start > 0) {
        job->starts = (gputopk_column){&segment->start, GPUTOPK_INT64};
    }
    job->k = merge->k;
    job->ordering = candidate_ordering(job);
    job->index_dtype = GPUTOPK_INT64;
    job->value_dtype = GPUTOPK_DTYPE_NONE;
    job->value_scale = 0;
    job->indices = outputs.indices;
    job->winner_ids = outputs.labels;
    job->values = outputs.values;
}

bool merge_would_fit(const struct slice *whole, int64_t row, int64_t segment_length,
                     bool (*fits)(void *context, const struct slice *slice), void *context)
{
    /* Only the first and the last differ from the second; and a shorter one does not always need less. */
    struct merge plan = describe(whole, row, segment_length);
    int64_t first = plan.next;
    int64_t last = segments_left(&plan) - 1;
    int64_t samples[] = {0, count_min(1, last), last};
    for (size_t i = 0; i < sizeof samples / sizeof samples[0]; i++) {
        int64_t unused = 0;
        struct merge_segment segment;
        plan.next = first + samples[i] * segment_length;
        cut_segment(&plan, entries_at(&whole->job, &unused, 0), &segment);
        if (!fits(context, &segment.slice)) {
            return false;
        }
    }
    return true;
}

void merge_peek(const struct merge *merge, struct merge_segment *segment)
{
    struct entries outputs = merge->candidates;
    outputs.indices += merge->used;
    outputs.labels = outputs.labels ? outputs.labels + merge->used : NULL;
    outputs.values += (size_t)merge->used * gputopk_dtype_size(merge->whole->job.dtype);
    cut_segment(merge, outputs, segment);
}

enum merge_next merge_hand_out(struct merge *merge, const struct merge_segment *segment)
{
    merge->next += segment->slice.job.n;
    merge->used += slice_width(&segment->slice.job);
    if (--merge->to_hand_out > 0) {
        return MERGE_MORE;
    }
    return merge->last_round ? MERGE_ALL_IS_OUT : MERGE_ROUND_IS_OUT;
}

bool merge_take_back(struct merge *merge, const struct merge_segment *segment, bool succeeded)
{
    int64_t *indices = segment->slice.job.indices;
    int64_t count = succeeded ? slice_width(&segment->slice.job) : 0;
    for (int64_t i = 0; i < count; i++) {
        indices[i] += indices[i] < 0 ? 0 : segment->begin;
    }
    return --merge->to_take_back == 0;
}

bool merge_is_in_last_round(const struct merge *merge)
{
    return merge->last_round;
}

/* The candidates' indices serve as their labels, which keeps padding from winning and names the winners. */
static gputopk_status select_winners(struct merge *merge, char *message)
{
    const gputopk_job *job = &merge->whole->job;
    struct slice slice = {.job = {
                              .data = merge->candidates.values,
                              .rows = 1,
                              .n = merge->used,
                              .ids = merge->candidates.indices,
                              .k = merge->k,
                              .dtype = job->dtype,
                              .smallest = job->smallest,
                              .magnitude = job->magnitude,
                              .tie_break = job->tie_break,
                              .ordering = merge->last_round ? job->ordering : candidate_ordering(job),
                              .value_dtype = merge->last_round ? job->value_dtype : GPUTOPK_DTYPE_NONE,
                              .value_scale = merge->last_round ? job->value_scale : 0,
                              .indices = merge->positions,
                              .values = merge->winners.values,
                              .winner_ids = merge->winners.indices,
                              .counts = &merge->count,
                          }};
    gputopk_status status = slice_run_on_cpu(&slice, 1, message);
    for (int64_t i = 0; status == GPUTOPK_OK && merge->winners.labels && i < merge->count; i++) {
        merge->winners.labels[i] = merge->candidates.labels[merge->positions[i]];
    }
    return status;
}

static void carry_winners(struct merge *merge)
{
    size_t count = (size_t)merge->count;
    memcpy(merge->candidates.indices, merge->winners.indices, count * sizeof(int64_t));
    memcpy(merge->candidates.values, merge->winners.values,
           count * gputopk_dtype_size(merge->whole->job.dtype));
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
    const gputopk_job *job = &merge->whole->job;
    int64_t width = slice_width(job);
    for (int64_t i = merge->count; i < width; i++) {
        merge->winners.indices[i] = -1;
        if (merge->winners.labels) {
            merge->winners.labels[i] = -1;
        }
    }
    size_t value_size = gputopk_dtype_size(job->value_dtype ? job->value_dtype : job->dtype);
    memset(merge->winners.values + (size_t)merge->count * value_size, 0,
           (size_t)(width - merge->count) * value_size);
    if (job->index_dtype == GPUTOPK_INT32) {
        narrow_in_place(merge->winners.indices, width);
        narrow_in_place(&merge->count, 1);
    }
}

gputopk_status merge_fold(struct merge *merge, char *message)
{
    gputopk_status status = select_winners(merge, message);
    if (status != GPUTOPK_OK) {
        return status;
    }
    if (merge->last_round) {
        finish_winners(merge);
    } else {
        carry_winners(merge);
        begin_round(merge);
    }
    return GPUTOPK_OK;
}

const void *merge_result(const struct merge *merge, int array)
{
    switch (array) {
    case ENGINE_INDICES:
        return merge->winners.indices;
    case ENGINE_VALUES:
        return merge->winners.values;
    case ENGINE_WINNER_IDS:
        return merge->winners.labels;
    default:
        return &merge->count;
    }
}
