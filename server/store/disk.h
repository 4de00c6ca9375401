/* Collections on the disk: the folder of --data-dir, with one SQLite file for each. A file holds only what
 * users gave us, in the format that docs/storage.md describes.
 *
 * Every function blocks. Any thread may use a folder, and one at a time a file. A failure for want of room is
 * GPUTOPK_RESOURCE_EXHAUSTED; its text names the cause, and no path, since a client may be sent it. */
#ifndef SERVER_STORE_DISK_H
#define SERVER_STORE_DISK_H

#include "proto/collection/settings.h"
#include "proto/failure.h"

struct disk_folder;
struct disk_file;

/* Opens the folder, making it if need be, and locks it against other daemons. Or returns NULL. */
struct disk_folder *disk_folder_open(const char *path, bool is_read_only, struct failure *failure);
void disk_folder_close(struct disk_folder *folder); /* after its files; NULL is ignored */

/* Gives the names of the collections that have a file, in an array for the caller to free. */
gputopk_status disk_folder_list(struct disk_folder *folder, struct collection_name **names, size_t *count,
                                struct failure *failure);

struct disk_summary {
    struct collection_settings settings;
    uint64_t version;
    int64_t count;
};

/* These return NULL on failure. The first makes an empty collection of version 0 that a crash will not lose,
 * and never replaces a file: that is GPUTOPK_ALREADY_EXISTS. The second leaves a bad file as it is. */
struct disk_file *disk_file_create(struct disk_folder *folder, const struct collection_settings *settings,
                                   struct failure *failure);
struct disk_file *disk_file_open(struct disk_folder *folder, const struct collection_name *name,
                                 struct disk_summary *summary, struct failure *failure);
void disk_file_close(struct disk_file *file); /* NULL is ignored */

/* Removes it for good, and closes it. After a failure it is still open and whole. */
gputopk_status disk_file_drop(struct disk_file *file, struct failure *failure);

/* Rows in memory, as a segment holds them. */
struct disk_rows {
    void *vectors;    /* row after row, in the collection's dtype */
    int64_t *columns; /* the ids; each attribute's values begin `stride` after the last column's */
    int64_t stride;
    int64_t count;
};

/* Reads the next `rows->count` rows of a file that has just been opened, in any order. The caller asks for
 * the summary's count in all. It fails if the file is damaged, or holds more or fewer. */
gputopk_status disk_file_read(struct disk_file *file, const struct disk_rows *rows, struct failure *failure);

/* A transaction is any number of puts and removals, and then the commit. Its first failure is kept for the
 * commit to return, and what follows that is skipped. A put replaces any row with the same id.
 *
 * Once the commit has succeeded, all of it survives a power cut. Once it has failed, none of it can appear,
 * even after a crash. Removals work on a full disk too. */
void disk_file_put(struct disk_file *file, const struct disk_rows *rows);
void disk_file_remove(struct disk_file *file, const int64_t *ids, size_t count);
gputopk_status disk_file_commit(struct disk_file *file, uint64_t version, struct failure *failure);

#endif
