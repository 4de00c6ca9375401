/* One collection's SQLite file, as the modules behind disk.h share it. docs/storage.md has the format. */
#ifndef SERVER_STORE_DISK_FILE_H
#define SERVER_STORE_DISK_FILE_H

#include "server/store/disk_folder.h"
#include "server/store/disk_gather.h"

#include <semaphore.h>
#include <sqlite3.h>

enum { DISK_APPLICATION_ID = 0x67746f70 /* "gtop" */, DISK_FORMAT = 1 };

/* Another process holds a file's locks only for a moment, as when it opens the log. */
enum { DISK_BUSY_TIMEOUT_MS = 5000 };

/* In KiB: enough for the index of a million ids. It is given back after a commit, unless a load goes on. */
#define DISK_WRITING_CACHE "PRAGMA cache_size = -32768;"

enum disk_access {
    DISK_WRITE,
    DISK_READ_LIVE,  /* beside a daemon that may be writing */
    DISK_READ_STILL, /* with no writer, and perhaps no right to write beside it */
    DISK_DRAFT,      /* neither logged nor synced */
};

enum disk_statement {
    DISK_SCAN,
    DISK_FIND,
    DISK_PUT,
    DISK_MARK,
    DISK_UNMARK,
    DISK_SET_TOTALS,
    DISK_PAGES,
    DISK_STATEMENTS
};

/* What a commit changes in the table `collection`. */
struct disk_totals {
    uint64_t version;
    int64_t count;
    uint64_t checksum; /* the sum of the rows' */
};

struct disk_file {
    struct disk_folder *folder; /* of a daemon's file */
    enum disk_access access;
    sqlite3 *db;
    int fd; /* for growing the file, or -1. Closing it drops SQLite's locks, so it outlasts `db` */
    sqlite3_stmt *statements[DISK_STATEMENTS];
    struct collection_settings settings;
    int64_t page_size;
    struct disk_totals committed;
    struct disk_totals pending; /* of the rows read so far, and later of the open transaction */
    struct failure failure;     /* the first since the last commit */

    int64_t last_id;         /* no row has a greater one, of those read or put */
    uint64_t index_checksum; /* of the ids and places of the rows read */
    bool is_checked;         /* every row has been read, so the file may be changed */

    bool is_in_transaction;
    struct disk_gatherer *gatherer; /* of that transaction */
    bool has_puts;
    bool has_marks;    /* the table `removed` may have rows */
    int64_t *removals; /* those since the last put, which the commit may have to try twice */
    size_t removal_count;
    int64_t log_pages;

    bool is_lent; /* `db` and `log_pages` are the borrower's, until disk_sql_reclaim() */
    pthread_t borrower;
    sem_t recall; /* which ends the borrower's wait */

    char path[];
};

static inline bool disk_file_is_ok(const struct disk_file *file)
{
    return file->failure.status == GPUTOPK_OK;
}

/* ---- disk_sql.c. These do nothing once the file has a failure, and are false if it has one by their end. */

/* Is NULL only for want of memory. */
struct disk_file *disk_sql_open(const char *path, enum disk_access access);

/* Takes SQLite's result, with errno as it left it, as the file's failure. */
bool disk_sql_check(struct disk_file *file, int result);

__attribute__((format(printf, 2, 3))) bool disk_sql_run(struct disk_file *file, const char *format, ...);
bool disk_sql_prepare(struct disk_file *file, const char *sql, sqlite3_stmt **statement);

/* Is true if there is a row. */
bool disk_sql_step(struct disk_file *file, sqlite3_stmt *statement);

/* Runs a statement to its first row, and is true if it has one, whose first column goes to `value`. */
bool disk_sql_once(struct disk_file *file, sqlite3_stmt *statement, int64_t *value);
int64_t disk_sql_integer(struct disk_file *file, const char *sql);

/* Waits for the checkpoint that the last commit started, if any. */
void disk_sql_reclaim(struct disk_file *file);

/* SQLite's handle of the file, or of its log. */
sqlite3_file *disk_sql_handle(const struct disk_file *file, bool of_log);

/* ---- disk_format.c ---- */

/* Makes the tables in an empty file. */
bool disk_format_create(struct disk_file *file, const struct collection_settings *settings);

/* Reads the settings and totals, in a transaction that stays open for the rows. */
bool disk_format_open(struct disk_file *file);

bool disk_format_set_totals(struct disk_file *file, const struct disk_totals *totals);

/* `columns` is the id and then the attributes. */
uint64_t disk_format_checksum(const struct disk_file *file, const int64_t *columns, const void *vector);

/* Is false, having failed with "the file is damaged: ..." unless it had a failure already. */
__attribute__((format(printf, 2, 3))) bool disk_format_damaged(struct disk_file *file, const char *format,
                                                               ...);

/* ---- disk_read.c ---- */

/* As disk_file_open(), for any path. The settings have the name that the file was made with. */
struct disk_file *disk_file_open_path(const char *path, enum disk_access access, struct failure *failure);

/* ---- disk_write.c ---- */

/* Sets up a file whose rows have all been checked for writing. */
bool disk_file_start_writing(struct disk_file *file);

/* ---- disk_copy.c ---- */

/* Makes a new file at `path` in the folder, with the rows and version of `source`, which has just been
 * opened; or an empty one if that is NULL. */
gputopk_status disk_file_make(struct disk_folder *folder, const char *path,
                              const struct collection_settings *settings, struct disk_file *source,
                              struct failure *failure);

#endif
