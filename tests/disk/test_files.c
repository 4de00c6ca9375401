/* What a folder and its files hold, and what they make of files that are damaged or not theirs. */
#include "server/store/disk_file.h"
#include "tests/disk/rig.h"
#include "tests/support/rng.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define COMMIT() cr_assert_eq(rig_commit(), GPUTOPK_OK, "%s", failure.text)

DISK_SUITE(files);

Test(files, a_random_history_survives_restarts_and_crashes)
{
    struct rng rng = {1};
    rig_create();
    rig_expect_after_crash();
    for (int round = 0; round < 40; round++) {
        for (int64_t steps = rng_between(&rng, 0, 5); steps > 0; steps--) {
            (rng_one_in(&rng, 2) ? rig_put : rig_remove)(rng_between(&rng, 0, 300), rng_between(&rng, 0, 200),
                                                         rng_between(&rng, 0, 4));
        }
        COMMIT();
        (round % 8 ? rig_expect_after_crash : rig_reopen)();
    }
}

Test(files, names_are_kept_apart_and_private)
{
    static const char *const names[] = {"-", "-rf", "DOCS", "docs-wal", "lock"};
    umask(0);
    cr_assert_eq(mkdir("data", 0777), 0);
    files_write("data/notes.txt", "");
    files_write("data/a b.collection", "");
    rig_create();
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        struct collection_settings settings = rig_settings(names[i]);
        struct disk_file *other = disk_file_create(folder, &settings, &failure);
        cr_assert(other, "%s", failure.text);
        disk_file_close(other);
        cr_assert(!disk_file_create(folder, &settings, &failure) && failure.status == GPUTOPK_ALREADY_EXISTS);
    }
    struct collection_name *listed = NULL;
    size_t count = 0;
    cr_assert_eq(disk_folder_list(folder, &listed, &count, &failure), GPUTOPK_OK);
    cr_assert_eq(count, 6);
    free(listed);
    rig_shell("test -z \"$(find data -perm /077 -o -name '.*')\"");
}

Test(files, a_folder_may_have_any_name_but_one_daemon)
{
    static const char path[] = "file:a/b?mode=ro#%41 '";
    struct collection_settings settings = rig_settings("docs");
    cr_assert(!disk_folder_open(path, true, &failure) && strstr(failure.text, "No such file"));
    cr_assert((folder = disk_folder_open(path, false, &failure)), "%s", failure.text);
    cr_assert((file = disk_file_create(folder, &settings, &failure)), "%s", failure.text);
    cr_assert(!disk_folder_open(path, false, &failure) && strstr(failure.text, "another daemon"));
    cr_assert(!disk_folder_open(path, true, &failure) && strstr(failure.text, "another daemon"));
}

Test(files, a_drop_leaves_nothing_and_a_stale_log_is_never_applied)
{
    rig_create();
    rig_put(0, 100, 1);
    COMMIT();
    rig_shell("mkdir logs && cp " DOCS "-* logs");
    cr_assert_eq(disk_file_drop(file, &failure), GPUTOPK_OK);
    file = NULL;
    rig_close();
    rig_shell("test $(ls -A data) = lock && cp logs/* data && touch data/.gpu-topkd-draft-crashed");
    rig_create();
    rig_expect_after_crash();
    cr_assert_eq(rig_file_size("data/.gpu-topkd-draft-crashed"), -1);
}

Test(files, a_drop_that_a_crash_cut_short_is_finished)
{
    rig_create();
    rig_put(0, 100, 1);
    COMMIT();
    rig_shell("cp -r data crashed && mv crashed/docs.collection crashed/.gpu-topkd-draft-docs.collection");
    disk_folder_close(disk_folder_open("crashed", false, &failure));
    rig_shell("test \"$(ls -A crashed)\" = lock && touch data/.gpu-topkd-draft-docs.collection");
    rig_expect_after_crash(); /* a later collection of the name keeps its log */
}

Test(files, reading_only_needs_no_right_to_write_and_changes_nothing)
{
    rig_create();
    rig_put(0, 100, 1);
    COMMIT();
    rig_shell("cp -r data crashed && rm crashed/*-shm");
    rig_close();
    rig_shell("rm data/lock && chmod -R a=rX data crashed && chmod a+rx . && cksum data/* crashed/* >before");
    bool was_root = seteuid(65534) == 0;
    for (const char *const *path = (const char *const[]){"data", "crashed", NULL}; *path; path++) {
        cr_assert(!disk_folder_open(*path, false, &failure) && strstr(failure.text, "--read-only"));
        cr_assert((folder = disk_folder_open(*path, true, &failure)), "%s", failure.text);
        cr_assert((file = rig_load(folder)), "%s", failure.text);
        rig_close();
    }
    cr_assert(!was_root || seteuid(0) == 0);
    rig_shell("chmod -R u+w data crashed && cksum data/* crashed/* | cmp before");
}

static bool has_large_cache(void)
{
    int bytes = 0;
    cr_assert_eq(sqlite3_db_status(file->db, SQLITE_DBSTATUS_CACHE_USED, &bytes, &(int){0}, 0), SQLITE_OK);
    return bytes > 1 << 20;
}

Test(files, the_cache_is_kept_only_while_a_load_goes_on)
{
    rig_create();
    rig_put(0, 4000, 1);
    COMMIT();
    cr_assert(!file->is_lent && !has_large_cache());

    bool was_kept = false;
    for (int tries = 0; tries < 5 && !was_kept; tries++) { /* this thread may be held up for too long */
        rig_put(0, MAX_ID / 2, 1);
        COMMIT();
        disk_sql_reclaim(file);
        was_kept = has_large_cache();
    }
    cr_assert(was_kept);

    rig_put(0, MAX_ID / 2, 1);
    COMMIT();
    cr_assert(file->is_lent && pthread_join(file->borrower, NULL) == 0);
    file->is_lent = false;
    cr_assert(!has_large_cache());
}

Test(files, endless_overwriting_is_bounded_and_removals_shrink_the_file)
{
    enum { COUNT = 4000, DATA_BYTES = COUNT * VECTOR_BYTES };
    rig_create();
    for (int64_t round = 0; round < 16; round++) {
        rig_remove(round * 2000, 2000, 1);
        rig_put(round * 2000 + 2000, COUNT, 1);
        COMMIT();
        cr_assert_lt(rig_file_size(DOCS), 2 * DATA_BYTES);
        cr_assert_lt(rig_file_size(DOCS "-wal"), 32 << 20);
    }
    rig_remove(0, MAX_ID, 1);
    COMMIT();
    cr_assert_lt(rig_file_size(DOCS) + rig_file_size(DOCS "-wal"), DATA_BYTES / 10);
    rig_reopen();
}

static void expect_refusal(gputopk_status status, const char *mentioning)
{
    rig_shell("cp " DOCS " before");
    cr_assert_null(rig_load(folder), "%s", mentioning);
    cr_assert(failure.status == status && strstr(failure.text, mentioning), "%s", failure.text);
    rig_shell("cmp before " DOCS);
}

static void make_closed_file(void)
{
    rig_create();
    rig_put(0, 60, 3);
    COMMIT();
    disk_file_close(file);
    file = NULL;
    rig_shell("cp " DOCS " whole");
}

Test(files, each_kind_of_damage_is_named_and_left_alone)
{
    static const char *const changes[][2] = {
        {"UPDATE rows SET vector = zeroblob(1024) WHERE id = 9", "id 9"},
        {"UPDATE rows SET vector = x'00' WHERE id = 9", "id 9"},
        {"UPDATE rows SET attributes = NULL WHERE id = 9", "id 9"},
        {"UPDATE rows SET id = 10 WHERE id = 9", "id 10"},
        {"DELETE FROM rows WHERE id = 9", "59 of its 60 rows"},
        {"INSERT INTO removed VALUES (4)", "59 of its 60 rows"},
        {"INSERT INTO rows VALUES (999, 999, 0, '', '')", "not those of version 1"},
        {"CREATE INDEX other ON rows (checksum); PRAGMA writable_schema = ON; UPDATE sqlite_master SET "
         "rootpage ="
         " (SELECT sum(rootpage) FROM sqlite_master WHERE type = 'index') - rootpage WHERE type = 'index'",
         "its index"},
        {"UPDATE collection SET metric = 'dot'", "settings"},
        {"UPDATE collection SET version = 2", "settings"},
        {"DELETE FROM collection", "settings"},
        {"DROP TABLE rows", "tables"},
        {"PRAGMA application_id = 1", "does not begin"},
        {"PRAGMA user_version = 2; DROP TABLE rows", "format version 2"},
    };
    make_closed_file();
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        sqlite3 *db = NULL;
        rig_shell("cp whole " DOCS);
        sqlite3_open(DOCS, &db);
        cr_assert_eq(sqlite3_exec(db, changes[i][0], NULL, NULL, NULL), SQLITE_OK, "%s", sqlite3_errmsg(db));
        sqlite3_close(db);
        expect_refusal(strstr(changes[i][1], "format") ? GPUTOPK_UNSUPPORTED : GPUTOPK_INTERNAL,
                       changes[i][1]);
    }
    rig_shell("head -c 50000 whole >" DOCS);
    expect_refusal(GPUTOPK_INTERNAL, "damaged");
    rig_shell(": >" DOCS " && echo precious >" DOCS "-wal");
    expect_refusal(GPUTOPK_INTERNAL, "empty");
    cr_assert_gt(rig_file_size(DOCS "-wal"), 0);
}

/* rig_load() asserts that whatever loads is right. */
Test(files, no_flipped_bit_gives_a_wrong_row)
{
    make_closed_file();
    struct rng rng = {2};
    int fd = open(DOCS, O_RDWR | O_CLOEXEC), refused = 0;
    for (int i = 0; i < 1000; i++) {
        off_t at = rng_between(&rng, 0, rig_file_size(DOCS) - 1);
        at = i % 2 ? at : at / 8192 * 8192 + at % 128; /* the pages' headers */
        uint8_t byte = 0;
        cr_assert_eq(pread(fd, &byte, 1, at), 1);
        cr_assert_eq(pwrite(fd, &(uint8_t){byte ^ (uint8_t)(1 << i / 2 % 8)}, 1, at), 1);
        disk_folder_close(folder);
        folder = disk_folder_open("data", true, &failure);
        struct disk_file *loaded = rig_load(folder);
        refused += !loaded;
        disk_file_close(loaded);
        cr_assert_eq(pwrite(fd, &byte, 1, at), 1);
    }
    close(fd);
    cr_assert_gt(refused, 300);
}
