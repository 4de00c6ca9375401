#include "tests/disk/rig.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { BATCH = 64, COLUMNS = 3 };

struct disk_folder *folder;
struct disk_file *file;
struct failure failure;
struct model model;

static struct model next;
static float vectors[BATCH][DIMENSION];
static int64_t columns[COLUMNS][BATCH];

struct collection_settings rig_settings(const char *name)
{
    struct collection_settings settings = {.dimension = DIMENSION,
                                           .metric = GPUTOPK_L2,
                                           .dtype = GPUTOPK_FLOAT32,
                                           .attribute_count = 2,
                                           .attributes = {{"time"}, {"group"}}};
    cr_assert(collection_name_set(&settings.name, name, strlen(name)));
    return settings;
}

void rig_create(void)
{
    struct collection_settings settings = rig_settings("docs");
    folder = disk_folder_open("data", false, &failure);
    cr_assert(folder, "%s", failure.text);
    file = disk_file_create(folder, &settings, &failure);
    cr_assert(file, "%s", failure.text);
    memset(&model, 0, sizeof model);
    next = model;
}

void rig_close(void)
{
    disk_file_close(file);
    disk_folder_close(folder);
    file = NULL;
    folder = NULL;
}

void rig_reopen(void)
{
    rig_close();
    folder = disk_folder_open("data", false, &failure);
    cr_assert(folder && (file = rig_load(folder)), "%s", failure.text);
}

void rig_leave(void)
{
    rig_close();
    files_leave();
}

static void make_row(int64_t id, uint64_t version, float *vector, int64_t *time, int64_t *group)
{
    for (int i = 0; i < DIMENSION; i++) {
        vector[i] = (float)(id * 7 + i) - (float)version / 4;
    }
    *time = (int64_t)version;
    *group = -id;
}

void rig_put(int64_t first, int64_t count, int64_t step)
{
    for (int64_t done = 0; done < count; done += BATCH) {
        struct disk_rows rows = {vectors, columns[0], BATCH, MIN(BATCH, count - done)};
        for (int64_t i = 0; i < rows.count; i++) {
            int64_t id = columns[0][i] = first + (done + i) * step;
            next.written_by[id] = model.version + 1;
            make_row(id, model.version + 1, vectors[i], &columns[1][i], &columns[2][i]);
        }
        disk_file_put(file, &rows);
    }
}

void rig_remove(int64_t first, int64_t count, int64_t step)
{
    static int64_t ids[MAX_ID];
    for (int64_t i = 0; i < count; i++) {
        ids[i] = first + i * step;
        next.written_by[ids[i]] = 0;
    }
    disk_file_remove(file, ids, (size_t)count);
}

gputopk_status rig_commit(void)
{
    next.version = model.version + 1;
    gputopk_status status = disk_file_commit(file, next.version, &failure);
    if (status == GPUTOPK_OK) {
        model = next;
    } else {
        next = model;
    }
    return status;
}

static bool is_modelled(int64_t index)
{
    float vector[DIMENSION];
    int64_t id = columns[0][index], time = 0, group = 0;
    if (id >= MAX_ID || !model.written_by[id]) {
        return false;
    }
    make_row(id, model.written_by[id], vector, &time, &group);
    return memcmp((char *)vector, (char *)vectors[index], sizeof vector) == 0 && columns[1][index] == time &&
           columns[2][index] == group;
}

struct disk_file *rig_load(struct disk_folder *from)
{
    struct collection_settings settings = rig_settings("docs");
    struct disk_summary summary;
    struct disk_file *loaded = disk_file_open(from, &settings.name, &summary, &failure);
    int64_t right = 0, wanted = 0;
    for (int64_t done = 0; loaded && done < summary.count; done += BATCH) {
        struct disk_rows rows = {vectors, columns[0], BATCH, MIN(BATCH, summary.count - done)};
        if (disk_file_read(loaded, &rows, &failure) != GPUTOPK_OK) {
            disk_file_close(loaded);
            return NULL;
        }
        for (int64_t i = 0; i < rows.count; i++) {
            right += is_modelled(i);
        }
    }
    for (int id = 0; id < MAX_ID; id++) {
        wanted += model.written_by[id] != 0;
    }
    cr_assert(!loaded || (summary.version == model.version && summary.count == wanted && right == wanted &&
                          summary.settings.dimension == DIMENSION && summary.settings.metric == GPUTOPK_L2 &&
                          collection_find_attribute(&summary.settings, "group") == 1));
    return loaded;
}

void rig_expect_after_crash(void)
{
    rig_shell("rm -rf crashed && cp -r data crashed");
    struct disk_folder *copy = disk_folder_open("crashed", false, &failure);
    struct disk_file *loaded = copy ? rig_load(copy) : NULL;
    cr_assert(loaded, "%s", failure.text);
    disk_file_close(loaded);
    disk_folder_close(copy);
}

int64_t rig_file_size(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

void rig_shell(const char *command)
{
    cr_assert_eq(system(command), 0, "%s", command);
}
