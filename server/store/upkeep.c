#include "server/store/upkeep.h"

#include "kernels/search/codes.h"
#include "server/base/sizes.h"
#include "server/base/thread.h"

#include <stdlib.h>

#define REST_NS (200 * MILLISECOND_NS)
#define PROMOTION_INTERVAL_NS (60 * SECOND_NS)

/* Waste is put up with until there is a row of it for so many live ones. The centre is looked at whenever one
 * in so many has changed. */
enum { LIVE_PER_WASTED = 12, LIVE_PER_CHANGED = 8, LEAST_CHANGED = 256 };

/* Dead rows, and room that a collection of its present size would not have been given. */
static int64_t waste_of(const struct table *table, const struct segment *segment)
{
    int64_t spare = (int64_t)table->ids.count / 8 + SEARCH_GRANULE;
    return segment->rows - segment->live + count_max(0, segment->capacity - segment->rows - spare);
}

struct waste upkeep_find_waste(const struct table *table)
{
    struct waste waste = {0};
    for (size_t i = 0; i < table->segment_count; i++) {
        struct segment *segment = table->segments[i];
        int64_t rows = waste_of(table, segment);
        double share = (double)rows / (double)segment->capacity;
        waste.rows += rows;
        if (share > waste.share) {
            waste.worst = segment;
            waste.share = share;
        }
    }
    return waste;
}

static struct segment *find_off_centre(const struct table *table)
{
    for (size_t i = 0; i < table->segment_count; i++) {
        if (table->segments[i]->centre_number != table->centre_number) {
            return table->segments[i];
        }
    }
    return NULL;
}

/* The room on all GPUs, less `unusable` bytes on each. */
static size_t gpu_room(const struct storage *storage, size_t unusable)
{
    size_t room = 0;
    for (size_t gpu = 0; gpu < storage->gpu_count; gpu++) {
        room += size_max(budget_room(&storage->gpus[gpu]), unusable) - unusable;
    }
    return room;
}

static bool would_fit_whole(const struct table *table)
{
    size_t needed = 0, largest = 0;
    for (size_t i = 0; i < table->segment_count; i++) {
        size_t size = segment_device_size(table->segments[i], PLACED_WHOLE);
        needed += size - table->segments[i]->device_size;
        largest = size_max(largest, size);
    }
    return needed + needed / 8 < gpu_room(table->storage, largest);
}

static enum placement wanted_placement(const struct table *table)
{
    return table->places_only_codes ? PLACED_CODES : PLACED_WHOLE;
}

/* Those that hold too much of a GPU come first, since they make room for the rest. */
static struct segment *find_misplaced(const struct table *table)
{
    enum placement wanted = wanted_placement(table);
    struct segment *found = NULL;
    for (size_t i = 0; i < table->segment_count; i++) {
        struct segment *segment = table->segments[i];
        if (segment->placement < wanted) {
            return segment;
        }
        if (!found && segment->placement > wanted &&
            gpu_room(table->storage, segment_device_size(segment, wanted))) {
            found = segment;
        }
    }
    return found;
}

static struct chore plan_placement(struct upkeep *upkeep, struct table *table, uint64_t now_ns)
{
    if (table->places_only_codes && now_ns >= upkeep->promotes_after_ns && would_fit_whole(table)) {
        table->places_only_codes = false;
        upkeep->promotes_after_ns = now_ns + PROMOTION_INTERVAL_NS;
    }
    struct segment *segment = find_misplaced(table);
    if (segment) {
        return (struct chore){.kind = CHORE_REPLACE, .segment = segment};
    }
    return (struct chore){.kind = table_is_placed_whole(table) ? CHORE_NONE : CHORE_LATER};
}

static struct chore choose(struct upkeep *upkeep, struct table *table, uint64_t now_ns)
{
    struct waste waste = upkeep_find_waste(table);
    if (waste.rows >= SEARCH_GRANULE && waste.rows > (int64_t)table->ids.count / LIVE_PER_WASTED) {
        return (struct chore){CHORE_COMPACT, table->added_rows > 0, waste.worst};
    }
    table->added_rows = 0;
    if (id_map_is_sparse(&table->ids)) {
        return (struct chore){.kind = CHORE_SHRINK_MAP, .is_urgent = true};
    }
    struct segment *segment = find_off_centre(table);
    if (segment) {
        return (struct chore){.kind = CHORE_RECODE, .segment = segment};
    }
    if (table->segment_count &&
        table->changed_rows >= count_max(LEAST_CHANGED, (int64_t)table->ids.count / LIVE_PER_CHANGED)) {
        return (struct chore){.kind = CHORE_CHECK_CENTRE};
    }
    return table->storage->gpu_count ? plan_placement(upkeep, table, now_ns)
                                     : (struct chore){.kind = CHORE_NONE};
}

struct chore upkeep_plan(struct upkeep *upkeep, struct table *table)
{
    uint64_t now_ns = thread_now_ns();
    struct chore chore = choose(upkeep, table, now_ns);
    return now_ns < upkeep->rests_until_ns[chore.kind] ? (struct chore){.kind = CHORE_LATER} : chore;
}

static bool check_centre(struct table *table)
{
    const struct search_space *space = &table->segments[0]->space;
    float *fresh = malloc(space->dimension * sizeof *fresh);
    if (!fresh) {
        return false;
    }
    const void *sample[TABLE_SAMPLE_ROWS];
    size_t count = table_sample(table, sample);
    search_find_centre(space, sample, count, fresh);
    if (search_centre_has_drifted(space, sample, count, table->centre, fresh)) {
        memcpy(table->centre, fresh, space->dimension * sizeof *fresh);
        table->centre_number++;
    }
    table->changed_rows = 0;
    free(fresh);
    return true;
}

static bool move(struct table *table, struct chore chore)
{
    struct segment *source = chore.segment, *last = table->segments[table->segment_count - 1];
    bool is_promotion = chore.kind == CHORE_REPLACE && source->placement > wanted_placement(table);
    bool afresh =
        last == source || (chore.kind == CHORE_REPLACE && last->placement != wanted_placement(table));
    struct row_span span;
    struct failure ignored;
    if (table_extend(table, source->live, afresh ? EXTEND_TO_MOVE_AFRESH : EXTEND_TO_MOVE, &span, &ignored) !=
        GPUTOPK_OK) {
        return false;
    }
    last = table->segments[table->segment_count - 1];
    if ((is_promotion && last->placement >= source->placement) ||
        table_prepare(table, &ignored) != GPUTOPK_OK) {
        table_retract(table, span);
        return false;
    }
    table->added_rows -= waste_of(table, source);
    table_adopt_from(table, span, source);
    return true;
}

static bool carry_out(struct table *table, struct chore chore)
{
    struct failure ignored;
    switch (chore.kind) {
    case CHORE_CHECK_CENTRE:
        return check_centre(table);
    case CHORE_SHRINK_MAP:
        return id_map_shrink(&table->ids, table->storage, &ignored) == GPUTOPK_OK &&
               table_prepare(table, &ignored) == GPUTOPK_OK;
    default:
        return move(table, chore);
    }
}

struct snapshot *upkeep_do(struct upkeep *upkeep, struct table *table, struct chore chore)
{
    bool is_done = carry_out(table, chore);
    struct snapshot *snapshot = is_done && chore.kind != CHORE_CHECK_CENTRE ? table_publish(table) : NULL;
    /* A GPU that takes no copies would have the same rows moved over and over. */
    if (!is_done || (chore.kind == CHORE_REPLACE &&
                     table->segments[table->segment_count - 1]->placement == PLACED_NOWHERE)) {
        upkeep->rests_until_ns[chore.kind] = thread_now_ns() + REST_NS;
    }
    return snapshot;
}
