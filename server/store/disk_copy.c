/* New files, empty or copied. Each is written as a draft, so that a crash leaves all of it or none. */
#include "server/store/disk_file.h"

#include "server/base/sizes.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

static void copy_rows(struct disk_file *source, struct disk_file *copy)
{
    int64_t most = (int64_t)(MIB / (collection_vector_size(&source->settings) + sizeof(int64_t)));
    struct disk_rows rows = {
        .vectors = malloc(MIB),
        .columns = calloc((size_t)most, (1 + source->settings.attribute_count) * sizeof(int64_t)),
        .stride = most,
    };
    if (!rows.vectors || !rows.columns) {
        disk_fail(&copy->failure, ENOMEM, "copy the file");
    }
    for (int64_t left = source->committed.count; left > 0 && disk_file_is_ok(copy); left -= rows.count) {
        rows.count = MIN(left, most);
        if (disk_file_read(source, &rows, &copy->failure) == GPUTOPK_OK) {
            disk_file_put(copy, &rows);
        }
    }
    free(rows.vectors);
    free(rows.columns);
}

static gputopk_status write_draft(const struct disk_draft *draft, const struct collection_settings *settings,
                                  struct disk_file *source, struct failure *failure)
{
    struct disk_file *file = disk_sql_open(draft->path.text, DISK_DRAFT);
    if (!file) {
        return disk_fail(failure, ENOMEM, "make a file");
    }
    file->is_checked = true;
    if (disk_format_create(file, settings) && source) {
        copy_rows(source, file);
    }
    if (disk_file_is_ok(file)) {
        struct failure cause;
        if (disk_file_commit(file, source ? source->committed.version : 0, &cause) != GPUTOPK_OK) {
            file->failure = cause;
        }
    }
    if (!disk_sql_run(file, "PRAGMA journal_mode = WAL")) {
        *failure = file->failure;
    }
    gputopk_status status = file->failure.status;
    disk_file_close(file);
    return status;
}

gputopk_status disk_file_make(struct disk_folder *folder, const char *path,
                              const struct collection_settings *settings, struct disk_file *source,
                              struct failure *failure)
{
    struct disk_draft draft;
    gputopk_status status = disk_draft_open(folder, &draft, failure);
    status = status != GPUTOPK_OK ? status : write_draft(&draft, settings, source, failure);
    status = status != GPUTOPK_OK ? status : disk_draft_publish(folder, &draft, path, failure);
    disk_draft_close(&draft);
    return status;
}

struct disk_file *disk_file_create(struct disk_folder *folder, const struct collection_settings *settings,
                                   struct failure *failure)
{
    struct disk_path path = disk_folder_path(folder, &settings->name);
    if (disk_reserve_keep(folder, failure) != GPUTOPK_OK ||
        disk_file_make(folder, path.text, settings, NULL, failure) != GPUTOPK_OK) {
        return NULL;
    }
    struct disk_file *file = disk_file_open_path(path.text, DISK_WRITE, failure);
    if (!file) {
        disk_draft_withdraw(folder, path.text);
        return NULL;
    }
    file->folder = folder;
    return file;
}
