/* Linked with --wrap into gpu-topkd-frail, where it fails the allocation that GPUTOPK_FAIL_ALLOCATION
 * numbers, from 1. It says so when it does, and at exit says how many allocations were never freed. */
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* The linker's names are reserved ones, so they are given as labels. */
#define WRAP(type, name, ...)                                                                                \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name);                                                  \
    type frail_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                                 \
    type frail_##name(__VA_ARGS__)

static atomic_long countdown;
static atomic_long live;

__attribute__((constructor)) static void arm(void)
{
    const char *number = getenv("GPUTOPK_FAIL_ALLOCATION");
    countdown = number ? strtol(number, NULL, 10) : 0;
}

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "frail: %ld allocations left\n", (long)live);
}

static bool fails(void)
{
    if (--countdown != 0) {
        return false;
    }
    fputs("frail: failing an allocation\n", stderr);
    errno = ENOMEM;
    return true;
}

static void *counted(void *memory)
{
    live += memory != NULL;
    return memory;
}

WRAP(void *, malloc, size_t size)
{
    return fails() ? NULL : counted(real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return fails() ? NULL : counted(real_calloc(count, size));
}

WRAP(int, posix_memalign, void **memory, size_t alignment, size_t size)
{
    int error = fails() ? ENOMEM : real_posix_memalign(memory, alignment, size);
    live += error == 0;
    return error;
}

WRAP(void *, realloc, void *memory, size_t size)
{
    void *moved = fails() ? NULL : real_realloc(memory, size);
    return memory ? moved : counted(moved);
}

WRAP(void, free, void *memory)
{
    live -= memory != NULL;
    real_free(memory);
}

WRAP(void *, mmap, void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    void *base = fails() ? MAP_FAILED : real_mmap(address, size, protection, flags, fd, offset);
    live += base != MAP_FAILED;
    return base;
}

WRAP(int, munmap, void *base, size_t size)
{
    live--;
    return real_munmap(base, size);
}
