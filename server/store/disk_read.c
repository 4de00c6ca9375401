/* Opening a file and checking all of it. SQLite has no checksums, so each row has one of ours; their sum
 * finds a row that is missing, or that is whole but of another version. */
#include "server/store/disk_file.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

static bool read_blob(sqlite3_stmt *row, int column, void *to, size_t size)
{
    const void *blob = sqlite3_column_blob(row, column);
    if (blob && (size_t)sqlite3_column_bytes(row, column) == size) {
        memcpy(to, blob, size);
        return true;
    }
    return size == 0;
}

/* Of a row that begins with the id and the place. */
static uint64_t entry_checksum(sqlite3_stmt *row)
{
    const int64_t entry[] = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
    return XXH3_64bits(entry, sizeof entry);
}

static bool read_row(struct disk_file *file, const struct disk_rows *rows, int64_t index)
{
    sqlite3_stmt *row = file->statements[DISK_SCAN];
    if (!disk_sql_step(file, row)) {
        return disk_format_damaged(file, "it has %" PRId64 " of its %" PRId64 " rows", file->pending.count,
                                   file->committed.count);
    }
    size_t vector_size = collection_vector_size(&file->settings);
    char *vector = (char *)rows->vectors + (size_t)index * vector_size;
    int64_t columns[1 + COLLECTION_MAX_ATTRIBUTES] = {sqlite3_column_int64(row, 0)};
    uint64_t checksum = (uint64_t)sqlite3_column_int64(row, 2);
    if (!read_blob(row, 3, columns + 1, file->settings.attribute_count * sizeof *columns) ||
        !read_blob(row, 4, vector, vector_size) || disk_format_checksum(file, columns, vector) != checksum) {
        return disk_sql_check(file, sqlite3_errcode(file->db)) &&
               disk_format_damaged(file, "the row with id %" PRId64 " does not match its checksum",
                                   columns[0]);
    }
    for (uint32_t i = 0; i <= file->settings.attribute_count; i++) {
        rows->columns[i * rows->stride + index] = columns[i];
    }
    file->index_checksum += entry_checksum(row);
    file->pending.count++;
    file->pending.checksum += checksum;
    return true;
}

/* Writes will trust the index of ids. This also proves that no id comes twice. */
static void check_index(struct disk_file *file)
{
    sqlite3_stmt *entry = NULL;
    disk_sql_prepare(file, "SELECT id, place FROM rows WHERE place NOT IN removed ORDER BY id", &entry);
    uint64_t checksum = 0;
    bool rises = true;
    while (rises && disk_sql_step(file, entry)) {
        rises = sqlite3_column_int64(entry, 0) > file->last_id;
        file->last_id = sqlite3_column_int64(entry, 0);
        checksum += entry_checksum(entry);
    }
    sqlite3_finalize(entry);
    if (!rises || checksum != file->index_checksum) {
        disk_format_damaged(file, "its index does not match its rows");
    }
}

static void finish_if_all_read(struct disk_file *file)
{
    if (file->is_checked || file->pending.count < file->committed.count) {
        return;
    }
    if (disk_sql_step(file, file->statements[DISK_SCAN]) ||
        file->pending.checksum != file->committed.checksum) {
        disk_format_damaged(file, "its rows are not those of version %" PRIu64, file->committed.version);
    }
    sqlite3_reset(file->statements[DISK_SCAN]);
    check_index(file);
    file->has_marks = disk_sql_integer(file, "SELECT EXISTS (SELECT place FROM removed)");
    file->is_checked = disk_sql_run(file, "COMMIT");
    if (file->is_checked && file->access == DISK_WRITE) {
        disk_file_start_writing(file);
    }
    sqlite3_db_release_memory(file->db);
}

gputopk_status disk_file_read(struct disk_file *file, const struct disk_rows *rows, struct failure *failure)
{
    for (int64_t i = 0; i < rows->count && read_row(file, rows, i); i++) {
    }
    finish_if_all_read(file);
    if (!disk_file_is_ok(file)) {
        *failure = file->failure;
    }
    return file->failure.status;
}

struct disk_file *disk_file_open_path(const char *path, enum disk_access access, struct failure *failure)
{
    struct disk_file *file = disk_sql_open(path, access);
    if (!file) {
        disk_fail(failure, ENOMEM, "read the file");
        return NULL;
    }
    if (disk_format_open(file)) {
        finish_if_all_read(file);
    }
    if (!disk_file_is_ok(file)) {
        *failure = file->failure;
        disk_file_close(file);
        return NULL;
    }
    return file;
}

struct disk_file *disk_file_open(struct disk_folder *folder, const struct collection_name *name,
                                 struct disk_summary *summary, struct failure *failure)
{
    struct disk_path path = disk_folder_path(folder, name);
    enum disk_access access = folder->is_read_only ? DISK_READ_STILL : DISK_WRITE;
    struct disk_file *file = disk_file_open_path(path.text, access, failure);
    if (!file && failure->status == GPUTOPK_RESOURCE_EXHAUSTED && !folder->is_read_only) {
        disk_reserve_borrow(folder); /* for the log's index */
        file = disk_file_open_path(path.text, access, failure);
        disk_reserve_return(folder);
    }
    if (file) {
        file->folder = folder;
        *summary = (struct disk_summary){file->settings, file->committed.version, file->committed.count};
        summary->settings.name = *name;
    }
    return file;
}
