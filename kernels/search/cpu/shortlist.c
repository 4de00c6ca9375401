#include "kernels/search/cpu/shortlist.h"

#include "kernels/search/eligible.h"

enum {
    BATCH = 64,            /* rows that are scored between two turns at the winners' lock */
    PREFETCH_BYTES = 2048, /* of a long vector; the hardware takes over from there */
    PREFETCH_ROWS = 2,
};

static void prefetch(const char *vector, size_t size)
{
    for (size_t at = 0; at < size && at < PREFETCH_BYTES; at += SEARCH_LINE) {
        __builtin_prefetch(vector + at, 0, 2);
    }
}

/* Scores up to BATCH rows, and returns the level. */
static float score_batch(struct search_winners *winners, const struct search_isa *isa,
                         const struct search_place *places, int32_t count)
{
    const struct search_job *job = winners->job;
    size_t row_size = job->space.dimension * search_element_size(job->space.dtype);
    struct search_entrant entrants[BATCH];
    const char *vectors[BATCH];
    int32_t eligible = 0;
    for (int32_t i = 0; i < count; i++) {
        const struct search_segment *segment = &job->segments[places[i].segment];
        int64_t id = segment->columns[places[i].row];
        if (search_row_is_live(job, segment, places[i].row) &&
            !search_list_has(job->numbers, winners->query->excluded, id)) {
            entrants[eligible].id = id;
            vectors[eligible++] = (const char *)segment->vectors + places[i].row * row_size;
        }
    }
    for (int32_t i = 0, fetched = 0; i < eligible; i++) {
        for (; fetched < eligible && fetched <= i + PREFETCH_ROWS; fetched++) {
            prefetch(vectors[fetched], row_size);
        }
        entrants[i].score = isa->score(&job->space, winners->vector, winners->square, vectors[i]);
    }
    return search_winners_admit(winners, entrants, eligible);
}

static void drop_below(struct search_shortlist *list, float level)
{
    int32_t count = list->count, kept = 0;
    for (int32_t i = 0; i < count; i++) {
        float ceiling = list->ceilings[i];
        list->ceilings[kept] = ceiling;
        list->places[kept] = list->places[i];
        kept += ceiling >= level;
    }
    list->count = kept;
}

/* Takes the rows that reach `cut` off the list, scores them, and returns the level. */
static float score_from(struct search_shortlist *list, const struct search_isa *isa, float cut)
{
    struct search_place batch[BATCH] = {0};
    int32_t count = list->count, kept = 0, taken = 0;
    for (int32_t i = 0; i < count; i++) {
        float ceiling = list->ceilings[i];
        list->ceilings[kept] = ceiling;
        list->places[kept] = batch[taken] = list->places[i];
        kept += ceiling < cut;
        taken += ceiling >= cut;
        if (taken == BATCH) {
            score_batch(list->winners, isa, batch, taken);
            taken = 0;
        }
    }
    list->count = kept;
    return score_batch(list->winners, isa, batch, taken);
}

float search_shortlist_shorten(struct search_shortlist *list, const struct search_isa *isa, int32_t most)
{
    float level = search_winners_admit(list->winners, NULL, 0); /* other threads may have raised it */
    drop_below(list, level);
    for (int32_t wanted = list->share; list->count > most; wanted += (wanted + 1) / 2) {
        level = score_from(list, isa, isa->cut(list->ceilings, list->count, wanted));
        drop_below(list, level);
    }
    return level;
}
