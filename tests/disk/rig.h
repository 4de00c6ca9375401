/* A folder with one collection, "docs", and a model of what it should hold. */
#ifndef TESTS_DISK_RIG_H
#define TESTS_DISK_RIG_H

#include "server/store/disk.h"
#include "tests/server/files.h"

#include <criterion/criterion.h>

#define DISK_SUITE(name) TestSuite(name, .init = files_enter, .fini = rig_leave)
#define DOCS "data/docs.collection"

enum { DIMENSION = 256, VECTOR_BYTES = DIMENSION * 4, MAX_ID = 40000 };

struct model {
    uint64_t version;
    uint64_t written_by[MAX_ID]; /* the version that last put each id, or 0 */
};

extern struct disk_folder *folder;
extern struct disk_file *file;
extern struct failure failure;
extern struct model model;

struct collection_settings rig_settings(const char *name);

/* Opens the folder "data", and makes the collection. */
void rig_create(void);

/* Closes both, and opens and checks them again. */
void rig_close(void);
void rig_reopen(void);
void rig_leave(void);

/* Put or remove `count` ids, `step` apart. The commit changes the model only if it succeeds. */
void rig_put(int64_t first, int64_t count, int64_t step);
void rig_remove(int64_t first, int64_t count, int64_t step);
gputopk_status rig_commit(void);

/* Reads all of "docs" in a folder, and asserts that it is the model; or returns NULL, with `failure` set. */
struct disk_file *rig_load(struct disk_folder *from);

/* Asserts that a copy of the folder as it is now, which is what a crash would leave, holds the model. */
void rig_expect_after_crash(void);

int64_t rig_file_size(const char *path); /* -1 if there is none */

/* Asserts that a line of the shell succeeds. */
void rig_shell(const char *command);

#endif
