#include "server/rpc/region.h"

#include "server/base/container.h"
#include "server/memory/mapping.h"
#include "server/rpc/session.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Keeps a GPU address from having the same identity as an inode. */
#define IDENTITY_ON_GPU (UINT64_C(1) << 63)

/* Pinning or freeing so many bytes takes a few milliseconds. */
#define MAX_BRIEF_SIZE ((size_t)16 << 20)

/* ---- Off the loop ---- */

/* Touching a page that cannot be had raises SIGBUS. That is possible once a file shrinks, and in a huge-page
 * file once its owner punches a hole. */
static gputopk_status check_memfd(int fd, struct stat *status, struct failure *failure)
{
    int seals = fcntl(fd, F_GET_SEALS);
    struct statfs system;
    if (seals < 0 || fstat(fd, status) != 0 || fstatfs(fd, &system) != 0) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                           "the descriptor must be a memfd that is sealed against shrinking");
    }
    if (!(seals & F_SEAL_SHRINK)) {
        return failure_set(
            failure, GPUTOPK_INVALID_ARGUMENT,
            "the memfd must be sealed against shrinking: create it with MFD_ALLOW_SEALING, and "
            "add F_SEAL_SHRINK");
    }
    if (system.f_type != TMPFS_MAGIC) {
        return failure_set(failure, GPUTOPK_UNSUPPORTED, "the memfd must be made without MFD_HUGETLB");
    }
    if (status->st_size == 0) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT, "the memfd is empty: give it a size first");
    }
    if ((size_t)status->st_size > REGIONS_MAX_MAPPED_BYTES / 2) {
        return failure_set(failure, GPUTOPK_TOO_LARGE, "the memfd has %jd bytes, and the limit is %zu",
                           (intmax_t)status->st_size, REGIONS_MAX_MAPPED_BYTES / 2);
    }
    return GPUTOPK_OK;
}

static void map_memfd(struct region *region)
{
    struct service *service = region->service;
    struct stat status = {0};
    if (check_memfd(region->fd, &status, &region->failure) != GPUTOPK_OK) {
        return;
    }
    size_t size = (size_t)status.st_size;
    if (!budget_take(&service->mapped_regions, size, BUDGET_SMALL)) {
        failure_set(&region->failure, GPUTOPK_OVERLOADED, "the daemon has too much shared memory mapped");
        return;
    }
    void *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, region->fd, 0);
    region->writable = base != MAP_FAILED;
    if (base == MAP_FAILED && (errno == EPERM || errno == EACCES)) {
        base = mmap(NULL, size, PROT_READ, MAP_SHARED, region->fd, 0);
    }
    if (base == MAP_FAILED) {
        failure_set(&region->failure, errno == ENOMEM ? GPUTOPK_OVERLOADED : GPUTOPK_INVALID_ARGUMENT,
                    "the memfd cannot be mapped: %s", strerror(errno));
        budget_give(&service->mapped_regions, size);
        return;
    }
    region->view =
        (struct region_view){.base = base, .size = size, .device = TOPK_HOST, .identity = status.st_ino};
    size_t allocated = (size_t)status.st_blocks * S_BLKSIZE;
    region->missing = size > allocated ? size - allocated : 0;
}

static bool is_for_pinning(const struct region *region)
{
    return region->writable && engine_gpu_count(region->service->engine) > 0;
}

static void unmap_memfd(struct region *region)
{
    holes_close(&region->holes);
    mapping_destroy(region->view.base, region->view.size);
    budget_give(&region->service->mapped_regions, region->view.size);
}

/* Pinning allocates and charges every page, so only a region that stays plain can lack any. */
static void pin_work(struct errand *errand)
{
    struct region *region = CONTAINER_OF(errand, struct region, errand);
    struct service *service = region->service;
    void *base = region->view.base;
    region->memory =
        is_for_pinning(region) ? engine_memory_pin(service->engine, base, region->view.size) : NULL;
    region->is_open = region->memory || !region->missing ||
                      holes_open(&region->holes, service->budget, base, region->view.size, region->missing);
    if (!region->is_open) {
        unmap_memfd(region);
        failure_set(&region->failure, GPUTOPK_OVERLOADED, "the daemon has no memory for another region");
    }
}

/* Every GPU counts as number 0 here. It is the engine that refuses references on two of them. */
static void open_cuda_ipc(struct region *region)
{
    const struct attach_params *params = &region->params;
    if (engine_memory_open(region->service->engine, params->handle,
                           params->has_device ? params->device : NULL, &region->memory,
                           &region->failure) != GPUTOPK_OK) {
        return;
    }
    region->is_open = region->writable = true;
    region->view.base = region->memory->base;
    region->view.size = region->memory->size;
    region->view.identity = IDENTITY_ON_GPU | (uintptr_t)region->view.base;
}

static void open_work(struct errand *errand)
{
    struct region *region = CONTAINER_OF(errand, struct region, errand);
    if (region->params.kind != ATTACH_MEMFD) {
        open_cuda_ipc(region);
        return;
    }
    map_memfd(region);
    close(region->fd);
    if (region->failure.status == GPUTOPK_OK &&
        (!is_for_pinning(region) || region->view.size <= MAX_BRIEF_SIZE)) {
        pin_work(errand);
    }
}

static void close_work(struct errand *errand)
{
    struct region *region = CONTAINER_OF(errand, struct region, errand);
    engine_memory_close(region->service->engine, region->memory);
    if (region->params.kind == ATTACH_MEMFD) {
        unmap_memfd(region);
    }
}

/* ---- On the loop ---- */

static void region_free(struct region *region)
{
    region->service->region_count--;
    budget_free(region->service->budget, region, sizeof *region);
}

static void close_finish(struct errand *errand)
{
    struct region *region = CONTAINER_OF(errand, struct region, errand);
    if (region->call) {
        reply_boolean(&region->call->reply, region->call->id, true);
        call_send(region->call);
    }
    region_free(region);
}

void region_drop(struct region **region)
{
    if (*region && --(*region)->references == 0) {
        enum errand_kind kind = (*region)->view.size > MAX_BRIEF_SIZE ? ERRAND_LARGE_REGION : ERRAND_BRIEF;
        mailbox_run((*region)->service->mailbox, &(*region)->errand, kind, close_work, close_finish);
    }
    *region = NULL;
}

static void open_finish(struct errand *errand)
{
    struct region *region = CONTAINER_OF(errand, struct region, errand);
    if (!region->is_open && region->failure.status == GPUTOPK_OK) {
        mailbox_run(region->service->mailbox, errand, ERRAND_LARGE_REGION, pin_work, open_finish);
        return;
    }
    struct call *call = region->call;
    struct regions *regions = &call->session->regions;
    region->call = NULL;
    session_resume(call->session);
    if (region->failure.status != GPUTOPK_OK) {
        call_fail(call, &region->failure);
        region_free(region);
    } else if (!call_is_wanted(call)) {
        call_close(call);
        region_drop(&region);
    } else {
        region->id = ++regions->last_id;
        regions->items[regions->count++] = region;
        reply_region(&call->reply, call->id, region->id, region->view.size);
        call_send(call);
    }
}

static gputopk_status check_attach(const struct session *session, enum attach_kind kind, int fd,
                                   struct failure *failure)
{
    if (!session->is_local) {
        return failure_set(failure, GPUTOPK_UNSUPPORTED,
                           "attach works on Unix sockets only; over TCP, send the bytes");
    }
    if (kind == ATTACH_MEMFD && fd == DESCRIPTOR_NONE) {
        return failure_set(
            failure, GPUTOPK_INVALID_ARGUMENT,
            "kind: memfd needs a descriptor, sent by SCM_RIGHTS with the request's first bytes");
    }
    if (kind == ATTACH_MEMFD && fd == DESCRIPTOR_LOST) {
        return failure_set(failure, GPUTOPK_OVERLOADED,
                           "the daemon has too many files open to take the descriptor");
    }
    if (session->regions.count == PROTO_MAX_REGIONS) {
        return failure_set(failure, GPUTOPK_TOO_LARGE, "a connection may have %d regions; detach one first",
                           PROTO_MAX_REGIONS);
    }
    if (session->service->region_count >= REGIONS_MAX_TOTAL) {
        return failure_set(failure, GPUTOPK_OVERLOADED, "the daemon has its limit of %d regions",
                           REGIONS_MAX_TOTAL);
    }
    return GPUTOPK_OK;
}

void region_refuse_attach(struct session *session, const struct message *message)
{
    struct attach_params params;
    struct failure unused;
    request_read_attach(message, &params, &unused);
    int fd = params.kind == ATTACH_MEMFD ? descriptors_claim(session) : DESCRIPTOR_NONE;
    descriptors_discard(session, &fd, fd >= 0);
}

gputopk_status region_attach(struct call *call, const struct message *message, struct failure *failure)
{
    struct session *session = call->session;
    struct service *service = session->service;
    struct attach_params params;
    gputopk_status status = request_read_attach(message, &params, failure);
    int fd = params.kind == ATTACH_MEMFD ? descriptors_claim(session) : DESCRIPTOR_NONE;
    struct region *region = NULL;
    if (status == GPUTOPK_OK && check_attach(session, params.kind, fd, failure) == GPUTOPK_OK &&
        !(region = budget_allocate(service->budget, sizeof *region))) {
        failure_set(failure, GPUTOPK_OVERLOADED, "the daemon has no memory for another region");
    }
    if (!region) {
        descriptors_discard(session, &fd, fd >= 0);
        return failure->status;
    }
    *region = (struct region){.service = service, .references = 1, .call = call, .params = params, .fd = fd};
    service->region_count++;
    session_pause(session);
    mailbox_run(service->mailbox, &region->errand, ERRAND_BRIEF, open_work, open_finish);
    return GPUTOPK_OK;
}

/* The region's place in the table, or `count`. */
static size_t regions_find(const struct regions *regions, uint64_t id)
{
    size_t low = 0;
    for (size_t high = regions->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (regions->items[middle]->id < id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < regions->count && regions->items[low]->id == id ? low : regions->count;
}

gputopk_status region_detach(struct call *call, const struct message *message, struct failure *failure)
{
    uint64_t id = 0;
    if (request_read_detach(message, &id, failure) != GPUTOPK_OK) {
        return failure->status;
    }
    struct regions *regions = &call->session->regions;
    size_t place = regions_find(regions, id);
    if (place == regions->count) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                           "region: this connection has no region %" PRIu64, id);
    }
    regions->items[place]->call = call;
    region_drop(&regions->items[place]);
    for (regions->count--; place < regions->count; place++) {
        regions->items[place] = regions->items[place + 1];
    }
    return GPUTOPK_OK;
}

struct region *regions_take(struct regions *regions, uint64_t id)
{
    size_t place = regions_find(regions, id);
    if (place == regions->count) {
        return NULL;
    }
    regions->items[place]->references++;
    return regions->items[place];
}

size_t regions_charged(const struct regions *regions)
{
    size_t bytes = 0;
    for (size_t i = 0; i < regions->count; i++) {
        bytes += regions->items[i]->holes.charged;
    }
    return bytes;
}

void regions_clear(struct regions *regions)
{
    while (regions->count > 0) {
        region_drop(&regions->items[--regions->count]);
    }
}
