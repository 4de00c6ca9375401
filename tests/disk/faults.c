#include "tests/disk/faults.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static atomic_int armed_kinds, calls, first, last, armed_error;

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
    errno = armed_error;
    return true;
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
