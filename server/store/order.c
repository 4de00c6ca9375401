#include "server/store/order.h"

#include "kernels/search/codes.h"
#include "server/base/sizes.h"
#include "server/store/fetch.h"

/* So many bytes of vectors are imported at a time, which is two huge pages. */
#define IMPORT_STEP_SIZE (4 * MIB)

struct import {
    const struct order *order;
    struct run run;
    _Atomic int64_t bad_row; /* the least one seen, or INT64_MAX */
};

static void import_rows(void *context, int64_t first, int64_t count)
{
    struct import *import = context;
    const struct order *order = import->order;
    const struct segment *segment = import->run.segment;
    int64_t from = import->run.before + first, to = import->run.first + first;
    for (uint32_t column = 0; column < segment->column_count; column++) {
        const int64_t *values = column ? order->attributes[column - 1] : order->ids.items;
        memcpy(segment_column(segment, column) + to, values + from, (size_t)count * sizeof *values);
    }
    size_t given_size = segment->space.dimension * gputopk_dtype_size(order->dtype);
    int64_t bad = search_import(&segment->space, (const uint8_t *)order->vectors + (size_t)from * given_size,
                                order->dtype, count, segment_vector(segment, to));
    int64_t least = import->bad_row;
    while (bad >= 0 && from + bad < least &&
           !atomic_compare_exchange_weak(&import->bad_row, &least, from + bad)) {
    }
}

/* Puts an upsert's rows at the table's end. */
static gputopk_status stage(struct order *order, struct table *table)
{
    int64_t count = order->kind == ORDER_UPSERT ? (int64_t)order->ids.count : 0;
    if (table_extend(table, count, EXTEND_TO_WRITE, &order->span, &order->failure) != GPUTOPK_OK) {
        return order->failure.status;
    }
    const struct collection_settings *settings = table->settings;
    size_t size = collection_vector_size(settings);
    struct import import = {.order = order, .bad_row = INT64_MAX};
    for (struct row_span rest = order->span;
         import.bad_row == INT64_MAX && table_next_run(table, &rest, &import.run);) {
        storage_spread(table->storage, import.run.count, (int64_t)(IMPORT_STEP_SIZE / size_max(size, 1)),
                       (size_t)import.run.count * size, import_rows, &import);
    }
    if (import.bad_row == INT64_MAX) {
        return GPUTOPK_OK;
    }
    table_retract(table, order->span);
    return vectors_refuse_row("vectors", import.bad_row, settings->metric, settings->dtype, &order->failure);
}

static void record(const struct order *order, const struct table *table, struct disk_file *file)
{
    if (order->kind == ORDER_DELETE) {
        disk_file_remove(file, order->ids.items, order->ids.count);
    }
    struct row_span rest = order->span;
    for (struct run run = {0}; table_next_run(table, &rest, &run);) {
        disk_file_put(file, &(struct disk_rows){segment_vector(run.segment, run.first),
                                                segment_column(run.segment, 0) + run.first,
                                                run.segment->capacity, run.count});
    }
}

static void apply(struct order *order, struct table *table)
{
    order->version = ++table->version;
    table_adopt(table, order->span);
    if (order->kind == ORDER_DELETE) {
        order->deleted = table_remove(table, order->ids.items, order->ids.count);
    }
    order->count = (int64_t)table->ids.count;
    order->is_done = true;
}

/* Orders that are committed together: those from `first` up to `end` that are not done. */
struct group {
    struct order *first;
    struct order *end;
    size_t count;
};

/* The group's order after this one, or its end. */
static struct order *next_in(struct group group, struct order *order)
{
    do {
        order = TAILQ_NEXT(order, link);
    } while (order != group.end && order->is_done);
    return order;
}

/* Stages as many writes from `first` on as it can, and at most `most`. Those that fail are done. */
static struct group stage_group(struct order *first, size_t most, struct table *table)
{
    struct group group = {0};
    for (group.end = first; group.end && group.count < most; group.end = TAILQ_NEXT(group.end, link)) {
        struct order *order = group.end;
        if (order->is_done) {
            continue;
        }
        gputopk_status status = stage(order, table);
        if (status == GPUTOPK_RESOURCE_EXHAUSTED && !order->is_last_try) {
            break;
        }
        order->failure.status = status;
        order->is_done = status != GPUTOPK_OK;
        group.first = group.first || order->is_done ? group.first : order;
        group.count += !order->is_done;
    }
    return group;
}

static gputopk_status commit(struct group group, struct table *table, struct disk_file *file,
                             struct failure *failure)
{
    gputopk_status status = table_prepare(table, failure);
    if (status == GPUTOPK_OK && file) {
        for (struct order *order = group.first; order != group.end; order = next_in(group, order)) {
            record(order, table, file);
        }
        status = disk_file_commit(file, table->version + group.count, failure);
    }
    if (status != GPUTOPK_OK) {
        table_retract(table, group.first->span);
        return status;
    }
    for (struct order *order = group.first; order != group.end; order = next_in(group, order)) {
        apply(order, table);
    }
    table->storage->writes += group.count;
    table->storage->commits++;
    return GPUTOPK_OK;
}

/* The fetches come first. That keeps each client's order, since it sends none while it has writes waiting.
 * If a commit fails, each of its writes is tried alone, so that it fails only for a reason of its own. */
struct snapshot *orders_carry_out(struct order_list *orders, struct table *table, struct disk_file *file)
{
    struct order *next = NULL;
    TAILQ_FOREACH (next, orders, link) {
        if (next->kind == ORDER_FETCH) {
            fetch_by_id(table, next->ids, next->fetched);
            next->is_done = true;
        }
    }
    uint64_t version = table->version;
    size_t most = SIZE_MAX;
    next = TAILQ_FIRST(orders);
    for (struct group group; (group = stage_group(next, most, table)).count;) {
        struct failure failure;
        next = group.end;
        if (commit(group, table, file, &failure) == GPUTOPK_OK) {
            continue;
        }
        if (group.count > 1) {
            most = 1;
            next = group.first;
        } else {
            group.first->failure = failure;
            group.first->is_done = true;
        }
    }
    return table->version == version ? NULL : table_publish(table);
}
