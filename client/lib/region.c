#include "client/lib/region.h"

#include "client/lib/error.h"
#include "client/lib/methods/control.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void regions_init(struct regions *regions, struct channel *channel, uint64_t device_limit)
{
    TAILQ_INIT(&regions->list);
    regions->channel = channel;
    regions->device_limit = device_limit;
}

static void region_free(struct region *region)
{
    if (region->mapping) {
        munmap(region->mapping, region->allocation.size);
        close(region->memfd);
    }
    free(region);
}

void regions_destroy(struct regions *regions)
{
    for (struct region *region = TAILQ_FIRST(&regions->list), *next; region; region = next) {
        next = TAILQ_NEXT(region, link);
        region_free(region);
    }
    TAILQ_INIT(&regions->list);
}

void regions_forget_attachments(struct regions *regions)
{
    struct region *region;
    TAILQ_FOREACH (region, &regions->list, link) {
        region->state = REGION_DETACHED;
    }
}

/* ---- Finding and adding ---- */

static gputopk_status add(struct regions *regions, const struct region *fields, struct region **region,
                          struct failure *failure)
{
    *region = malloc(sizeof **region);
    if (!*region) {
        return failure_set(failure, GPUTOPK_NO_MEMORY, "no memory to keep track of a region");
    }
    **region = *fields;
    TAILQ_INSERT_HEAD(&regions->list, *region, link);
    return GPUTOPK_OK;
}

/* Returns NULL and sets errno on failure. The seals assure the daemon that its mapping cannot fault. Every
 * page is written, since the daemon would be charged for one that it was the first to touch. */
static void *map_sealed(int memfd, size_t size)
{
    if (size / (size_t)sysconf(_SC_PAGESIZE) >= (size_t)sysconf(_SC_PHYS_PAGES)) {
        errno = ENOMEM; /* a memfd is granted any size, and filling it would bring in the OOM killer */
        return NULL;
    }
    if (ftruncate(memfd, (off_t)size) != 0 ||
        fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
        return NULL;
    }
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, memfd, 0);
    return mapping == MAP_FAILED ? NULL : memset(mapping, 0, size);
}

gputopk_status regions_add_buffer(struct regions *regions, size_t size, struct region **region,
                                  struct failure *failure)
{
    int memfd = memfd_create("gputopk", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *mapping = memfd < 0 ? NULL : map_sealed(memfd, size);
    if (!mapping) {
        failure_set(failure, GPUTOPK_NO_MEMORY, "cannot make a shared buffer of %zu bytes: %s", size,
                    error_describe(errno).text);
        goto close_memfd;
    }
    struct region fields = {
        .allocation = {.base = mapping, .size = size}, .mapping = mapping, .memfd = memfd};
    if (add(regions, &fields, region, failure) == GPUTOPK_OK) {
        return GPUTOPK_OK;
    }
    munmap(mapping, size);
close_memfd:
    if (memfd >= 0) {
        close(memfd);
    }
    return GPUTOPK_NO_MEMORY;
}

static struct region *find_buffer(struct regions *regions, const void *address)
{
    struct region *region;
    TAILQ_FOREACH (region, &regions->list, link) {
        if (region->mapping && (uintptr_t)address - (uintptr_t)region->mapping < region->allocation.size) {
            break;
        }
    }
    return region;
}

/* By buffer id, since a freed allocation's address comes back for other memory. Memory that grows in place
 * keeps its id, hence the range. */
static struct region *find_allocation(struct regions *regions, const struct allocation *wanted)
{
    struct region *region;
    TAILQ_FOREACH (region, &regions->list, link) {
        const struct allocation *known = &region->allocation;
        if (!region->mapping && known->buffer_id == wanted->buffer_id && known->base == wanted->base &&
            known->size == wanted->size) {
            break;
        }
    }
    return region;
}

struct region *regions_find(struct regions *regions, const void *address)
{
    struct region *region = find_buffer(regions, address);
    struct allocation allocation;
    if (!region && driver_find(address, &allocation)) {
        region = find_allocation(regions, &allocation);
    }
    return region;
}

gputopk_status regions_hold(struct regions *regions, const void *address, struct region **held,
                            struct failure *failure)
{
    struct region *region = find_buffer(regions, address);
    struct allocation allocation;
    *held = NULL;
    if (!region) {
        if (!driver_find(address, &allocation)) {
            return GPUTOPK_OK;
        }
        region = find_allocation(regions, &allocation);
    }
    if (region) {
        TAILQ_REMOVE(&regions->list, region, link);
        TAILQ_INSERT_HEAD(&regions->list, region, link);
    } else if (add(regions, &(struct region){.allocation = allocation}, &region, failure)) {
        return GPUTOPK_NO_MEMORY;
    }
    region->users++;
    *held = region;
    return GPUTOPK_OK;
}

/* ---- Detaching ---- */

/* A connection that cannot carry a detach is ended, and its regions with it. The caller may free GPU memory
 * next, so for that we wait until the daemon has closed its side. Only a timeout leaves the daemon holding
 * it. */
static gputopk_status detach(struct regions *regions, struct region *region, int64_t deadline,
                             struct failure *failure)
{
    gputopk_status status = region->state == REGION_IN_DOUBT ? GPUTOPK_CONNECTION_LOST : GPUTOPK_OK;
    if (region->state == REGION_ATTACHED) {
        struct exchange exchange;
        method_detach(&exchange, region->number);
        status = channel_call(regions->channel, &exchange, deadline, failure);
    }
    region->state = REGION_DETACHED;
    if (status == GPUTOPK_OK || status == GPUTOPK_TIMED_OUT) {
        return status;
    }
    channel_retire(regions->channel);
    if (!region->mapping) {
        return channel_await_end(regions->channel, deadline, failure);
    }
    if (!channel_is_busy(regions->channel)) {
        channel_close(regions->channel, "it was retired");
    }
    return GPUTOPK_OK;
}

gputopk_status regions_remove(struct regions *regions, struct region *region, int64_t deadline,
                              struct failure *failure)
{
    gputopk_status status = detach(regions, region, deadline, failure);
    TAILQ_REMOVE(&regions->list, region, link);
    region_free(region);
    return status;
}

static bool was_freed(const struct region *region)
{
    struct allocation now;
    return !driver_find(region->allocation.base, &now) || now.buffer_id != region->allocation.buffer_id;
}

/* Drops the GPU regions that the caller has freed, and the least recently used beyond the limit. */
static gputopk_status evict_device_regions(struct regions *regions, int64_t deadline, struct failure *failure)
{
    uint64_t kept = 0;
    for (struct region *region = TAILQ_FIRST(&regions->list), *next; region; region = next) {
        next = TAILQ_NEXT(region, link);
        if (region->mapping) {
            continue;
        }
        if (region->users > 0 || (kept < regions->device_limit && !was_freed(region))) {
            kept++;
        } else if (regions_remove(regions, region, deadline, failure)) {
            return failure->status;
        }
    }
    return GPUTOPK_OK;
}

/* Whether the connection has all the regions that it may. `*spare` is the least recently used one that has no
 * users, or NULL. */
static bool is_full(struct regions *regions, struct region **spare)
{
    size_t attached = 0;
    *spare = NULL;
    struct region *region;
    TAILQ_FOREACH (region, &regions->list, link) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that TAILQ_REMOVE() updates the head. */
        if (region->state == REGION_ATTACHED) {
            attached++;
            *spare = region->users == 0 ? region : *spare;
        }
    }
    return attached >= PROTO_MAX_REGIONS;
}

/* ---- Attaching ---- */

static gputopk_status request_attach(struct regions *regions, struct region *region,
                                     struct exchange *exchange, int64_t deadline, struct failure *failure)
{
    struct region *spare;
    if (is_full(regions, &spare)) {
        if (!spare) {
            return GPUTOPK_OK; /* it stays detached, so its arrays travel in the message */
        }
        if (detach(regions, spare, deadline, failure)) {
            return failure->status;
        }
    }
    gputopk_status status = channel_call(regions->channel, exchange, deadline, failure);
    if (status == GPUTOPK_OK) {
        region->state = REGION_ATTACHED;
    } else if (status == GPUTOPK_TIMED_OUT) {
        region->state = REGION_IN_DOUBT;
        channel_retire(regions->channel);
    }
    return status;
}

static gputopk_status attach_device(struct regions *regions, struct region *region, int64_t deadline,
                                    struct failure *failure)
{
    gputopk_status status = evict_device_regions(regions, deadline, failure);
    if (status) {
        return status;
    }
    struct exported exported;
    if (regions->channel->address->kind != ADDRESS_UNIX || !driver_export(&region->allocation, &exported)) {
        region->state = REGION_REFUSED;
        return GPUTOPK_OK;
    }
    struct exchange exchange;
    method_attach_cuda(&exchange, &exported, &region->number);
    status = request_attach(regions, region, &exchange, deadline, failure);
    if (status == GPUTOPK_UNSUPPORTED || status == GPUTOPK_INVALID_ARGUMENT) {
        region->state = REGION_REFUSED; /* the daemon has no GPU, or not this one */
        return GPUTOPK_OK;
    }
    return status;
}

gputopk_status regions_attach(struct regions *regions, struct region *region, int64_t deadline,
                              struct failure *failure)
{
    if (region->state != REGION_DETACHED) {
        return GPUTOPK_OK;
    }
    if (!region->mapping) {
        return attach_device(regions, region, deadline, failure);
    }
    if (regions->channel->address->kind != ADDRESS_UNIX) {
        return GPUTOPK_OK;
    }
    struct exchange exchange;
    method_attach_memfd(&exchange, region->memfd, &region->number);
    return request_attach(regions, region, &exchange, deadline, failure);
}
