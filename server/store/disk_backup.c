#include "server/store/disk_backup.h"

#include "proto/text.h"
#include "server/store/disk_file.h"

#include <errno.h>
#include <grp.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Is false, having put the path before the failure's text. */
static bool blame(const char *path, struct failure *failure)
{
    struct failure cause = *failure;
    char shown[FAILURE_TEXT_SIZE / 2]; /* so that a long path leaves room for the cause */
    text_escape(shown, sizeof shown, path, strlen(path));
    failure_set(failure, cause.status, "%s: %s", shown, cause.text);
    return false;
}

static struct disk_file *open_source(const char *path, enum disk_access access, struct failure *failure)
{
    struct disk_path real;
    struct disk_file *file = NULL;
    if (realpath(path, real.text)) {
        file = disk_file_open_path(real.text, access, failure);
    } else {
        disk_fail(failure, errno, "read the file");
    }
    if (!file) {
        blame(path, failure);
    }
    return file;
}

static bool copy(struct disk_file *source, const struct collection_name *name, struct disk_folder *folder,
                 const char *path, struct disk_summary *summary, struct failure *failure)
{
    *summary = (struct disk_summary){source->settings, source->committed.version, source->committed.count};
    summary->settings.name = *name;
    if (access(path, F_OK) == 0) { /* publishing checks again, but only after the whole copy */
        failure_set(failure, GPUTOPK_ALREADY_EXISTS, "it exists already, and is never replaced");
        return blame(path, failure);
    }
    disk_draft_remove_stale(folder);
    return disk_file_make(folder, path, &summary->settings, source, failure) == GPUTOPK_OK ||
           blame(disk_file_is_ok(source) ? path : source->path, failure);
}

static struct disk_folder *visit(const char *path, struct failure *failure)
{
    struct disk_folder *folder = disk_folder_visit(path, failure);
    if (!folder) {
        blame(path, failure);
    }
    return folder;
}

/* Outside a daemon's folder such files are not stale logs, which publishing removes, but the user's. */
static bool has_no_logs(const char *path, struct failure *failure)
{
    for (int i = 0; i < DISK_LOG_NAMES; i++) {
        struct disk_path log = disk_log_path(path, i);
        if (access(log.text, F_OK) == 0) {
            failure_set(failure, GPUTOPK_ALREADY_EXISTS, "SQLite would take it for a part of the backup");
            return blame(log.text, failure);
        }
    }
    return true;
}

gputopk_status disk_back_up(const char *folder_path, const struct collection_name *name, const char *path,
                            struct disk_summary *summary, struct failure *failure)
{
    struct disk_path parent;
    snprintf(parent.text, sizeof parent.text, "%s", path);
    struct disk_folder *from = visit(folder_path, failure);
    struct disk_folder *to = from ? visit(dirname(parent.text), failure) : NULL;
    struct disk_file *source = NULL;
    if (to && has_no_logs(path, failure)) {
        /* Joining a writer takes files beside the collection's, which SQLite gives to its owner. */
        enum disk_access mode = access(from->path, W_OK) == 0 ? DISK_READ_LIVE : DISK_READ_STILL;
        source = open_source(disk_folder_path(from, name).text, mode, failure);
    }
    bool is_done = source && copy(source, name, to, path, summary, failure);
    disk_file_close(source);
    disk_folder_close(to);
    disk_folder_close(from);
    return is_done ? GPUTOPK_OK : failure->status;
}

/* The daemon could not use another user's private files. */
static bool become_owner(const struct disk_folder *folder, struct failure *failure)
{
    struct stat status;
    if (fstat(folder->fd, &status) == 0 &&
        (status.st_uid == geteuid() ||
         (setgroups(0, NULL) == 0 && setgid(status.st_gid) == 0 && setuid(status.st_uid) == 0))) {
        return true;
    }
    failure_set(failure, GPUTOPK_PERMISSION_DENIED,
                "the folder is another user's; run this as that user or as root");
    return false;
}

static struct disk_folder *enter(const char *path, struct failure *failure)
{
    struct disk_folder *folder =
        disk_folder_make(path, failure) == GPUTOPK_OK ? disk_folder_visit(path, failure) : NULL;
    if (folder && become_owner(folder, failure) && disk_folder_join(folder, failure) == GPUTOPK_OK) {
        return folder;
    }
    blame(path, failure);
    disk_folder_close(folder);
    return NULL;
}

gputopk_status disk_restore(const char *folder_path, const struct collection_name *name, const char *path,
                            struct disk_summary *summary, pid_t *daemon, struct failure *failure)
{
    struct disk_file *source = open_source(path, DISK_READ_STILL, failure); /* while root still may */
    struct disk_folder *folder = source ? enter(folder_path, failure) : NULL;
    bool is_done = false;
    if (folder) {
        name = name ? name : &source->settings.name;
        is_done = copy(source, name, folder, disk_folder_path(folder, name).text, summary, failure);
        *daemon = disk_folder_holder(folder);
    }
    disk_folder_close(folder);
    disk_file_close(source);
    return is_done ? GPUTOPK_OK : failure->status;
}
