#include "server/store/store.h"

#include "proto/size.h"
#include "server/base/container.h"
#include "server/base/log.h"

#include <stdlib.h>

enum { TENDING_MS = 250 };

/* ---- Names ---- */

/* The place of the first collection whose name is not before this one. */
static size_t place_of(const struct store *store, const struct collection_name *name)
{
    size_t low = 0;
    for (size_t high = store->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(store->collections[middle]->settings.name.text, name->text) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

struct collection *store_find(const struct store *store, const struct collection_name *name)
{
    size_t place = place_of(store, name);
    struct collection *found = place < store->count ? store->collections[place] : NULL;
    return found && strcmp(found->settings.name.text, name->text) == 0 ? found : NULL;
}

const struct failure *store_find_unloaded(const struct store *store, const struct collection_name *name)
{
    for (size_t i = 0; i < store->unloaded_count; i++) {
        if (strcmp(store->unloaded[i].name.text, name->text) == 0) {
            return &store->unloaded[i].failure;
        }
    }
    return NULL;
}

gputopk_status store_explain_absence(const struct store *store, const struct collection_name *name,
                                     struct failure *failure)
{
    const struct failure *why = store_find_unloaded(store, name);
    return why ? failure_set(failure, GPUTOPK_NOT_FOUND, "collection: %s could not be loaded: %s", name->text,
                             why->text)
               : failure_set(failure, GPUTOPK_NOT_FOUND, "collection: there is none called %s", name->text);
}

static void insert(struct store *store, struct collection *collection)
{
    size_t place = place_of(store, &collection->settings.name);
    for (size_t i = store->count++; i > place; i--) {
        store->collections[i] = store->collections[i - 1];
    }
    store->collections[place] = collection;
}

void store_remove(struct store *store, struct collection *collection)
{
    store->count--;
    for (size_t i = place_of(store, &collection->settings.name); i < store->count; i++) {
        store->collections[i] = store->collections[i + 1];
    }
    collection_release(&collection);
}

gputopk_status store_check_count(size_t count, struct failure *failure)
{
    return count < STORE_MAX_COLLECTIONS
               ? GPUTOPK_OK
               : failure_set(failure, GPUTOPK_RESOURCE_EXHAUSTED,
                             "the daemon has its limit of %d collections", STORE_MAX_COLLECTIONS);
}

/* ---- Loading and creating ---- */

static struct store *of_errand(struct errand *errand)
{
    return CONTAINER_OF(errand, struct store, errand);
}

static void become_idle(struct store *store)
{
    store->is_busy = false;
    if (store->loads_again) {
        store_load(store);
    }
    store->on_idle(store->context);
}

static void load(struct errand *errand)
{
    load_files(of_errand(errand), &of_errand(errand)->load);
}

static void take_files(struct store *store, struct loaded *files, size_t count)
{
    free(store->unloaded);
    store->unloaded = files;
    store->unloaded_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (files[i].collection) {
            insert(store, files[i].collection);
            collection_tend(files[i].collection);
        } else {
            files[store->unloaded_count++] = files[i];
        }
    }
}

/* A folder that cannot be listed at the start is tried again, since its collections must not seem absent. */
static void on_loaded(struct errand *errand)
{
    struct store *store = of_errand(errand);
    free(store->load.known);
    if (store->load.failure.status == GPUTOPK_OK) {
        take_files(store, store->load.files, store->load.file_count);
        store->is_loading &= store->is_stopping;
    } else {
        log_limited(LOG_LEVEL_ERROR, "cannot load the collections: %s", store->load.failure.text);
        store_tend_later(store);
    }
    become_idle(store);
}

void store_load(struct store *store)
{
    store->loads_again = store->is_busy;
    if (!store->folder || store->is_busy || store->is_stopping) {
        return;
    }
    struct collection_name *known = calloc(store->count + 1, sizeof *known);
    if (!known) {
        log_limited(LOG_LEVEL_ERROR, "cannot load the collections: out of memory");
        store_tend_later(store);
        return;
    }
    for (size_t i = 0; i < store->count; i++) {
        known[i] = store->collections[i]->settings.name;
    }
    store->load = (struct load){.known = known, .known_count = store->count};
    store->is_busy = true;
    mailbox_run(store->mailbox, &store->errand, ERRAND_STORE, load, on_loaded);
}

static void create(struct errand *errand)
{
    struct store *store = of_errand(errand);
    struct creation *creation = &store->creation;
    struct collection *collection = collection_create(store, &creation->settings);
    if (!collection) {
        failure_set(&creation->failure, GPUTOPK_OVERLOADED, "out of memory");
        return;
    }
    if (table_prepare(&collection->table, &creation->failure) != GPUTOPK_OK ||
        (store->folder &&
         !(collection->file = disk_file_create(store->folder, &creation->settings, &creation->failure)))) {
        collection_destroy(collection);
        return;
    }
    collection->snapshot = table_publish(&collection->table);
    creation->collection = collection;
}

/* A file that could not be loaded must have been taken away, if its name can be created. */
static void forget_unloaded(struct store *store, const struct collection_name *name)
{
    const struct failure *why = store_find_unloaded(store, name);
    if (why) {
        *CONTAINER_OF(why, struct loaded, failure) = store->unloaded[--store->unloaded_count];
    }
}

static void on_created(struct errand *errand)
{
    struct store *store = of_errand(errand);
    const struct creation *creation = &store->creation;
    if (creation->collection) {
        insert(store, creation->collection);
        forget_unloaded(store, &creation->settings.name);
    }
    creation->done(creation->context, creation->collection, &creation->failure);
    become_idle(store);
}

void store_create(struct store *store, const struct creation *creation)
{
    store->creation = *creation;
    store->is_busy = true;
    mailbox_run(store->mailbox, &store->errand, ERRAND_STORE, create, on_created);
}

/* ---- Upkeep ---- */

static void on_tending(uv_timer_t *timer)
{
    struct store *store = CONTAINER_OF(timer, struct store, tending);
    if (store->is_loading) {
        store_load(store);
    }
    for (size_t i = 0; i < store->count; i++) {
        collection_tend(store->collections[i]);
    }
}

void store_tend_later(struct store *store)
{
    if (!uv_is_active((uv_handle_t *)&store->tending)) {
        uv_timer_start(&store->tending, on_tending, TENDING_MS, 0);
    }
}

/* ---- Starting and stopping ---- */

bool store_open_folder(struct store *store, const struct options *options)
{
    struct failure failure;
    if (options->data_dir &&
        !(store->folder = disk_folder_open(options->data_dir, options->read_only, &failure))) {
        log_error("cannot use --data-dir %s: %s", options->data_dir, failure.text);
        return false;
    }
    return true;
}

bool store_start(struct store *store, uv_loop_t *loop, struct engine *engine, const struct options *options)
{
    struct storage *storage = &store->storage;
    uv_timer_init(loop, &store->tending);
    room_init(&store->room, loop);
    if (!storage_open(storage, engine, options->max_collection_bytes, options->max_collection_gpu_bytes)) {
        log_error("cannot start: out of memory or threads");
        return false;
    }
    log_info("collections may take %s of host memory", size_format(storage->host.size).text);
    for (size_t gpu = 0; gpu < storage->gpu_count; gpu++) {
        log_info("and %zu MiB on GPU %d", storage->gpus[gpu].size >> 20, engine_gpu_at(engine, gpu)->ordinal);
    }
    store->is_loading = store->folder != NULL;
    store_load(store);
    return true;
}

void store_stop(struct store *store)
{
    store->is_stopping = true;
}

void store_close(struct store *store)
{
    while (store->count) {
        collection_destroy(store->collections[--store->count]);
    }
    free(store->unloaded);
    storage_close(&store->storage);
    disk_folder_close(store->folder);
}
