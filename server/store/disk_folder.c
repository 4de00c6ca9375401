/* Three locks are taken here. flock() on the folder keeps other daemons out, and needs no right to write. A
 * record lock on the file "lock" tells visitors the daemon's process. flock() on that file is held, by a
 * daemon or a visitor, while a collection's file comes or goes. */
#include "server/store/disk_folder.h"

#include "server/base/log.h"
#include "server/base/sizes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define EXTENSION ".collection"
#define DRAFT_PREFIX ".gpu-topkd-draft-"

gputopk_status disk_fail(struct failure *failure, int error, const char *action)
{
    gputopk_status status = error == ENOMEM ? GPUTOPK_NO_MEMORY : GPUTOPK_INTERNAL;
    if (error == ENOSPC || error == EDQUOT || error == EFBIG || error == EMFILE || error == ENFILE) {
        status = GPUTOPK_RESOURCE_EXHAUSTED;
    }
    return failure_set(failure, status, "cannot %s: %s", action, strerror(error));
}

struct disk_path disk_folder_path(const struct disk_folder *folder, const struct collection_name *name)
{
    struct disk_path path;
    snprintf(path.text, sizeof path.text, "%s/%s" EXTENSION, folder->path, name->text);
    return path;
}

/* ---- Opening ---- */

struct disk_folder *disk_folder_visit(const char *path, struct failure *failure)
{
    struct disk_folder *folder = malloc(sizeof *folder);
    if (!folder) {
        disk_fail(failure, ENOMEM, "open the folder");
        return NULL;
    }
    *folder = (struct disk_folder){
        .lock = -1, .names_mutex = PTHREAD_MUTEX_INITIALIZER, .reserve_mutex = PTHREAD_MUTEX_INITIALIZER};
    struct disk_path real;
    folder->fd = realpath(path, real.text) ? open(real.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder->fd < 0 || strlen(real.text) > DISK_MAX_FOLDER_PATH) {
        disk_fail(failure, folder->fd < 0 ? errno : ENAMETOOLONG, "open the folder");
        disk_folder_close(folder);
        return NULL;
    }
    stpcpy(folder->path, real.text);
    return folder;
}

gputopk_status disk_folder_make(const char *path, struct failure *failure)
{
    struct disk_path part;
    for (size_t end = 0; path[end];) {
        end += strspn(path + end, "/");
        end += strcspn(path + end, "/");
        snprintf(part.text, sizeof part.text, "%.*s", (int)end, path);
        if (access(part.text, F_OK) == 0) {
            continue;
        }
        if (mkdir(part.text, 0700) != 0 && errno != EEXIST) {
            return disk_fail(failure, errno, "make the folder");
        }
        snprintf(part.text, sizeof part.text, "%.*s/..", (int)end, path);
        int parent = open(part.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        int error = parent >= 0 && fsync(parent) == 0 ? 0 : errno;
        close(parent);
        if (error != 0) {
            return disk_fail(failure, error, "sync the folder's parent");
        }
    }
    return GPUTOPK_OK;
}

/* A sticky folder, such as /tmp, is meant to be shared, and is not ours to close. */
static void make_private(const struct disk_folder *folder)
{
    struct stat status;
    if (fstat(folder->fd, &status) != 0 || !(status.st_mode & (S_IRWXG | S_IRWXO))) {
        return;
    }
    if (status.st_uid == geteuid() && !(status.st_mode & S_ISVTX) && fchmod(folder->fd, 0700) == 0) {
        log_info("made %s private to this user", folder->path);
    } else {
        log_warning("other users can enter %s; give --data-dir a folder of the daemon's own", folder->path);
    }
}

gputopk_status disk_folder_join(struct disk_folder *folder, struct failure *failure)
{
    folder->lock = openat(folder->fd, "lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (folder->lock < 0 || faccessat(folder->fd, ".", W_OK, AT_EACCESS) != 0) {
        return disk_fail(failure, errno, "write to the folder");
    }
    return GPUTOPK_OK;
}

pid_t disk_folder_holder(const struct disk_folder *folder)
{
    struct flock lock = {.l_type = F_WRLCK};
    if (fcntl(folder->lock, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) {
        return 0;
    }
    return lock.l_pid > 0 ? lock.l_pid : -1;
}

static gputopk_status hold(struct disk_folder *folder, struct failure *failure)
{
    if (flock(folder->fd, LOCK_EX | LOCK_NB) != 0) {
        return errno == EWOULDBLOCK
                   ? failure_set(failure, GPUTOPK_UNAVAILABLE, "another daemon is using the folder")
                   : disk_fail(failure, errno, "lock the folder");
    }
    struct failure cause;
    if (disk_folder_join(folder, &cause) != GPUTOPK_OK && !folder->is_read_only) {
        return failure_set(failure, cause.status, "%s; only --read-only does without", cause.text);
    }
    if (folder->lock < 0) {
        folder->lock = openat(folder->fd, "lock", O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    }
    fcntl(folder->lock, F_SETLK, &(struct flock){.l_type = F_RDLCK});
    return GPUTOPK_OK;
}

struct disk_folder *disk_folder_open(const char *path, bool is_read_only, struct failure *failure)
{
    if (!is_read_only && disk_folder_make(path, failure) != GPUTOPK_OK) {
        return NULL;
    }
    struct disk_folder *folder = disk_folder_visit(path, failure);
    if (!folder) {
        return NULL;
    }
    folder->is_read_only = is_read_only;
    if (hold(folder, failure) != GPUTOPK_OK) {
        disk_folder_close(folder);
        return NULL;
    }
    if (!is_read_only) {
        make_private(folder);
        disk_draft_remove_stale(folder);
    }
    return folder;
}

void disk_folder_close(struct disk_folder *folder)
{
    if (folder) {
        close(folder->lock);
        close(folder->fd);
        free(folder);
    }
}

/* ---- Listing ---- */

static bool read_name(const char *file, struct collection_name *name)
{
    size_t size = strcspn(file, ".");
    return strcmp(file + size, EXTENSION) == 0 && collection_name_set(name, file, size);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct collection_name *)a)->text, ((const struct collection_name *)b)->text);
}

gputopk_status disk_folder_list(struct disk_folder *folder, struct collection_name **names, size_t *count,
                                struct failure *failure)
{
    *names = NULL;
    *count = 0;
    DIR *entries = opendir(folder->path);
    if (!entries) {
        return disk_fail(failure, errno, "list the folder");
    }
    struct collection_name name;
    for (const struct dirent *entry = NULL; errno = 0, (entry = readdir(entries));) {
        if (read_name(entry->d_name, &name)) {
            struct collection_name *more = realloc(*names, (*count + 1) * sizeof name);
            if (!more) {
                break;
            }
            more[(*count)++] = name;
            *names = more;
        }
    }
    int error = errno;
    closedir(entries);
    if (error != 0) {
        free(*names);
        *names = NULL;
        *count = 0;
        return disk_fail(failure, error, "list the folder");
    }
    if (*count > 1) {
        qsort(*names, *count, sizeof name, compare_names);
    }
    return GPUTOPK_OK;
}

/* ---- Files that come and go ---- */

static void lock_names(struct disk_folder *folder)
{
    pthread_mutex_lock(&folder->names_mutex);
    while (flock(folder->lock, LOCK_EX) != 0 && errno == EINTR) {
    }
}

static void unlock_names(struct disk_folder *folder)
{
    flock(folder->lock, LOCK_UN);
    pthread_mutex_unlock(&folder->names_mutex);
}

gputopk_status disk_draft_open(struct disk_folder *folder, struct disk_draft *draft, struct failure *failure)
{
    snprintf(draft->path.text, sizeof draft->path.text, "%s/" DRAFT_PREFIX "XXXXXX", folder->path);
    draft->fd = mkostemp(draft->path.text, O_CLOEXEC);
    if (draft->fd < 0) {
        return disk_fail(failure, errno, "make a file");
    }
    flock(draft->fd, LOCK_EX);
    return GPUTOPK_OK;
}

void disk_draft_close(struct disk_draft *draft)
{
    if (draft->fd >= 0) {
        unlink(draft->path.text);
        close(draft->fd);
    }
}

struct disk_path disk_log_path(const char *path, int which)
{
    static const char *const suffixes[DISK_LOG_NAMES] = {"-wal", "-shm", "-journal"};
    struct disk_path log;
    snprintf(log.text, sizeof log.text, "%s%s", path, suffixes[which]);
    return log;
}

/* Returns an errno. */
static int remove_logs(const struct disk_folder *folder, const char *path)
{
    bool found = false;
    for (int i = 0; i < DISK_LOG_NAMES; i++) {
        if (unlink(disk_log_path(path, i).text) == 0) {
            found = true;
        } else if (errno != ENOENT) {
            return errno;
        }
    }
    return found && fsync(folder->fd) != 0 ? errno : 0;
}

/* A draft that is still being written, as by a restore, is locked. One that was being dropped ends with the
 * name that it had, under which its logs may be left. */
static void remove_if_stale(const struct disk_folder *folder, const char *draft)
{
    int fd = openat(folder->fd, draft, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0) {
        struct collection_name name;
        if (read_name(draft + strlen(DRAFT_PREFIX), &name)) {
            struct disk_path path = disk_folder_path(folder, &name);
            if (access(path.text, F_OK) != 0 && errno == ENOENT) {
                remove_logs(folder, path.text);
            }
        }
        unlinkat(folder->fd, draft, 0);
    }
    close(fd);
}

void disk_draft_remove_stale(struct disk_folder *folder)
{
    DIR *entries = opendir(folder->path);
    if (!entries) {
        return;
    }
    lock_names(folder);
    for (const struct dirent *entry = NULL; (entry = readdir(entries));) {
        if (strncmp(entry->d_name, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) == 0) {
            remove_if_stale(folder, entry->d_name);
        }
    }
    unlock_names(folder);
    closedir(entries);
}

/* Renames a file so that a power cut will not undo it, or else puts it back. Returns an errno. */
static int move(const struct disk_folder *folder, const char *from, const char *to)
{
    if (rename(from, to) != 0) {
        return errno;
    }
    if (fsync(folder->fd) == 0) {
        return 0;
    }
    int error = errno;
    if (rename(to, from) != 0) {
        return 0; /* the move stands, so that is what the caller must believe */
    }
    fsync(folder->fd);
    return error;
}

gputopk_status disk_draft_publish(struct disk_folder *folder, const struct disk_draft *draft,
                                  const char *path, struct failure *failure)
{
    if (fsync(draft->fd) != 0) {
        return disk_fail(failure, errno, "sync the new file");
    }
    lock_names(folder);
    struct stat status;
    int error = lstat(path, &status) == 0 ? EEXIST : errno;
    error = error == ENOENT ? remove_logs(folder, path) : error;
    error = error ? error : move(folder, draft->path.text, path);
    unlock_names(folder);
    if (error == EEXIST) {
        return failure_set(failure, GPUTOPK_ALREADY_EXISTS, "a file of that name is on the disk already");
    }
    return error ? disk_fail(failure, error, "name the new file") : GPUTOPK_OK;
}

void disk_draft_withdraw(struct disk_folder *folder, const char *path)
{
    lock_names(folder);
    remove_logs(folder, path);
    unlink(path);
    fsync(folder->fd);
    unlock_names(folder);
}

gputopk_status disk_folder_remove(struct disk_folder *folder, const char *path, struct failure *failure)
{
    struct disk_path doomed;
    snprintf(doomed.text, sizeof doomed.text, "%s/" DRAFT_PREFIX "%s", folder->path, basename(path));
    disk_reserve_borrow(folder); /* the folder itself may have to grow */
    lock_names(folder);
    int error = move(folder, path, doomed.text);
    error = error == ENOENT ? 0 : error;
    if (error == 0) {
        remove_logs(folder, path);
        unlink(doomed.text);
    }
    unlock_names(folder);
    disk_reserve_return(folder);
    return error ? disk_fail(failure, error, "remove the collection's file") : GPUTOPK_OK;
}

/* ---- The reserve: blocks past the end of the empty file "lock" ---- */

/* A file system that cannot set blocks aside goes without. Returns an errno. */
static int take_reserve(struct disk_folder *folder)
{
    struct statvfs disk;
    if (!folder->has_reserve && fstatvfs(folder->fd, &disk) == 0) {
        off_t size = (off_t)MIN(16 * MIB, disk.f_blocks / 8 * disk.f_frsize);
        if (fallocate(folder->lock, FALLOC_FL_KEEP_SIZE, 0, size) != 0 &&
            (errno == ENOSPC || errno == EDQUOT)) {
            return errno;
        }
        folder->has_reserve = true;
    }
    return 0;
}

gputopk_status disk_reserve_keep(struct disk_folder *folder, struct failure *failure)
{
    pthread_mutex_lock(&folder->reserve_mutex);
    int error = take_reserve(folder);
    pthread_mutex_unlock(&folder->reserve_mutex);
    return error ? disk_fail(failure, error, "write to the disk") : GPUTOPK_OK;
}

void disk_reserve_borrow(struct disk_folder *folder)
{
    pthread_mutex_lock(&folder->reserve_mutex);
    if (ftruncate(folder->lock, 0) == 0) {
        folder->has_reserve = false;
    }
}

void disk_reserve_return(struct disk_folder *folder)
{
    take_reserve(folder);
    pthread_mutex_unlock(&folder->reserve_mutex);
}
