#include "tests/engine/fake_memory.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

struct range {
    struct range *next;
    int gpu;
    unsigned char *address;
    unsigned char *bytes;
    size_t size;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct range *ranges;
static struct fake_usage used;
static size_t gpu_memory;

void fake_require(bool condition, const char *rule)
{
    if (!condition) {
        fprintf(stderr, "fake device: %s\n", rule);
        abort();
    }
}

/* The link to the first range on this GPU that overlaps the addresses; it holds NULL if there is none. */
static struct range **overlapping(int gpu, const void *address, size_t size)
{
    struct range **link = &ranges;
    while (*link &&
           ((*link)->gpu != gpu || (uintptr_t)address >= (uintptr_t)(*link)->address + (*link)->size ||
            (uintptr_t)address + size <= (uintptr_t)(*link)->address)) {
        link = &(*link)->next;
    }
    return link;
}

void *fake_memory_add(int gpu, void *bytes, size_t size)
{
    struct range *range = malloc(sizeof *range);
    if (!range) {
        return NULL;
    }
    void *address =
        gpu == FAKE_PINNED ? bytes : mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_mutex_lock(&lock);
    if (address == MAP_FAILED || *overlapping(gpu, address, size)) {
        free(range);
        address = NULL;
    } else {
        *range = (struct range){ranges, gpu, address, bytes, size};
        ranges = range;
        used.objects++;
        gpu_memory += gpu == FAKE_PINNED ? 0 : size;
        used.peak_memory = gpu_memory > used.peak_memory ? gpu_memory : used.peak_memory;
    }
    pthread_mutex_unlock(&lock);
    return address;
}

void *fake_memory_remove(int gpu, const void *address, size_t *size)
{
    pthread_mutex_lock(&lock);
    struct range **link = overlapping(gpu, address, 1);
    struct range *range = *link;
    fake_require(range && range->address == address, "only the start of a live range can be released");
    *link = range->next;
    used.objects--;
    gpu_memory -= gpu == FAKE_PINNED ? 0 : range->size;
    pthread_mutex_unlock(&lock);

    void *bytes = range->bytes;
    *size = range->size;
    if (gpu != FAKE_PINNED) {
        munmap(range->address, range->size);
    }
    free(range);
    return bytes;
}

/* Returns how many bytes from `address` lie in its range, which is 0 if it has none. */
static size_t look_up(int gpu, const void *address, void **bytes)
{
    pthread_mutex_lock(&lock);
    const struct range *range = *overlapping(gpu, address, 1);
    size_t left = 0;
    if (range) {
        size_t offset = (size_t)((const unsigned char *)address - range->address);
        *bytes = range->bytes + offset;
        left = range->size - offset;
    }
    pthread_mutex_unlock(&lock);
    return left;
}

void *fake_memory_find(int gpu, const void *address, size_t size)
{
    void *bytes = NULL;
    fake_require(look_up(gpu, address, &bytes) >= size, gpu == FAKE_PINNED
                                                            ? "this must lie in one pinned range"
                                                            : "this must lie in one allocation");
    return bytes;
}

void *fake_memory_reach(int gpu, const void *address, size_t size)
{
    void *bytes = NULL;
    if (look_up(gpu, address, &bytes)) {
        return fake_memory_find(gpu, address, size);
    }
    for (size_t at = 0, step = 0; at < size; at += step) {
        step = look_up(FAKE_PINNED, (const unsigned char *)address + at, &bytes);
        fake_require(step > 0, "a kernel reaches only pinned memory and its own GPU's");
    }
    return (void *)address;
}

void fake_memory_usage(struct fake_usage *usage)
{
    pthread_mutex_lock(&lock);
    usage->objects = used.objects;
    usage->peak_memory = used.peak_memory;
    pthread_mutex_unlock(&lock);
}
