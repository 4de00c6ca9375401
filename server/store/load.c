#include "server/store/load.h"

#include "server/base/log.h"
#include "server/base/sizes.h"
#include "server/base/thread.h"
#include "server/store/store.h"

#include <inttypes.h>
#include <stdlib.h>

#define PROGRESS_NS (5 * SECOND_NS)

static gputopk_status read_rows(struct collection *collection, struct row_span span, struct failure *failure)
{
    int64_t count = span.count;
    uint64_t logged_ns = thread_now_ns();
    for (struct run run = {0}; table_next_run(&collection->table, &span, &run);) {
        if (collection->store->is_stopping) {
            return failure_set(failure, GPUTOPK_UNAVAILABLE, "the daemon is stopping");
        }
        if (thread_now_ns() - logged_ns >= PROGRESS_NS) {
            log_info("loading %s: %" PRId64 " of %" PRId64 " vectors", collection->settings.name.text,
                     run.before, count);
            logged_ns = thread_now_ns();
        }
        struct disk_rows rows = {segment_vector(run.segment, run.first),
                                 segment_column(run.segment, 0) + run.first, run.segment->capacity,
                                 run.count};
        if (disk_file_read(collection->file, &rows, failure) != GPUTOPK_OK) {
            return failure->status;
        }
    }
    return GPUTOPK_OK;
}

static gputopk_status fill(struct collection *collection, const struct disk_summary *summary,
                           struct failure *failure)
{
    struct table *table = &collection->table;
    struct row_span span;
    if (table_extend(table, summary->count, EXTEND_TO_LOAD, &span, failure) != GPUTOPK_OK ||
        read_rows(collection, span, failure) != GPUTOPK_OK || table_prepare(table, failure) != GPUTOPK_OK) {
        return failure->status;
    }
    table->version = summary->version;
    table_adopt(table, span);
    collection->snapshot = table_publish(table);
    return GPUTOPK_OK;
}

static struct collection *load_file(struct store *store, const struct collection_name *name,
                                    struct failure *failure)
{
    uint64_t started_ns = thread_now_ns();
    struct disk_summary summary;
    struct disk_file *file = disk_file_open(store->folder, name, &summary, failure);
    if (!file) {
        return NULL;
    }
    struct collection *collection = collection_create(store, &summary.settings);
    if (!collection) {
        disk_file_close(file);
        failure_set(failure, GPUTOPK_OVERLOADED, "out of memory");
        return NULL;
    }
    collection->file = file;
    if (fill(collection, &summary, failure) != GPUTOPK_OK) {
        collection_destroy(collection);
        return NULL;
    }
    log_info("loaded %s: %" PRId64 " vectors at version %" PRIu64 ", in %.1f s", name->text, summary.count,
             summary.version, (double)(thread_now_ns() - started_ns) / SECOND_NS);
    return collection;
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(((const struct collection_name *)one)->text, ((const struct collection_name *)other)->text);
}

void load_files(struct store *store, struct load *load)
{
    struct collection_name *names = NULL;
    size_t count = 0, held = load->known_count;
    if (disk_folder_list(store->folder, &names, &count, &load->failure) != GPUTOPK_OK) {
        return;
    }
    load->files = calloc(count + 1, sizeof *load->files);
    if (!load->files) {
        failure_set(&load->failure, GPUTOPK_OVERLOADED, "out of memory");
    }
    for (size_t i = 0; load->files && i < count && !store->is_stopping; i++) {
        if (bsearch(&names[i], load->known, load->known_count, sizeof *names, compare_names)) {
            continue;
        }
        struct loaded *file = &load->files[load->file_count++];
        file->name = names[i];
        if (store_check_count(held, &file->failure) == GPUTOPK_OK) {
            file->collection = load_file(store, &file->name, &file->failure);
        }
        held += file->collection != NULL;
        if (!file->collection && !store->is_stopping) {
            log_error("cannot load %s, whose file is left as it is: %s", file->name.text, file->failure.text);
        }
    }
    free(names);
}
