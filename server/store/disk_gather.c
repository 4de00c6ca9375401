#include "server/store/disk_gather.h"

#include "server/base/container.h"
#include "server/base/sizes.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 64 * KIB }; /* SQLite cannot write 128 KiB at once */

struct disk_gatherer {
    sqlite3_io_methods methods; /* which stand in for the log's own */
    const sqlite3_io_methods *own;
    sqlite3_file *log;
    sqlite3_int64 offset; /* in the log, of the bytes that wait */
    int size;
    char bytes[BLOCK_BYTES];
};

static struct disk_gatherer *gatherer_of(sqlite3_file *log)
{
    return CONTAINER_OF(log->pMethods, struct disk_gatherer, methods);
}

/* After a failure the bytes go on waiting, so that no sync can succeed without them. */
static int flush(struct disk_gatherer *gatherer)
{
    if (gatherer->size == 0) {
        return SQLITE_OK;
    }
    int result = gatherer->own->xWrite(gatherer->log, gatherer->bytes, gatherer->size, gatherer->offset);
    gatherer->size = result == SQLITE_OK ? 0 : gatherer->size;
    return result;
}

static int write_log(sqlite3_file *log, const void *bytes, int size, sqlite3_int64 offset)
{
    struct disk_gatherer *gatherer = gatherer_of(log);
    for (int done = 0; done < size;) {
        sqlite3_int64 at = offset + done;
        if (at != gatherer->offset + gatherer->size || at % BLOCK_BYTES == 0) {
            int result = flush(gatherer);
            if (result != SQLITE_OK) {
                return result;
            }
            gatherer->offset = at;
        }
        int part = (int)count_min(size - done, BLOCK_BYTES - at % BLOCK_BYTES);
        memcpy(gatherer->bytes + gatherer->size, (const char *)bytes + done, (size_t)part);
        gatherer->size += part;
        done += part;
    }
    return SQLITE_OK;
}

static int read_log(sqlite3_file *log, void *bytes, int size, sqlite3_int64 offset)
{
    struct disk_gatherer *gatherer = gatherer_of(log);
    int result = offset + size > gatherer->offset ? flush(gatherer) : SQLITE_OK;
    return result == SQLITE_OK ? gatherer->own->xRead(log, bytes, size, offset) : result;
}

static int sync_log(sqlite3_file *log, int flags)
{
    struct disk_gatherer *gatherer = gatherer_of(log);
    int result = flush(gatherer);
    return result == SQLITE_OK ? gatherer->own->xSync(log, flags) : result;
}

struct disk_gatherer *disk_gather_start(sqlite3_file *log)
{
    struct disk_gatherer *gatherer = malloc(sizeof *gatherer);
    if (gatherer) {
        gatherer->own = log->pMethods;
        gatherer->methods = *log->pMethods;
        gatherer->methods.xWrite = write_log;
        gatherer->methods.xRead = read_log;
        gatherer->methods.xSync = sync_log;
        gatherer->log = log;
        gatherer->offset = gatherer->size = 0;
        log->pMethods = &gatherer->methods;
    }
    return gatherer;
}

void disk_gather_stop(struct disk_gatherer **gatherer)
{
    if (*gatherer) {
        (*gatherer)->log->pMethods = (*gatherer)->own;
        free(*gatherer);
        *gatherer = NULL;
    }
}
