/* A disk that fails or fills. After each failure, the files hold what the caller was told. */
#include "tests/disk/faults.h"
#include "tests/disk/rig.h"

#include <errno.h>
#include <signal.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/resource.h>

DISK_SUITE(failures);

/* Fails each call of a commit in turn, on a log that is empty or not. */
static void sweep_commits(int kinds, int count, int error, gputopk_status expected)
{
    rig_create();
    rig_put(0, 30, 1);
    cr_assert_eq(rig_commit(), GPUTOPK_OK);
    int refused = 0;
    for (int is_fresh = 0; is_fresh < 2; is_fresh++) {
        bool struck = true;
        for (int skipped = 0; struck; skipped++) {
            rig_put(0, 8, 1);
            cr_assert_eq(rig_commit(), GPUTOPK_OK, "%s", failure.text);
            if (is_fresh) {
                rig_reopen();
            }
            faults_arm(kinds, skipped, count, error);
            rig_put(25, 3, 1);
            rig_remove(2, 4, 1);
            gputopk_status status = rig_commit();
            struck = faults_disarm();
            refused += status != GPUTOPK_OK;
            cr_assert(status == GPUTOPK_OK || (struck && status == expected), "%s", failure.text);
            rig_expect_after_crash();
        }
    }
    cr_assert_geq(refused, 2);
    rig_reopen();
}

Test(failures, one_write_fails)
{
    sweep_commits(FAULT_WRITE, 1, EDQUOT, GPUTOPK_RESOURCE_EXHAUSTED);
}

Test(failures, one_sync_fails)
{
    sweep_commits(FAULT_SYNC, 1, EIO, GPUTOPK_INTERNAL);
}

Test(failures, everything_fails_from_then_on)
{
    sweep_commits(FAULT_WRITE | FAULT_SYNC, 1000, EIO, GPUTOPK_INTERNAL);
}

Test(failures, one_allocation_fails)
{
    sweep_commits(FAULT_ALLOCATION, 1, ENOMEM, GPUTOPK_NO_MEMORY);
}

Test(failures, a_want_of_memory_is_not_taken_for_damage)
{
    rig_create();
    rig_put(0, 30, 1);
    cr_assert_eq(rig_commit(), GPUTOPK_OK);
    int refused = 0;
    for (int skipped = 0, struck = true; struck; skipped++) {
        disk_file_close(file);
        faults_arm(FAULT_ALLOCATION, skipped, 1, ENOMEM);
        file = rig_load(folder);
        struck = faults_disarm();
        refused += !file;
        cr_assert(file || (struck && failure.status == GPUTOPK_NO_MEMORY), "%d: %s", skipped, failure.text);
    }
    cr_assert_gt(refused, 10);
}

/* The commit is large enough to be followed by a checkpoint, whose sync is the one that fails. */
Test(failures, a_failed_checkpoint_loses_nothing)
{
    rig_create();
    faults_arm(FAULT_SYNC, 4, 1, EIO);
    rig_put(0, 20000, 1);
    cr_assert_eq(rig_commit(), GPUTOPK_OK, "%s", failure.text);
    rig_put(0, 1, 1);
    cr_assert(faults_disarm());
    cr_assert_eq(rig_commit(), GPUTOPK_OK, "%s", failure.text);
    rig_expect_after_crash();
    rig_reopen();
}

/* SQLite writes such a commit's pages early, reads them back and writes over them. The reader keeps a
 * checkpoint from copying them, so that after a crash they come from the log. */
Test(failures, a_commit_larger_than_the_cache_is_whole_or_absent)
{
    rig_create();
    sqlite3 *reader = NULL;
    cr_assert_eq(sqlite3_open(DOCS, &reader), SQLITE_OK);
    cr_assert_eq(sqlite3_exec(reader, "BEGIN; SELECT * FROM collection", NULL, NULL, NULL), SQLITE_OK);
    int refused = 0;
    for (int skipped = 3, struck = true; struck; skipped *= 8) {
        faults_arm(FAULT_WRITE, skipped, 1, ENOSPC);
        rig_put(0, MAX_ID, 1);
        rig_remove(0, MAX_ID / 100, 100);
        rig_put(0, MAX_ID / 200, 200);
        gputopk_status status = rig_commit();
        struck = faults_disarm();
        refused += status != GPUTOPK_OK;
        cr_assert(status == GPUTOPK_OK || (struck && status == GPUTOPK_RESOURCE_EXHAUSTED), "%s",
                  failure.text);
        rig_expect_after_crash();
    }
    cr_assert_geq(refused, 3);
    sqlite3_close(reader);
    rig_reopen();
}

Test(failures, a_failed_create_leaves_nothing)
{
    struct collection_settings settings = rig_settings("docs");
    folder = disk_folder_open("data", false, &failure);
    int skipped = 0;
    for (; !file; skipped++) {
        rig_shell("test $(ls -A data) = lock");
        faults_arm(FAULT_WRITE | FAULT_SYNC, skipped, 1000, EIO);
        file = disk_file_create(folder, &settings, &failure);
        cr_assert(faults_disarm() || file, "%s", failure.text);
    }
    cr_assert_gt(skipped, 3);
    rig_expect_after_crash();
}

Test(failures, a_failed_drop_leaves_all)
{
    rig_create();
    faults_arm(FAULT_SYNC, 0, 1, EIO);
    cr_assert_eq(disk_file_drop(file, &failure), GPUTOPK_INTERNAL);
    faults_disarm();
    rig_put(0, 5, 1);
    cr_assert_eq(rig_commit(), GPUTOPK_OK, "%s", failure.text);
    rig_expect_after_crash();
}

Test(failures, at_a_limit_on_file_sizes_removals_make_room)
{
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4 << 20, RLIM_INFINITY});
    rig_create();
    for (int round = 0; round < 2; round++) {
        int64_t count = 0;
        for (int refusals = 0; refusals < 3;) {
            rig_put(round * 10000 + count, 100, 1);
            bool fits = rig_commit() == GPUTOPK_OK;
            cr_assert(fits || failure.status == GPUTOPK_RESOURCE_EXHAUSTED, "%s", failure.text);
            count += fits ? 100 : 0;
            refusals = fits ? 0 : refusals + 1;
        }
        cr_assert_gt(count * VECTOR_BYTES, 3 << 20);
        rig_expect_after_crash();
        rig_remove(round * 10000 + 1, count, 1);
        cr_assert_eq(rig_commit(), GPUTOPK_OK, "%s", failure.text);
    }
    rig_reopen();
}
