#include "server/store/table.h"

#include "kernels/search/codes.h"
#include "server/base/sizes.h"

#include <stdlib.h>

/* Two deletes may make a GPU need all of a segment's ends again. */
enum { GREATEST_CAPACITY = 1 << 18 };

/* A new segment has room for so small a part of the collection, beyond what is being written. */
enum { SPARE_SHARE = 16 };

/* Even in a full budget the map grows by this part, so that it is not copied for every write. */
enum { LEAST_GROWTH_SHARE = 32 };

static gputopk_status lack_memory(struct failure *failure)
{
    return failure_set(failure, GPUTOPK_OVERLOADED, "out of memory");
}

bool table_open(struct table *table, struct storage *storage, const struct collection_settings *settings)
{
    *table = (struct table){.storage = storage, .settings = settings};
    table->centre = malloc(settings->dimension * sizeof *table->centre);
    return table->centre != NULL;
}

void table_close(struct table *table)
{
    for (size_t i = 0; i < table->segment_count; i++) {
        segment_drop(table->segments[i]);
    }
    id_map_clear(&table->ids, table->storage);
    free((void *)table->segments);
    free(table->prepared);
    free(table->centre);
    *table = (struct table){.storage = table->storage, .settings = table->settings};
}

bool table_next_run(const struct table *table, struct row_span *rest, struct run *run)
{
    if (!rest->count) {
        return false;
    }
    struct segment *segment = table->segments[rest->segment];
    int64_t count = count_min(rest->count, segment->rows - rest->row);
    *run = (struct run){segment, rest->row, count, run->before + run->count};
    *rest = (struct row_span){rest->segment + 1, 0, rest->count - count};
    return true;
}

/* ---- Finding room ---- */

static int64_t choose_capacity(const struct table *table, int64_t needed)
{
    size_t row_size = segment_row_size(table->settings);
    size_t spare =
        size_min(table->ids.count / SPARE_SHARE, budget_room(&table->storage->host) / 2 / row_size);
    size_t most = size_min(GREATEST_CAPACITY, table->storage->segment_size / row_size);
    size_t granules =
        size_max(((size_t)needed + SEARCH_GRANULE - 1) / SEARCH_GRANULE, spare / SEARCH_GRANULE);
    return (int64_t)size_min(granules, size_max(most / SEARCH_GRANULE, 1)) * SEARCH_GRANULE;
}

/* A collection starts on the emptiest GPU, and stays on one for as long as that has room. */
static size_t choose_gpu(const struct table *table)
{
    for (size_t i = table->segment_count; i-- > 0;) {
        if (table->segments[i]->device) {
            return (size_t)table->segments[i]->gpu;
        }
    }
    const struct budget *gpus = table->storage->gpus;
    size_t best = 0;
    for (size_t gpu = 1; gpu < table->storage->gpu_count; gpu++) {
        best = budget_room(&gpus[gpu]) > budget_room(&gpus[best]) ? gpu : best;
    }
    return best;
}

static bool place_anywhere(const struct table *table, struct segment *segment, enum placement placement)
{
    size_t gpu_count = table->storage->gpu_count, first = choose_gpu(table);
    for (size_t i = 0; i < gpu_count; i++) {
        if (segment_place(segment, (first + i) % gpu_count, placement)) {
            return true;
        }
    }
    return false;
}

static gputopk_status add_segment(struct table *table, int64_t needed, enum budget_claim claim,
                                  struct failure *failure)
{
    size_t size = (table->segment_count + 1) * sizeof(struct segment *);
    struct segment **segments = (struct segment **)realloc((void *)table->segments, size);
    if (!segments) {
        return lack_memory(failure);
    }
    table->segments = segments;
    struct segment *segment =
        segment_create(table->storage, table->settings, choose_capacity(table, needed), claim, failure);
    if (!segment) {
        return failure->status;
    }
    segment->centre_number = table->centre_number;
    if (table->places_only_codes || !place_anywhere(table, segment, PLACED_WHOLE)) {
        table->places_only_codes = true;
        place_anywhere(table, segment, PLACED_CODES);
    }
    segments[table->segment_count++] = segment;
    return GPUTOPK_OK;
}

/* What the map must grow by, at the least, to hold so many ids. */
static size_t map_growth(const struct table *table, size_t ids)
{
    size_t size = id_map_size(&table->ids);
    return id_map_size_for(ids) <= size ? 0 : id_map_size_for(ids) - size;
}

size_t table_host_bytes(const struct table *table)
{
    size_t bytes = id_map_size(&table->ids);
    for (size_t i = 0; i < table->segment_count; i++) {
        bytes += table->segments[i]->layout.size;
    }
    return bytes;
}

size_t table_room_for(const struct table *table, size_t count)
{
    size_t ids = table->ids.count + count;
    size_t size = size_round_up(count, SEARCH_GRANULE) * segment_row_size(table->settings);
    size_t segments = size / table->storage->segment_size + 2;
    return size + segments * segment_overhead(table->settings) +
           (map_growth(table, ids) ? map_growth(table, ids + ids / LEAST_GROWTH_SHARE) : 0);
}

/* Makes room for the ids of `count` new rows, unless those beyond the last segment's `room` will not fit. The
 * map grows by up to a half, but not far beyond the rows that may yet come; and a load leaves it none to
 * spare, since other files may follow. */
static gputopk_status admit_rows(struct table *table, int64_t count, int64_t room, enum budget_claim claim,
                                 struct failure *failure)
{
    const struct budget *host = &table->storage->host;
    size_t row_size = segment_row_size(table->settings);
    size_t ids = table->ids.count + (size_t)(table->staged + count);
    size_t needed = (size_t)count_max(0, count - room) * row_size + map_growth(table, ids);
    size_t limit = host->size - (claim == BUDGET_BULK ? host->reserve : host->reserve / 2);
    size_t left = limit - size_min(limit, budget_used(host));
    if (needed > left) {
        return storage_refuse(table->storage, failure);
    }
    size_t may_come = (left - needed) / (row_size + id_map_size_for(1));
    size_t spare = claim == BUDGET_BULK ? size_min(ids / 2, size_max(ids / LEAST_GROWTH_SHARE, may_come)) : 0;
    return id_map_reserve(&table->ids, table->storage, ids, spare, claim, failure);
}

gputopk_status table_extend(struct table *table, int64_t count, enum extension extension,
                            struct row_span *span, struct failure *failure)
{
    struct segment *last = table->segment_count ? table->segments[table->segment_count - 1] : NULL;
    bool takes_rows =
        last && extension != EXTEND_TO_MOVE_AFRESH && last->centre_number == table->centre_number;
    int64_t room = takes_rows ? last->capacity - last->rows : 0;
    *span = (struct row_span){table->segment_count - (room > 0), room ? last->rows : 0, count};

    enum budget_claim claim = extension == EXTEND_TO_WRITE ? BUDGET_BULK : BUDGET_SMALL;
    if (extension <= EXTEND_TO_LOAD && admit_rows(table, count, room, claim, failure) != GPUTOPK_OK) {
        return failure->status;
    }
    for (int64_t left = count; left > 0; room = 0) {
        if (!room) {
            if (add_segment(table, left, claim, failure) != GPUTOPK_OK) {
                table_retract(table, *span);
                return failure->status;
            }
            last = table->segments[table->segment_count - 1];
        }
        int64_t taken = count_min(left, last->capacity - last->rows);
        last->rows += taken;
        table->staged += taken;
        left -= taken;
    }
    return GPUTOPK_OK;
}

bool table_is_placed_whole(const struct table *table)
{
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < table->segment_count; i++) {
        is_whole = table->segments[i]->placement == PLACED_WHOLE;
    }
    return is_whole;
}

void table_retract(struct table *table, struct row_span span)
{
    while (table->segment_count > span.segment + (span.row > 0)) {
        struct segment *segment = table->segments[--table->segment_count];
        table->staged -= segment->rows;
        segment_drop(segment);
    }
    if (span.row > 0) {
        table->staged -= table->segments[span.segment]->rows - span.row;
        table->segments[span.segment]->rows = span.row;
    }
    table->places_only_codes &= !table_is_placed_whole(table);
}

gputopk_status table_prepare(struct table *table, struct failure *failure)
{
    struct snapshot *prepared = calloc(1, snapshot_size(table->segment_count));
    if (!prepared) {
        return lack_memory(failure);
    }
    free(table->prepared);
    table->prepared = prepared;
    return GPUTOPK_OK;
}

/* ---- Changing ---- */

static struct id_entry adopt_row(struct table *table, struct segment *segment, int64_t row)
{
    segment_begin_row(segment, row);
    table->staged--;
    return id_map_put(&table->ids, (struct id_entry){segment_column(segment, 0)[row], segment, row});
}

void table_adopt(struct table *table, struct row_span span)
{
    table->changed_rows += span.count;
    table->added_rows += span.count;
    for (struct run run = {0}; table_next_run(table, &span, &run);) {
        for (int64_t row = run.first; row < run.first + run.count; row++) {
            struct id_entry replaced = adopt_row(table, run.segment, row);
            if (replaced.segment) {
                segment_end_row(replaced.segment, replaced.row, table->version);
            }
        }
    }
}

/* The source's rows are not ended, since earlier snapshots of this same version still have them. */
void table_adopt_from(struct table *table, struct row_span span, struct segment *source)
{
    int64_t from = 0;
    table->storage->moved_rows += (uint64_t)span.count;
    for (struct run run = {0}; table_next_run(table, &span, &run);) {
        for (int64_t row = run.first; row < run.first + run.count; row++, from++) {
            while (!segment_has_row(source, from, table->version)) {
                from++;
            }
            memcpy(segment_vector(run.segment, row), segment_vector(source, from),
                   segment_vector_size(source));
            for (uint32_t column = 0; column < source->column_count; column++) {
                segment_column(run.segment, column)[row] = segment_column(source, column)[from];
            }
            adopt_row(table, run.segment, row);
        }
    }
    source->live = 0;
}

int64_t table_remove(struct table *table, const int64_t *ids, size_t count)
{
    int64_t removed = 0;
    for (size_t i = 0; i < count; i++) {
        struct id_entry entry = id_map_remove(&table->ids, ids[i]);
        if (entry.segment) {
            segment_end_row(entry.segment, entry.row, table->version);
            removed++;
        }
    }
    table->changed_rows += removed;
    return removed;
}

/* ---- Publishing ---- */

size_t table_sample(const struct table *table, const void **sample)
{
    int64_t stride = (int64_t)table->ids.count / TABLE_SAMPLE_ROWS + 1, skip = 0;
    size_t count = 0;
    for (size_t i = 0; i < table->segment_count; i++) {
        const struct segment *segment = table->segments[i];
        for (int64_t row = 0; row < segment->rows; row++) {
            if (segment_has_row(segment, row, table->version) && skip-- == 0) {
                sample[count++] = segment_vector(segment, row);
                skip = stride - 1;
            }
        }
    }
    return count;
}

static void drop_dead_segments(struct table *table)
{
    size_t kept = 0;
    for (size_t i = 0; i < table->segment_count; i++) {
        if (table->segments[i]->live) {
            table->segments[kept++] = table->segments[i];
        } else {
            segment_drop(table->segments[i]);
        }
    }
    table->segment_count = kept;
}

struct snapshot *table_publish(struct table *table)
{
    drop_dead_segments(table);
    if (table->segment_count && !table->has_centre) {
        const void *sample[TABLE_SAMPLE_ROWS];
        search_find_centre(&table->segments[0]->space, sample, table_sample(table, sample), table->centre);
        table->changed_rows = 0;
    }
    table->has_centre = table->segment_count > 0;
    table->places_only_codes &= !table_is_placed_whole(table);
    for (size_t i = 0; i < table->segment_count; i++) {
        segment_publish(table->segments[i], table->centre);
    }
    struct snapshot *snapshot = table->prepared;
    table->prepared = NULL;
    snapshot->version = table->version;
    snapshot->host_bytes = table_host_bytes(table);
    snapshot_fill(snapshot, table->segments, table->segment_count);
    return snapshot;
}
