#include "tests/disk/faults.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static atomic_int armed_kinds, calls, first, last, armed_error;
static bool tells;
static sqlite3_mem_methods allocator;

void faults_arm(int kinds, int skipped, int count, int error)
{
    calls = 0;
    first = skipped;
    last = skipped + count - 1;
    armed_error = error;
    armed_kinds = kinds;
}

bool faults_disarm(void)
{
    armed_kinds = 0;
    return calls > first;
}

static bool fails(int kind)
{
    int call = armed_kinds & kind ? calls++ : -1;
    if (call < first || call > last) {
        return false;
    }
    if (tells) {
        fputs("frail: failing the disk\n", stderr);
    }
    errno = armed_error;
    return true;
}

static void *allocate(int size)
{
    return fails(FAULT_ALLOCATION) ? NULL : allocator.xMalloc(size);
}

static void *reallocate(void *memory, int size)
{
    return fails(FAULT_ALLOCATION) ? NULL : allocator.xRealloc(memory, size);
}

__attribute__((constructor)) static void prepare(void)
{
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &allocator);
    sqlite3_mem_methods frail = allocator;
    frail.xMalloc = allocate;
    frail.xRealloc = reallocate;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &frail);

    char *text = getenv("GPUTOPK_FAIL_DISK");
    if (text) {
        int numbers[4];
        for (int i = 0; i < 4; i++) {
            numbers[i] = (int)strtol(text, &text, 10);
        }
        tells = true;
        faults_arm(numbers[0], numbers[1], numbers[2], numbers[3]);
    }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
EXPORTED ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
    return fails(FAULT_WRITE) ? -1 : syscall(SYS_pwrite64, fd, bytes, size, offset);
}

EXPORTED int fdatasync(int fd)
{
    return fails(FAULT_SYNC) ? -1 : (int)syscall(SYS_fdatasync, fd);
}

EXPORTED int fsync(int fd)
{
    return fails(FAULT_SYNC) ? -1 : (int)syscall(SYS_fsync, fd);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
