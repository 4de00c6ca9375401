#include "server/system/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Lowers `*limit` to the number in a file. A missing file, or "max", is no limit. */
static void lower_to_file(const char *path, uint64_t *limit)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        return;
    }
    char text[32];
    uint64_t bytes = fgets(text, sizeof text, file) ? strtoull(text, NULL, 10) : 0;
    if (bytes > 0 && bytes < *limit) {
        *limit = bytes;
    }
    fclose(file);
}

/* Goes all the way up, since a container often sees its own group at the top, whatever its path says. */
static void lower_to_groups(const char *mount, const char *hierarchy, const char *group, const char *file,
                            uint64_t *limit)
{
    for (const char *end = group + strlen(group); end; end = memrchr(group, '/', (size_t)(end - group))) {
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s%s%.*s/%s", mount, hierarchy, (int)(end - group), group, file);
        lower_to_file(path, limit);
    }
}

static bool lists_memory(char *controllers)
{
    while (controllers) {
        if (strcmp(strsep(&controllers, ","), "memory") == 0) {
            return true;
        }
    }
    return false;
}

uint64_t cgroup_memory_limit(const char *membership, const char *mount)
{
    uint64_t limit = UINT64_MAX;
    FILE *file = fopen(membership, "re");
    if (!file) {
        return limit;
    }
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) { /* NUMBER:CONTROLLERS:GROUP */
        line[strcspn(line, "\n")] = '\0';
        char *group = line;
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (group && !*controllers) {
            lower_to_groups(mount, "", group, "memory.max", &limit);
            lower_to_groups(mount, "", group, "memory.high", &limit);
        } else if (group && lists_memory(controllers)) {
            lower_to_groups(mount, "/memory", group, "memory.limit_in_bytes", &limit);
        }
    }
    fclose(file);
    return limit;
}
