/* Transactions, and what keeps them possible on a full disk.
 *
 * A commit goes to SQLite's log, which a checkpoint later copies to the file and so makes reusable. The file
 * is grown before a put commits, so that the checkpoint never lacks room.
 *
 * Deleting rows takes as much log as they fill. So a removal only marks its rows, a few bytes each, and once
 * it has committed the rows are swept out in as many steps as the room allows. Both may borrow the folder's
 * reserve. */
#include "server/store/disk_file.h"

#include "server/base/sizes.h"
#include "server/base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    CHECKPOINT_BYTES = 16 * MIB, /* of log */
    KEPT_LOG_BYTES = 80 * MIB,   /* writing over a log is faster than growing one */
    KEPT_CACHE_MS = 250, /* after a checkpoint: a load's next write would have to fault it all in again */
    GROWTH_BYTES = 128 * KIB,
    SWEPT_ROWS = 16384, /* at a time, if there is room */
    MARK_BYTES = 16,    /* the most that a row takes in the table `removed` */
};

static int note_log_size(void *context, sqlite3 *db, const char *schema, int pages)
{
    (void)db, (void)schema;
    ((struct disk_file *)context)->log_pages = pages;
    return SQLITE_OK;
}

bool disk_file_start_writing(struct disk_file *file)
{
    sqlite3_wal_hook(file->db, note_log_size, file); /* in place of SQLite's own checkpoints */
    sqlite3_db_config(file->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return disk_sql_run(
        file,
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;" DISK_WRITING_CACHE
        "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = %d",
        KEPT_LOG_BYTES);
}

/* A failure loses nothing, and the next commit tries again. While a backup reads, it copies what it can. */
static void checkpoint(struct disk_file *file, bool frees_log)
{
    int pages = 0;
    int copied = 0;
    if (sqlite3_wal_checkpoint_v2(file->db, NULL, SQLITE_CHECKPOINT_PASSIVE, &pages, &copied) == SQLITE_OK &&
        copied == pages) {
        file->log_pages = 0;
        if (frees_log) {
            sqlite3_busy_timeout(file->db, 0);
            sqlite3_wal_checkpoint_v2(file->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
            sqlite3_busy_timeout(file->db, DISK_BUSY_TIMEOUT_MS);
        }
    }
}

static bool is_checkpoint_due(const struct disk_file *file)
{
    return file->log_pages * file->page_size >= CHECKPOINT_BYTES;
}

static void *run_checkpoint(void *context)
{
    struct disk_file *file = context;
    checkpoint(file, false);
    struct timespec until = thread_timespec(thread_now_ns() + KEPT_CACHE_MS * MILLISECOND_NS);
    if (sem_clockwait(&file->recall, CLOCK_MONOTONIC, &until) != 0) {
        sqlite3_db_release_memory(file->db);
    }
    return NULL;
}

/* Lends the connection to a thread, so that the caller can reply and prepare its next write meanwhile. */
static void start_checkpoint(struct disk_file *file)
{
    sem_init(&file->recall, 0, 0);
    file->is_lent = pthread_create(&file->borrower, NULL, run_checkpoint, file) == 0;
    if (!file->is_lent) {
        sem_destroy(&file->recall);
        checkpoint(file, false);
    }
}

/* ---- Ending a transaction ---- */

/* A commit whose sync failed lies whole in the log, where a recovery would find it. This cuts the log back to
 * the last frame that its index counts, by the layouts of sqlite.org/walformat.html. */
static bool cut_log(const struct disk_file *file)
{
    enum { INDEX_BYTES = 32768, FRAME_COUNT_AT = 4, LOG_HEADER = 32, FRAME_HEADER = 24 };
    sqlite3_file *handle = disk_sql_handle(file, false);
    sqlite3_file *log = disk_sql_handle(file, true);
    volatile void *index = NULL;
    sqlite3_int64 size = 0;
    if (handle->pMethods->xShmMap(handle, 0, INDEX_BYTES, 0, &index) != SQLITE_OK || !index ||
        log->pMethods->xFileSize(log, &size) != SQLITE_OK) {
        return false;
    }
    int64_t frames = ((volatile uint32_t *)index)[FRAME_COUNT_AT];
    int64_t end = frames ? LOG_HEADER + frames * (FRAME_HEADER + file->page_size) : 0;
    return size <= end || (log->pMethods->xTruncate(log, end) == SQLITE_OK &&
                           log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) == SQLITE_OK);
}

static void roll_back(struct disk_file *file)
{
    if (!sqlite3_get_autocommit(file->db)) {
        sqlite3_exec(file->db, "ROLLBACK", NULL, NULL, NULL);
    }
    if (file->access != DISK_WRITE) {
        return;
    }
    if (!cut_log(file)) {
        struct failure cause = file->failure;
        failure_set(&file->failure, GPUTOPK_INTERNAL,
                    "%s; nor could the write be erased, so it may yet appear after a crash", cause.text);
    }
    if (file->failure.status == GPUTOPK_RESOURCE_EXHAUSTED) {
        checkpoint(file, true);
    }
}

static bool begin(struct disk_file *file)
{
    if (!file->is_in_transaction) {
        disk_sql_reclaim(file);
        file->is_in_transaction = true;
        file->pending = file->committed;
        if (!sqlite3_get_autocommit(file->db)) { /* the last rollback found no memory */
            disk_sql_run(file, "ROLLBACK");
        }
        if (disk_sql_run(file, "BEGIN IMMEDIATE") && file->access == DISK_WRITE) {
            file->gatherer = disk_gather_start(disk_sql_handle(file, true));
            disk_sql_check(file, file->gatherer ? SQLITE_OK : SQLITE_NOMEM);
        }
    }
    return disk_file_is_ok(file);
}

static bool end(struct disk_file *file)
{
    file->is_in_transaction = false;
    bool is_done = disk_sql_run(file, "COMMIT");
    disk_gather_stop(&file->gatherer);
    if (!is_done) {
        roll_back(file);
        return false;
    }
    file->committed = file->pending;
    return true;
}

/* With room to mark every row as removed, in case it is a limit on the file's size that is near. */
static void grow_file(struct disk_file *file)
{
    int64_t pages = 0;
    if (!disk_sql_once(file, file->statements[DISK_PAGES], &pages)) {
        return;
    }
    file->fd = file->fd >= 0 ? file->fd : open(file->path, O_WRONLY | O_CLOEXEC);
    off_t before = file->fd >= 0 ? lseek(file->fd, 0, SEEK_END) : -1;
    int error = before < 0 ? errno : 0;
    off_t size = roundup((pages + 2) * file->page_size + file->pending.count * MARK_BYTES, GROWTH_BYTES);
    if (error == 0 && size > before) {
        error = posix_fallocate(file->fd, before, size - before);
        error = error && ftruncate(file->fd, before) != 0 ? errno : error;
    }
    if (error != 0) {
        disk_fail(&file->failure, error, "write to the disk");
    }
}

/* ---- Rows ---- */

static void run_for_id(struct disk_file *file, enum disk_statement which, int64_t id)
{
    sqlite3_bind_int64(file->statements[which], 1, id);
    disk_sql_once(file, file->statements[which], &(int64_t){0});
}

/* Takes a row out of the totals, if there is one. */
static bool discount(struct disk_file *file, int64_t id)
{
    if (id > file->last_id) {
        return false;
    }
    int64_t checksum = 0;
    sqlite3_bind_int64(file->statements[DISK_FIND], 1, id);
    bool found = disk_sql_once(file, file->statements[DISK_FIND], &checksum);
    file->pending.count -= found;
    file->pending.checksum -= (uint64_t)checksum;
    return found;
}

static void mark_removals(struct disk_file *file)
{
    for (size_t i = 0; i < file->removal_count && disk_file_is_ok(file); i++) {
        if (discount(file, file->removals[i])) {
            file->has_marks = true;
            run_for_id(file, DISK_MARK, file->removals[i]);
        }
    }
}

static void put_row(struct disk_file *file, const struct disk_rows *rows, int64_t index)
{
    int64_t columns[1 + COLLECTION_MAX_ATTRIBUTES];
    for (uint32_t i = 0; i <= file->settings.attribute_count; i++) {
        columns[i] = rows->columns[i * rows->stride + index];
    }
    if (!discount(file, columns[0]) && file->has_marks) {
        run_for_id(file, DISK_UNMARK, columns[0]);
    }
    size_t vector_size = collection_vector_size(&file->settings);
    const char *vector = (const char *)rows->vectors + (size_t)index * vector_size;
    uint64_t checksum = disk_format_checksum(file, columns, vector);
    file->last_id = MAX(file->last_id, columns[0]);
    file->pending.count++;
    file->pending.checksum += checksum;

    sqlite3_stmt *put = file->statements[DISK_PUT];
    sqlite3_bind_int64(put, 2, (int64_t)checksum);
    sqlite3_bind_blob64(put, 3, columns + 1, file->settings.attribute_count * sizeof *columns, SQLITE_STATIC);
    sqlite3_bind_blob64(put, 4, vector, vector_size, SQLITE_STATIC);
    run_for_id(file, DISK_PUT, columns[0]);
}

void disk_file_put(struct disk_file *file, const struct disk_rows *rows)
{
    if (!file->has_puts && file->access == DISK_WRITE && disk_file_is_ok(file)) {
        disk_reserve_keep(file->folder, &file->failure);
    }
    file->has_puts = true;
    begin(file);
    mark_removals(file);
    file->removal_count = 0;
    for (int64_t i = 0; i < rows->count && disk_file_is_ok(file); i++) {
        put_row(file, rows, i);
    }
}

void disk_file_remove(struct disk_file *file, const int64_t *ids, size_t count)
{
    if (count == 0 || !disk_file_is_ok(file)) {
        return;
    }
    int64_t *removals = realloc(file->removals, (file->removal_count + count) * sizeof *ids);
    if (!removals) {
        disk_fail(&file->failure, ENOMEM, "write to the disk");
        return;
    }
    memcpy(removals + file->removal_count, ids, count * sizeof *ids);
    file->removals = removals;
    file->removal_count += count;
}

/* ---- Committing ---- */

static bool commit(struct disk_file *file, uint64_t version)
{
    begin(file);
    mark_removals(file);
    file->pending.version = version;
    if (disk_format_set_totals(file, &file->pending) && file->has_puts && file->access == DISK_WRITE) {
        grow_file(file);
    }
    return end(file);
}

static bool sweep_some(struct disk_file *file, int64_t count)
{
    begin(file);
    disk_sql_run(file,
                 "DELETE FROM rows WHERE place IN (SELECT place FROM removed ORDER BY 1 LIMIT %" PRId64 ");"
                 "DELETE FROM removed WHERE place IN (SELECT place FROM removed ORDER BY 1 LIMIT %" PRId64
                 ")",
                 count, count);
    bool has_more = disk_sql_integer(file, "SELECT EXISTS (SELECT place FROM removed)");
    if (!end(file)) {
        return false;
    }
    file->has_marks = has_more;
    if (is_checkpoint_due(file)) {
        checkpoint(file, false);
    }
    return true;
}

/* Is false if the disk had no room to sweep even one row. What a failure leaves waits for the next commit. */
static bool sweep(struct disk_file *file)
{
    int64_t before = 0;
    int64_t after = 0;
    disk_sql_once(file, file->statements[DISK_PAGES], &before);
    int64_t count = SWEPT_ROWS;
    while (file->has_marks && count > 0) {
        if (!sweep_some(file, count)) {
            if (file->failure.status != GPUTOPK_RESOURCE_EXHAUSTED) {
                return true;
            }
            file->failure.status = GPUTOPK_OK;
            count /= 2;
        }
    }
    /* The file shrinks only at a checkpoint. */
    if (disk_sql_once(file, file->statements[DISK_PAGES], &after) &&
        (before - after) * file->page_size >= GROWTH_BYTES) {
        checkpoint(file, true);
    }
    return !file->has_marks;
}

gputopk_status disk_file_commit(struct disk_file *file, uint64_t version, struct failure *failure)
{
    bool is_done = commit(file, version);
    bool needs_reserve = is_done ? file->has_marks && !sweep(file)
                                 : file->failure.status == GPUTOPK_RESOURCE_EXHAUSTED && !file->has_puts &&
                                       file->access == DISK_WRITE;
    if (needs_reserve) {
        disk_reserve_borrow(file->folder);
        file->failure.status = GPUTOPK_OK;
        is_done = is_done || commit(file, version);
        if (is_done) {
            sweep(file);
            checkpoint(file, true);
        }
        disk_reserve_return(file->folder);
    }
    if (!is_done) {
        *failure = file->failure;
    }
    free(file->removals);
    file->removals = NULL;
    file->removal_count = 0;
    file->has_puts = false;
    file->failure.status = GPUTOPK_OK;
    if (is_done && is_checkpoint_due(file)) {
        start_checkpoint(file);
    }
    if (!file->is_lent) {
        sqlite3_db_release_memory(file->db);
    }
    return is_done ? GPUTOPK_OK : failure->status;
}

gputopk_status disk_file_drop(struct disk_file *file, struct failure *failure)
{
    disk_sql_reclaim(file);
    if (disk_folder_remove(file->folder, file->path, failure) != GPUTOPK_OK) {
        return failure->status;
    }
    sqlite3_db_config(file->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    disk_file_close(file);
    return GPUTOPK_OK;
}
