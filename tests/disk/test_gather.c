#include "server/store/disk_gather.h"
#include "tests/support/rng.h"

#include <criterion/criterion.h>
#include <string.h>

enum { BLOCK = 65536, LOG_BYTES = 16 * BLOCK };

static char written[LOG_BYTES]; /* what has reached the log */
static char meant[LOG_BYTES];
static int writes, syncs;
static bool is_full;

static int write_memory(sqlite3_file *log, const void *bytes, int size, sqlite3_int64 offset)
{
    (void)log;
    cr_assert(size > 0 && offset % BLOCK + size <= BLOCK);
    if (is_full) {
        return SQLITE_FULL;
    }
    writes++;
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
    struct disk_gatherer *gatherer = disk_gather_start(&log_file);
    write_noise(&(struct rng){3}, 100, 32);
    is_full = true;
    char byte = 0;
    cr_assert_eq(log_file.pMethods->xWrite(&log_file, &byte, 1, BLOCK), SQLITE_FULL);
    cr_assert_eq(log_file.pMethods->xRead(&log_file, &byte, 1, 32), SQLITE_FULL);
    cr_assert_eq(log_file.pMethods->xSync(&log_file, 0), SQLITE_FULL);
    is_full = false;
    cr_assert_eq(log_file.pMethods->xSync(&log_file, 0), SQLITE_OK);
    cr_assert_eq(syncs, 1);
    disk_gather_stop(&gatherer);
}

Test(gather, stopping_forgets_what_waits)
{
    struct disk_gatherer *gatherer = disk_gather_start(&log_file);
    write_noise(&(struct rng){4}, 100, 32);
    disk_gather_stop(&gatherer);
    cr_assert(writes == 0 && !gatherer && log_file.pMethods == &in_memory);
}
