/* All that the daemon asks of CUDA, as one table of functions.
 *
 * Any thread may call any of them. Those that name no GPU act on the one that the thread last gave to `use`.
 */
#ifndef SERVER_DEVICE_DEVICE_H
#define SERVER_DEVICE_DEVICE_H

#include "kernels/search/job.h"

#include <gputopk/kernels.h>

#include <stdbool.h>

enum device_status {
    DEVICE_OK,
    DEVICE_BUSY, /* from `poll` only: work is still running */
    DEVICE_NO_MEMORY,
    DEVICE_REFUSED, /* this call failed, and the next may well succeed */
    DEVICE_LOST,    /* nothing will work again in this process */
};

enum device_direction { DEVICE_TO_GPU, DEVICE_FROM_GPU };

struct device_info {
    char name[256];
    uint8_t uuid[16];
    int major, minor;
    size_t memory_total;
    size_t memory_free;
};

struct device_stream;

struct device_driver {
    /* Why this thread's last failing call failed. */
    const char *(*error)(void);

    enum device_status (*count)(int *count);
    /* Starts a GPU, loads the kernels onto it and makes it this thread's. */
    enum device_status (*open)(int ordinal, struct device_info *info);
    enum device_status (*use)(int ordinal);

    /* The releasing calls may wait for all work on the GPU. A GPU that they find lost shows in the next call.
     */
    enum device_status (*alloc)(size_t size, void **memory);
    void (*release)(void *memory);

    /* Pinned memory starts on a page, and every GPU reaches it at the host's own address. */
    enum device_status (*alloc_pinned)(size_t size, void **memory);
    void (*release_pinned)(void *memory);
    enum device_status (*pin)(void *memory, size_t size);
    void (*unpin)(void *memory);

    /* Maps another process's allocation, given the 64 bytes of its handle. */
    enum device_status (*import)(const uint8_t *handle, void **memory, size_t *size);
    void (*release_import)(void *memory);

    /* Kernels on an urgent stream go ahead of those that wait on others. */
    enum device_status (*create_stream)(bool urgent, struct device_stream **stream);
    void (*destroy_stream)(struct device_stream *stream);
    enum device_status (*poll)(struct device_stream *stream);

    /* Enqueues a copy. Its host side must lie within what one call has pinned. */
    enum device_status (*copy)(struct device_stream *stream, enum device_direction direction, void *to,
                               const void *from, size_t size);

    /* As gputopk_gpu_scratch_size() and gputopk_select_gpu(). */
    enum device_status (*scratch_size)(const gputopk_job *jobs, size_t count, size_t *size);
    enum device_status (*select)(struct device_stream *stream, const gputopk_job *jobs, size_t count,
                                 void *scratch, size_t scratch_size);

    /* As gputopk_sample_gpu_scratch_size() and gputopk_sample_gpu(). */
    enum device_status (*sample_scratch_size)(const gputopk_sample_job *jobs, size_t count, size_t *size);
    enum device_status (*sample)(struct device_stream *stream, const gputopk_sample_job *jobs, size_t count,
                                 void *scratch, size_t scratch_size);

    /* As search_gpu_scratch_size() and search_enqueue_gpu(). */
    enum device_status (*search_scratch_size)(const struct search_job *job, size_t *size);
    enum device_status (*search)(struct device_stream *stream, const struct search_job *job, void *scratch,
                                 size_t scratch_size);
};

/* CUDA; or, in a build without it, a driver in which only `error` and a failing `count` are set. A test
 * replaces it by linking a definition of its own. */
const struct device_driver *device_driver(void);

#endif
