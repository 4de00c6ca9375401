#include "server/store/disk_gather.h"

#include "server/base/container.h"
#include "server/base/sizes.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_BYTES = 64 * KIB, /* SQLite cannot write 128 KiB at once */
    STRETCH_BYTES = MIB,
};

struct stretch {
    sqlite3_int64 offset; /* in the log */
    int size;
    char bytes[STRETCH_BYTES];
};

struct disk_gatherer {
    sqlite3_io_methods methods; /* which stand in for the log's own */
    const sqlite3_io_methods *own;
    sqlite3_file *log;
    struct stretch stretches[2];
    struct stretch *filling;

    bool has_writer; /* until it is joined, what follows is the writer's */
    pthread_t writer;
    struct stretch *leaving;
    int result, error; /* of the first write that failed, so that no sync can succeed without it */
};

static struct disk_gatherer *gatherer_of(sqlite3_file *log)
{
    return CONTAINER_OF(log->pMethods, struct disk_gatherer, methods);
}

static void *write_leaving(void *context)
{
    struct disk_gatherer *gatherer = context;
    const struct stretch *stretch = gatherer->leaving;
    for (int done = 0; done < stretch->size && gatherer->result == SQLITE_OK;) {
        sqlite3_int64 at = stretch->offset + done;
        int part = (int)count_min(stretch->size - done, BLOCK_BYTES - at % BLOCK_BYTES);
        gatherer->result = gatherer->own->xWrite(gatherer->log, stretch->bytes + done, part, at);
        gatherer->error = errno;
        done += part;
    }
    return NULL;
}

static void await_writer(struct disk_gatherer *gatherer)
{
    if (gatherer->has_writer) {
        pthread_join(gatherer->writer, NULL);
        gatherer->has_writer = false;
    }
}

/* Writes what waits, or with `may_overlap` leaves that to a thread. A failure sets errno. */
static int flush(struct disk_gatherer *gatherer, bool may_overlap)
{
    await_writer(gatherer);
    struct stretch *empty = gatherer->leaving;
    gatherer->leaving = gatherer->filling;
    gatherer->filling = empty;
    empty->size = 0;
    if (may_overlap && gatherer->result == SQLITE_OK &&
        pthread_create(&gatherer->writer, NULL, write_leaving, gatherer) == 0) {
        gatherer->has_writer = true;
        return SQLITE_OK;
    }
    write_leaving(gatherer);
    if (gatherer->result != SQLITE_OK) {
        errno = gatherer->error;
    }
    return gatherer->result;
}

static int write_log(sqlite3_file *log, const void *bytes, int size, sqlite3_int64 offset)
{
    struct disk_gatherer *gatherer = gatherer_of(log);
    int result = SQLITE_OK;
    for (int done = 0; done < size && result == SQLITE_OK;) {
        struct stretch *stretch = gatherer->filling;
        sqlite3_int64 at = offset + done;
        if (stretch->size && (at != stretch->offset + stretch->size || at % STRETCH_BYTES == 0)) {
            result = flush(gatherer, stretch->size == STRETCH_BYTES);
            continue;
        }
        int part = (int)count_min(size - done, STRETCH_BYTES - at % STRETCH_BYTES);
        memcpy(stretch->bytes + stretch->size, (const char *)bytes + done, (size_t)part);
        stretch->offset = at - stretch->size;
        stretch->size += part;
        done += part;
    }
    return result;
}

static int read_log(sqlite3_file *log, void *bytes, int size, sqlite3_int64 offset)
{
    struct disk_gatherer *gatherer = gatherer_of(log);
    int result = flush(gatherer, false);
    return result == SQLITE_OK ? gatherer->own->xRead(log, bytes, size, offset) : result;
}

static int sync_log(sqlite3_file *log, int flags)
{
    struct disk_gatherer *gatherer = gatherer_of(log);
    int result = flush(gatherer, false);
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
        gatherer->filling = &gatherer->stretches[0];
        gatherer->filling->size = 0;
        gatherer->leaving = &gatherer->stretches[1];
        gatherer->has_writer = false;
        gatherer->result = SQLITE_OK;
        log->pMethods = &gatherer->methods;
    }
    return gatherer;
}

void disk_gather_stop(struct disk_gatherer **gatherer)
{
    if (*gatherer) {
        await_writer(*gatherer);
        (*gatherer)->log->pMethods = (*gatherer)->own;
        free(*gatherer);
        *gatherer = NULL;
    }
}
