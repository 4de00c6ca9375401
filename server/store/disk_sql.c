/* Connections to SQLite, whose first failure is kept so that a caller need check only at the end. */
#include "server/store/disk_file.h"

#include "server/base/sizes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Starts each full extent on its way to the disk, which would otherwise be idle until the sync. */
static ssize_t write_eagerly(int fd, const void *bytes, size_t size, off64_t offset)
{
    enum { EXTENT = 2 * MIB };
    ssize_t written = pwrite64(fd, bytes, size, offset);
    if (written > 0 && offset % EXTENT + written >= EXTENT) {
        sync_file_range(fd, offset - offset % EXTENT, EXTENT, SYNC_FILE_RANGE_WRITE);
    }
    return written;
}

static void configure_library(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* or all collections would allocate behind one mutex */
    sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    if (system && system->xSetSystemCall) {
        system->xSetSystemCall(system, "pwrite64", (sqlite3_syscall_ptr)write_eagerly);
    }
}

/* Only a URI can ask for a file to be read without locks, and without making others beside it. */
static void make_uri(char *uri, const char *path, enum disk_access access_mode)
{
    uri = stpcpy(uri, "file:");
    for (const char *c = path; *c; c++) {
        uri += sprintf(uri, strchr("%?#", *c) ? "%%%02x" : "%c", *c);
    }
    if (access_mode == DISK_READ_STILL) {
        struct disk_path log = disk_log_path(path, DISK_WAL);
        stpcpy(uri, access(log.text, F_OK) != 0 && errno == ENOENT ? "?immutable=1" : "?vfs=unix-none");
    } else if (access_mode == DISK_DRAFT) {
        stpcpy(uri, "?vfs=unix-none");
    } else {
        /* The default. Without it a commit pads the log after its sync, and the gatherer would lose that. */
        stpcpy(uri, "?psow=1");
    }
}

struct disk_file *disk_sql_open(const char *path, enum disk_access access_mode)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, configure_library);
    struct disk_file *file = calloc(1, sizeof *file + strlen(path) + 1);
    if (!file) {
        return NULL;
    }
    file->access = access_mode;
    file->fd = -1;
    file->last_id = -1;
    stpcpy(file->path, path);
    char uri[3 * PATH_MAX + 32];
    make_uri(uri, path, access_mode);
    bool writes = access_mode == DISK_WRITE || access_mode == DISK_DRAFT;
    int flags =
        SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX | (writes ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY);
    errno = 0;
    if (disk_sql_check(file, sqlite3_open_v2(uri, &file->db, flags, NULL))) {
        sqlite3_busy_timeout(file->db, DISK_BUSY_TIMEOUT_MS);
        sqlite3_db_config(file->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, access_mode != DISK_DRAFT, NULL);
        /* A backup may come from anywhere, and must not bring code with it. */
        sqlite3_db_config(file->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
        sqlite3_db_config(file->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
        sqlite3_db_config(file->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    }
    if (access_mode == DISK_READ_STILL || access_mode == DISK_DRAFT) {
        disk_sql_run(file, "PRAGMA locking_mode = EXCLUSIVE"); /* which keeps the log's index in memory */
    }
    return file;
}

void disk_sql_reclaim(struct disk_file *file)
{
    if (file->is_lent) {
        sem_post(&file->recall);
        pthread_join(file->borrower, NULL);
        sem_destroy(&file->recall);
        file->is_lent = false;
    }
}

void disk_file_close(struct disk_file *file)
{
    if (file) {
        disk_sql_reclaim(file);
        disk_gather_stop(&file->gatherer);
        for (int i = 0; i < DISK_STATEMENTS; i++) {
            sqlite3_finalize(file->statements[i]);
        }
        sqlite3_close(file->db);
        close(file->fd);
        free(file->removals);
        free(file);
    }
}

bool disk_sql_check(struct disk_file *file, int result)
{
    int error = errno;
    int kind = result & 0xff;
    if (!disk_file_is_ok(file) || kind == SQLITE_OK || kind == SQLITE_ROW || kind == SQLITE_DONE) {
        return disk_file_is_ok(file);
    }
    const char *action = file->is_checked ? "write to the disk" : "read the file";
    if (kind == SQLITE_CORRUPT || kind == SQLITE_NOTADB || kind == SQLITE_ERROR) {
        disk_format_damaged(file, "%s",
                            kind == SQLITE_ERROR ? "its tables are not ours" : sqlite3_errstr(kind));
    } else if (kind == SQLITE_NOMEM || kind == SQLITE_FULL) {
        disk_fail(&file->failure, kind == SQLITE_NOMEM ? ENOMEM : ENOSPC, action);
    } else if ((kind == SQLITE_IOERR || kind == SQLITE_CANTOPEN) && error != 0) {
        disk_fail(&file->failure, error, action);
    } else {
        failure_set(&file->failure, GPUTOPK_INTERNAL, "cannot %s: %s", action, sqlite3_errstr(kind));
    }
    return false;
}

bool disk_sql_run(struct disk_file *file, const char *format, ...)
{
    if (!disk_file_is_ok(file)) {
        return false;
    }
    char sql[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sql, sizeof sql, format, arguments);
    va_end(arguments);
    errno = 0;
    return disk_sql_check(file, sqlite3_exec(file->db, sql, NULL, NULL, NULL));
}

bool disk_sql_prepare(struct disk_file *file, const char *sql, sqlite3_stmt **statement)
{
    errno = 0;
    return disk_file_is_ok(file) &&
           disk_sql_check(file, sqlite3_prepare_v2(file->db, sql, -1, statement, NULL));
}

bool disk_sql_step(struct disk_file *file, sqlite3_stmt *statement)
{
    if (!disk_file_is_ok(file)) {
        return false;
    }
    errno = 0;
    int result = sqlite3_step(statement);
    return disk_sql_check(file, result) && result == SQLITE_ROW;
}

bool disk_sql_once(struct disk_file *file, sqlite3_stmt *statement, int64_t *value)
{
    bool found = disk_sql_step(file, statement);
    if (found) {
        *value = sqlite3_column_int64(statement, 0);
    }
    sqlite3_reset(statement);
    return found;
}

int64_t disk_sql_integer(struct disk_file *file, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    int64_t value = 0;
    disk_sql_prepare(file, sql, &statement);
    disk_sql_once(file, statement, &value);
    sqlite3_finalize(statement);
    return value;
}

sqlite3_file *disk_sql_handle(const struct disk_file *file, bool of_log)
{
    sqlite3_file *handle = NULL;
    sqlite3_file_control(file->db, "main", of_log ? SQLITE_FCNTL_JOURNAL_POINTER : SQLITE_FCNTL_FILE_POINTER,
                         &handle);
    return handle;
}
