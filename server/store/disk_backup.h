/* Copying a collection out of a daemon's folder and into one, from another process. Both check every row,
 * leave a whole file or none, and never replace one. Their failures name paths. */
#ifndef SERVER_STORE_DISK_BACKUP_H
#define SERVER_STORE_DISK_BACKUP_H

#include "server/store/disk.h"

#include <sys/types.h>

gputopk_status disk_back_up(const char *folder_path, const struct collection_name *name, const char *path,
                            struct disk_summary *summary, struct failure *failure);

/* A NULL `name` keeps the backup's. Root becomes the folder's owner for good. `daemon` is the process that
 * holds the folder: 0 if none does, or -1 if it cannot be seen from here. */
gputopk_status disk_restore(const char *folder_path, const struct collection_name *name, const char *path,
                            struct disk_summary *summary, pid_t *daemon, struct failure *failure);

#endif
