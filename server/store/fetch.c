#include "server/store/fetch.h"

static void copy_row(const struct segment *segment, int64_t row, const struct fetched *fetched, int64_t place)
{
    size_t size = segment_vector_size(segment);
    memcpy((uint8_t *)fetched->vectors + (size_t)place * size, segment_vector(segment, row), size);
    for (uint32_t column = 0; column < segment->column_count; column++) {
        fetched->columns[column * fetched->capacity + place] = segment_column(segment, column)[row];
    }
}

void fetch_by_id(const struct table *table, struct integers ids, struct fetched *fetched)
{
    fetched->version = table->version;
    for (size_t i = 0; i < ids.count; i++) {
        const struct id_entry *entry = id_map_find(&table->ids, ids.items[i]);
        if (entry) {
            copy_row(entry->segment, entry->row, fetched, fetched->count++);
        }
    }
}

/* Puts `id` in place of the top of a heap that has the greatest on top. */
static void replace_top(int64_t *heap, int64_t count, int64_t id)
{
    int64_t place = 0;
    for (int64_t child = 1; child < count; place = child, child = 2 * child + 1) {
        child += child + 1 < count && heap[child + 1] > heap[child];
        if (heap[child] <= id) {
            break;
        }
        heap[place] = heap[child];
    }
    heap[place] = id;
}

/* The heap starts full of the greatest id that there can be, which stands for itself as well as for none. */
static void find_least_ids(const struct snapshot *snapshot, int64_t after, int64_t *ids, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        ids[i] = INT64_MAX;
    }
    for (const struct slice *slice = snapshot->slices; slice < snapshot->slices + snapshot->slice_count;
         slice++) {
        const int64_t *stored = segment_column(slice->segment, 0);
        for (int64_t row = 0; row < slice->rows; row++) {
            if (stored[row] > after && stored[row] < ids[0] &&
                segment_has_row(slice->segment, row, snapshot->version)) {
                replace_top(ids, count, stored[row]);
            }
        }
    }
    while (--count > 0) {
        int64_t greatest = ids[0];
        replace_top(ids, count, ids[count]);
        ids[count] = greatest;
    }
}

/* The first place that holds `id` or more. */
static int64_t place_of(const int64_t *ids, int64_t count, int64_t id)
{
    int64_t place = 0;
    for (; count > 1; count -= count / 2) {
        place += ids[place + count / 2 - 1] < id ? count / 2 : 0;
    }
    return place;
}

void fetch_page(const struct snapshot *snapshot, int64_t after, struct fetched *fetched)
{
    fetched->version = snapshot->version;
    if (!fetched->capacity) {
        return;
    }
    find_least_ids(snapshot, after, fetched->columns, fetched->capacity);
    int64_t last = fetched->columns[fetched->capacity - 1];
    for (const struct slice *slice = snapshot->slices; slice < snapshot->slices + snapshot->slice_count;
         slice++) {
        const int64_t *stored = segment_column(slice->segment, 0);
        for (int64_t row = 0; row < slice->rows; row++) {
            if (stored[row] > after && stored[row] <= last &&
                segment_has_row(slice->segment, row, snapshot->version)) {
                copy_row(slice->segment, row, fetched,
                         place_of(fetched->columns, fetched->capacity, stored[row]));
                fetched->count++;
            }
        }
    }
}
