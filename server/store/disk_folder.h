/* What the files of a folder need from it: their paths, coming and going safely, and its reserve of room. */
#ifndef SERVER_STORE_DISK_FOLDER_H
#define SERVER_STORE_DISK_FOLDER_H

#include "server/store/disk.h"

#include <limits.h>
#include <pthread.h>
#include <sys/types.h>

/* With a file's name, this stays within the 512 bytes that SQLite allows a path. */
enum { DISK_MAX_FOLDER_PATH = 400 };

struct disk_path {
    char text[PATH_MAX];
};

struct disk_folder {
    char path[DISK_MAX_FOLDER_PATH + 1]; /* absolute */
    int fd;
    int lock; /* the file "lock", or -1 */
    bool is_read_only;
    pthread_mutex_t names_mutex;
    pthread_mutex_t reserve_mutex;
    bool has_reserve;
};

/* Fails with "cannot ACTION: " and the text of an errno. */
gputopk_status disk_fail(struct failure *failure, int error, const char *action);

/* Makes a private folder, and any parents that it lacks, unless it is there. */
gputopk_status disk_folder_make(const char *path, struct failure *failure);

/* Opens a folder that a daemon may hold, and changes nothing in it. Or returns NULL. */
struct disk_folder *disk_folder_visit(const char *path, struct failure *failure);

/* A visitor that will add a collection does this first. */
gputopk_status disk_folder_join(struct disk_folder *folder, struct failure *failure);

/* After that: the process of the daemon that holds the folder; 0 if none does, or -1 if it cannot be seen
 * from here. */
pid_t disk_folder_holder(const struct disk_folder *folder);

struct disk_path disk_folder_path(const struct disk_folder *folder, const struct collection_name *name);

/* SQLite applies what it finds under these names to whatever file is at `path`. */
enum { DISK_WAL, DISK_LOG_NAMES = 3 };
struct disk_path disk_log_path(const char *path, int which);

/* A new file that has no proper name until it is whole. */
struct disk_draft {
    struct disk_path path;
    int fd;
};

void disk_draft_remove_stale(struct disk_folder *folder); /* those that a crash left */
gputopk_status disk_draft_open(struct disk_folder *folder, struct disk_draft *draft, struct failure *failure);
void disk_draft_close(struct disk_draft *draft); /* and removes it, unless it was published */

/* Syncs the draft and moves it to `path`, in the same folder, unless a file is there. */
gputopk_status disk_draft_publish(struct disk_folder *folder, const struct disk_draft *draft,
                                  const char *path, struct failure *failure);

/* Takes back a file that has just been published, and holds nothing yet, even from a disk that cannot sync.
 */
void disk_draft_withdraw(struct disk_folder *folder, const char *path);

/* Removes a collection's file and its log for good, or else neither. */
gputopk_status disk_folder_remove(struct disk_folder *folder, const char *path, struct failure *failure);

/* The reserve is room that the folder keeps for removals and for opening files. Whatever adds data makes sure
 * of it first, which fails on a full disk, and waits while the reserve is lent. */
gputopk_status disk_reserve_keep(struct disk_folder *folder, struct failure *failure);
void disk_reserve_borrow(struct disk_folder *folder);
void disk_reserve_return(struct disk_folder *folder);

#endif
