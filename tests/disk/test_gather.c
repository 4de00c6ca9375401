#include "server/base/thread.h"
#include "server/store/disk_gather.h"
#include "tests/support/rng.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

enum { BLOCK = 65536, STRETCH = 16 * BLOCK, LOG_BYTES = 4 * STRETCH };

static char written[LOG_BYTES]; /* what has reached the log */
static char meant[LOG_BYTES];
static int writes, syncs;
static _Thread_local int own_writes;
static uint64_t delay_ns;
static int failing_write = -1;

static int write_memory(sqlite3_file *log, const void *bytes, int size, sqlite3_int64 offset)
{
    (void)log;
    if (delay_ns) {
        thread_nap(delay_ns);
    }
    own_writes++;
    if (writes++ == failing_write || size <= 0 || offset % BLOCK + size > BLOCK) {
        errno = EDQUOT;
        return SQLITE_IOERR_WRITE;
    }
    memcpy(written + offset, bytes, (size_t)size);
    return SQLITE_OK;
}

static int read_memory(sqlite3_file *log, void *bytes, int size, sqlite3_int64 offset)
{
    (void)log;
    memcpy(bytes, written + offset, (size_t)size);
    return SQLITE_OK;
}

static int sync_memory(sqlite3_file *log, int flags)
{
    (void)log, (void)flags;
    cr_assert_eq(memcmp(written, meant, LOG_BYTES), 0);
    syncs++;
    return SQLITE_OK;
}

static const sqlite3_io_methods in_memory = {
    .xWrite = write_memory, .xRead = read_memory, .xSync = sync_memory};
static sqlite3_file log_file = {&in_memory};

static void write_noise(struct rng *rng, int size, int64_t offset)
{
    static char noise[2 * BLOCK];
    for (int i = 0; i < size; i++) {
        noise[i] = meant[offset + i] = (char)rng_between(rng, 1, 127);
    }
    cr_assert_eq(log_file.pMethods->xWrite(&log_file, noise, size, offset), SQLITE_OK);
}

/* Is SQLITE_OK, or the first failure. */
static int write_stretches(int first, int count)
{
    int result = SQLITE_OK;
    for (int at = first * STRETCH; at < (first + count) * STRETCH && result == SQLITE_OK; at += BLOCK) {
        memset(meant + at, at / BLOCK + syncs, BLOCK);
        result = log_file.pMethods->xWrite(&log_file, meant + at, BLOCK, at);
    }
    return result;
}

Test(gather, reads_and_syncs_see_every_write_before_them)
{
    struct disk_gatherer *gatherer = disk_gather_start(&log_file);
    struct rng rng = {1};
    int64_t end = 0;
    for (int step = 0; step < 2000; step++) {
        int size = (int)rng_between(&rng, 1, 1 << rng_between(&rng, 0, 17));
        int64_t near = end + rng_between(&rng, -2 * size, size);
        int64_t offset = rng_between(&rng, 0, 1) ? end : near;
        offset = offset < 0 || offset + size > LOG_BYTES ? 0 : offset;
        int64_t action = rng_between(&rng, 0, 9);
        if (step % 50 == 0) {
            cr_assert_eq(write_stretches(step % 3, 2), SQLITE_OK);
        }
        if (action == 0) {
            cr_assert_eq(log_file.pMethods->xSync(&log_file, 0), SQLITE_OK);
        } else if (action < 4) {
            static char seen[2 * BLOCK];
            cr_assert_eq(log_file.pMethods->xRead(&log_file, seen, size, offset), SQLITE_OK);
            cr_assert_eq(memcmp(seen, meant + offset, (size_t)size), 0, "step %d", step);
        } else {
            write_noise(&rng, size, offset);
            end = offset + size;
        }
    }
    cr_assert_gt(syncs, 100);
    disk_gather_stop(&gatherer);
}

Test(gather, pages_and_their_headers_take_one_write_for_each_block)
{
    struct disk_gatherer *gatherer = disk_gather_start(&log_file);
    struct rng rng = {2};
    for (int64_t at = 32; at + 24 + 8192 <= LOG_BYTES; at += 24 + 8192) {
        write_noise(&rng, 24, at);
        write_noise(&rng, 8192, at + 24);
    }
    cr_assert_eq(log_file.pMethods->xSync(&log_file, 0), SQLITE_OK);
    cr_assert_eq(writes, LOG_BYTES / BLOCK);
    disk_gather_stop(&gatherer);
}

Test(gather, no_sync_succeeds_without_a_write_that_failed)
{
    for (failing_write = 0; failing_write < LOG_BYTES / BLOCK; failing_write += 7) {
        struct disk_gatherer *gatherer = disk_gather_start(&log_file);
        writes = 0;
        write_stretches(0, LOG_BYTES / STRETCH);
        errno = 0;
        cr_assert(log_file.pMethods->xSync(&log_file, 0) == SQLITE_IOERR_WRITE && errno == EDQUOT);
        cr_assert_eq(log_file.pMethods->xRead(&log_file, &(char){0}, 1, 0), SQLITE_IOERR_WRITE);
        cr_assert_eq(log_file.pMethods->xSync(&log_file, 0), SQLITE_IOERR_WRITE);
        cr_assert(syncs == 0 && writes == failing_write + 1);
        disk_gather_stop(&gatherer);
    }
}

Test(gather, stopping_awaits_the_writer_and_forgets_the_rest)
{
    struct disk_gatherer *gatherer = disk_gather_start(&log_file);
    delay_ns = MILLISECOND_NS;
    write_stretches(0, 1);
    write_noise(&(struct rng){4}, 100, STRETCH);
    disk_gather_stop(&gatherer);
    cr_assert(writes == STRETCH / BLOCK && own_writes == 0 && !gatherer && log_file.pMethods == &in_memory);
}
