#include "tests/engine/fake_device.h"

#include "kernels/topk/job.h"
#include "server/base/thread.h"
#include "server/engine/tuning.h"
#include "server/ops/sample/operation.h"
#include "server/ops/search/operation.h"
#include "server/ops/topk/operation.h"
#include "tests/engine/fake_memory.h"
#include "tests/engine/fake_search.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define GPU_SIZE ((size_t)4 << 30)

enum { PAGE_SIZE = 4096, HANDLE_SIZE = 64, POISON = 0xdd, ROW_ON_CHIP = 4096 };

struct command {
    struct command *next;
    enum fake_fault fault;

    /* A copy, if there are no jobs; otherwise `to` and `size` are the scratch. */
    enum device_direction direction;
    void *to;
    const void *from;
    size_t size;

    const struct operation *operation;
    size_t count;
    max_align_t jobs[];
};

struct device_stream {
    int gpu;
    struct command *head;
    struct command **tail;
    unsigned enqueued;
    bool has_launched; /* as every stream but a depot's has from the start */
};

static struct {
    atomic_int gpus;
    _Atomic enum fake_fault fault;
    _Atomic int64_t fault_n;
    atomic_uint calls_to_failure;
    _Atomic enum device_status failure;
    atomic_bool lost;
    atomic_bool broken;
    atomic_size_t streams, allocations, largest_copy, largest_pin, trips;
} fake = {.gpus = 1};

static _Thread_local int current_gpu = -1;
static _Thread_local const char *error_text = "";

/* ---- Steering ---- */

void fake_device_set_gpus(int count)
{
    fake.gpus = count;
}

void fake_device_trip(enum fake_fault fault, int64_t n)
{
    fake.fault_n = n;
    fake.fault = fault;
}

void fake_device_fail_call(unsigned nth, enum device_status status)
{
    fake.failure = status;
    fake.calls_to_failure = nth;
}

bool fake_device_mend(void)
{
    fake.fault = FAKE_NONE;
    fake.lost = false;
    fake.broken = false;
    return atomic_exchange(&fake.calls_to_failure, 0) > 0;
}

struct fake_usage fake_device_usage(void)
{
    struct fake_usage usage = {
        .allocations = fake.allocations,
        .largest_copy = fake.largest_copy,
        .largest_pin = fake.largest_pin,
        .trips = fake.trips,
    };
    fake_memory_usage(&usage);
    usage.objects += fake.streams;
    return usage;
}

__attribute__((constructor)) static void read_environment(void)
{
    static const char *const kinds[] = {[FAKE_LOSE] = "lose:",
                                        [FAKE_HANG] = "hang:",
                                        [FAKE_STALL] = "stall:",
                                        [FAKE_REFUSE] = "refuse:",
                                        [FAKE_BREAK] = "break:"};
    const char *gpus = getenv("GPUTOPK_FAKE_GPUS");
    const char *fault = getenv("GPUTOPK_FAKE_FAULT");
    if (gpus) {
        fake_device_set_gpus((int)strtol(gpus, NULL, 10));
    }
    for (enum fake_fault kind = FAKE_LOSE; fault && kind <= FAKE_BREAK; kind++) {
        if (strncmp(fault, kinds[kind], strlen(kinds[kind])) == 0) {
            fake_device_trip(kind, strtoll(fault + strlen(kinds[kind]), NULL, 10));
        }
    }
    fake_require(!fault || fake.fault != FAKE_NONE, "GPUTOPK_FAKE_FAULT must be KIND:N");
}

static enum device_status fail(enum device_status status, const char *text)
{
    error_text = text;
    return status;
}

static enum device_status check_lost(void)
{
    return fake.lost ? fail(DEVICE_LOST, "an injected fatal error") : DEVICE_OK;
}

/* The start of every call that can fail. */
static enum device_status enter(void)
{
    unsigned left = fake.calls_to_failure;
    while (left && !atomic_compare_exchange_weak(&fake.calls_to_failure, &left, left - 1)) {
    }
    if (left == 1 && fake.failure != DEVICE_LOST) {
        return fail(fake.failure, "an injected error");
    }
    if (left == 1) {
        fake.lost = true;
    }
    return check_lost();
}

static int this_gpu(void)
{
    fake_require(current_gpu >= 0, "a thread must choose its GPU first, or it would start GPU 0");
    return current_gpu;
}

static void raise_to(atomic_size_t *record, size_t size)
{
    size_t before = *record;
    while (size > before && !atomic_compare_exchange_weak(record, &before, size)) {
    }
}

/* ---- GPUs ---- */

static const char *fake_error(void)
{
    return error_text;
}

static enum device_status fake_count(int *count)
{
    *count = fake.gpus;
    return enter();
}

static enum device_status fake_use(int ordinal)
{
    fake_require(ordinal >= 0 && ordinal < fake.gpus, "there is no such GPU");
    current_gpu = ordinal;
    return check_lost();
}

static enum device_status fake_open(int ordinal, struct device_info *info)
{
    *info = (struct device_info){
        .name = "Fake GPU", .major = 9, .memory_total = GPU_SIZE, .memory_free = GPU_SIZE};
    memset(info->uuid, ordinal + 1, sizeof info->uuid);
    fake_use(ordinal);
    return enter();
}

/* ---- Memory ---- */

static enum device_status allocate(int gpu, size_t size, void **memory)
{
    fake_require(size > 0, "an allocation must not be empty");
    enum device_status status = enter();
    if (status != DEVICE_OK) {
        return status;
    }
    fake.allocations++;
    void *bytes = NULL;
    *memory = posix_memalign(&bytes, PAGE_SIZE, size) == 0 ? fake_memory_add(gpu, bytes, size) : NULL;
    if (!*memory) {
        free(bytes);
        return fail(DEVICE_NO_MEMORY, "out of memory");
    }
    memset(bytes, POISON, size_min(size, 64 * KIB));
    return DEVICE_OK;
}

static enum device_status fake_alloc(size_t size, void **memory)
{
    return allocate(this_gpu(), size, memory);
}

static void fake_release(void *memory)
{
    size_t size = 0;
    free(fake_memory_remove(this_gpu(), memory, &size));
}

static enum device_status fake_alloc_pinned(size_t size, void **memory)
{
    this_gpu();
    return allocate(FAKE_PINNED, size, memory);
}

static void fake_release_pinned(void *memory)
{
    size_t size = 0;
    free(fake_memory_remove(FAKE_PINNED, memory, &size));
}

static enum device_status fake_pin(void *memory, size_t size)
{
    this_gpu();
    fake_require((uintptr_t)memory % PAGE_SIZE == 0 && size > 0, "pinning starts on a page");
    raise_to(&fake.largest_pin, size);
    enum device_status status = enter();
    if (status == DEVICE_OK && !fake_memory_add(FAKE_PINNED, memory, size)) {
        return fail(DEVICE_REFUSED, "that cannot be pinned");
    }
    return status;
}

static void fake_unpin(void *memory)
{
    size_t size = 0;
    this_gpu();
    fake_memory_remove(FAKE_PINNED, memory, &size);
}

static void *map_file(const char *path, size_t *size)
{
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0) {
        return MAP_FAILED;
    }
    struct stat about;
    *size = fstat(file, &about) == 0 ? (size_t)about.st_size : 0;
    void *bytes = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return bytes;
}

static enum device_status fake_import(const uint8_t *handle, void **memory, size_t *size)
{
    enum device_status status = enter();
    if (status != DEVICE_OK) {
        return status;
    }
    char path[HANDLE_SIZE + 1] = "";
    memcpy(path, handle, HANDLE_SIZE);
    void *bytes = map_file(path, size);
    if (bytes == MAP_FAILED) {
        return fail(DEVICE_REFUSED, "invalid handle");
    }
    *memory = fake_memory_add(this_gpu(), bytes, *size);
    if (!*memory) {
        munmap(bytes, *size);
        return fail(DEVICE_NO_MEMORY, "out of memory");
    }
    return DEVICE_OK;
}

static void fake_release_import(void *memory)
{
    size_t size = 0;
    void *bytes = fake_memory_remove(this_gpu(), memory, &size);
    munmap(bytes, size);
}

/* ---- Streams ---- */

static enum device_status fake_create_stream(bool urgent, struct device_stream **stream)
{
    (void)urgent;
    enum device_status status = enter();
    if (status != DEVICE_OK) {
        return status;
    }
    *stream = calloc(1, sizeof **stream);
    if (!*stream) {
        return fail(DEVICE_NO_MEMORY, "out of memory");
    }
    (*stream)->gpu = this_gpu();
    (*stream)->tail = &(*stream)->head;
    fake.streams++;
    return DEVICE_OK;
}

static void drop_first(struct device_stream *stream)
{
    struct command *command = stream->head;
    stream->head = command->next;
    stream->tail = stream->head ? stream->tail : &stream->head;
    free(command);
}

static void fake_destroy_stream(struct device_stream *stream)
{
    while (stream->head) {
        drop_first(stream);
    }
    free(stream);
    fake.streams--;
}

static void run_copy(int gpu, const struct command *copy)
{
    bool to_gpu = copy->direction == DEVICE_TO_GPU;
    memcpy(fake_memory_find(to_gpu ? gpu : FAKE_PINNED, copy->to, copy->size),
           fake_memory_find(to_gpu ? FAKE_PINNED : gpu, copy->from, copy->size), copy->size);
}

static void run_job(int gpu, const struct operation *operation, const void *given)
{
    union {
        gputopk_job topk;
        struct search_job search;
        max_align_t any[OPERATION_MAX_JOB_SIZE / sizeof(max_align_t)];
    } job;
    memcpy(&job, given, operation->job_size);
    for (size_t i = 0; i < operation->operand_count; i++) {
        const struct operand *operand = &operation->operands[i];
        size_t size = operand_address(operand, given) ? operation->operand_size(given, i) : 0;
        if (size) {
            operand_set_address(operand, &job, fake_memory_reach(gpu, operand_address(operand, given), size));
        }
    }
    if (operation == &topk_operation.base && job.topk.nan_row) {
        job.topk.nan_row = fake_memory_reach(gpu, job.topk.nan_row, sizeof *job.topk.nan_row);
    }

    if (operation == &search_operation) {
        fake_search_run(gpu, &job.search);
        return;
    }

    /* A test may make an allocation fail, and a GPU's kernels make none. */
    struct failure failure;
    gputopk_status status = GPUTOPK_OVERLOADED;
    while (status == GPUTOPK_OVERLOADED) {
        status = operation->run_on_cpu(&job, 1, &failure);
    }
    fake_require(status == GPUTOPK_OK, failure.text);
}

static void run_first(struct device_stream *stream)
{
    const struct command *command = stream->head;
    if (command->fault == FAKE_HANG && fake.fault == FAKE_HANG) {
        return;
    }
    if (command->fault == FAKE_LOSE) {
        fake.lost = true;
        return;
    }
    if (!command->count && !stream->has_launched) {
        fake_search_lock();
        run_copy(stream->gpu, command);
        fake_search_unlock();
    } else if (!command->count) {
        run_copy(stream->gpu, command);
    } else if (command->size) {
        memset(fake_memory_find(stream->gpu, command->to, command->size), POISON, command->size);
    }
    for (size_t i = 0; i < command->count; i++) {
        run_job(stream->gpu, command->operation,
                (const char *)command->jobs + i * command->operation->job_size);
    }
    drop_first(stream);
}

static enum device_status fake_poll(struct device_stream *stream)
{
    if (fake.lost || !stream->head) {
        return check_lost();
    }
    run_first(stream);
    return DEVICE_BUSY;
}

static enum device_status enqueue(struct device_stream *stream, const struct command *header,
                                  const void *jobs)
{
    fake_require(stream->gpu == this_gpu(), "a stream belongs to one GPU");
    enum device_status status = enter();
    if (status != DEVICE_OK) {
        return status;
    }
    size_t jobs_size = jobs ? header->count * header->operation->job_size : 0;
    struct command *command = malloc(sizeof *header + jobs_size);
    if (!command) {
        return fail(DEVICE_NO_MEMORY, "out of memory");
    }
    memcpy(command, header, sizeof *header);
    if (jobs) {
        memcpy(command->jobs, jobs, jobs_size);
    }
    *stream->tail = command;
    stream->tail = &command->next;
    if (++stream->enqueued % 3 == 0) {
        run_first(stream);
    }
    return DEVICE_OK;
}

static enum device_status fake_copy(struct device_stream *stream, enum device_direction direction, void *to,
                                    const void *from, size_t size)
{
    fake_require(size > 0, "a copy must not be empty");
    raise_to(&fake.largest_copy, size);
    return enqueue(stream, &(struct command){.direction = direction, .to = to, .from = from, .size = size},
                   NULL);
}

/* Like the real kernels', it is nothing for short rows, and grows with k. */
static enum device_status fake_scratch_size(const gputopk_job *jobs, size_t count, size_t *size)
{
    this_gpu();
    *size = 0;
    for (size_t i = 0; i < count; i++) {
        gputopk_job job;
        fake_require(job_read(jobs, i, sizeof *jobs, &job) == GPUTOPK_OK, gputopk_kernels_error());
        fake_require(job.n <= GPUTOPK_GPU_MAX_N, "a row is too long for the GPU");
        *size += job.n > ROW_ON_CHIP ? (size_t)(job.rows * job.k) * 16 + 1024 : 0;
    }
    return check_lost();
}

/* Long rows take a little for each row. */
static enum device_status fake_sample_scratch_size(const gputopk_sample_job *jobs, size_t count, size_t *size)
{
    this_gpu();
    *size = 0;
    for (size_t i = 0; i < count; i++) {
        *size += jobs[i].n > ROW_ON_CHIP ? (size_t)jobs[i].rows * 1024 : 0;
    }
    return check_lost();
}

static enum device_status fake_search_scratch(const struct search_job *job, size_t *size)
{
    this_gpu();
    *size = fake_search_scratch_size(job);
    return check_lost();
}

static int64_t row_length(const struct operation *operation, const void *job)
{
    if (operation == &search_operation) {
        return ((const struct search_job *)job)->space.dimension;
    }
    return operation == &sample_operation ? ((const gputopk_sample_job *)job)->n
                                          : ((const gputopk_job *)job)->n;
}

static enum fake_fault fault_of(const struct operation *operation, const void *jobs, size_t count)
{
    for (size_t i = 0; i < count && fake.fault != FAKE_NONE; i++) {
        if (row_length(operation, (const char *)jobs + i * operation->job_size) == fake.fault_n) {
            fake.trips++;
            return fake.fault;
        }
    }
    return FAKE_NONE;
}

static enum device_status launch(struct device_stream *stream, const struct operation *operation,
                                 const void *jobs, size_t count, void *scratch, size_t scratch_size)
{
    size_t needed = 0;
    operation->scratch_size(jobs, count, &needed);
    fake_require(count > 0, "a launch must not be empty");
    fake_require(scratch_size >= needed && (uintptr_t)scratch % 16 == 0,
                 "scratch must be enough, and aligned");

    stream->has_launched = true;
    enum fake_fault fault = fault_of(operation, jobs, count);
    while (fault == FAKE_STALL && fake.fault == FAKE_STALL) {
        thread_nap(MILLISECOND_NS);
    }
    if (fault == FAKE_BREAK) {
        fake.broken = true;
    }
    if (fault == FAKE_REFUSE || fake.broken) {
        return fail(DEVICE_REFUSED, "an injected refusal");
    }
    struct command header = {
        .fault = fault, .to = scratch, .size = scratch_size, .operation = operation, .count = count};
    return enqueue(stream, &header, jobs);
}

static enum device_status fake_select(struct device_stream *stream, const gputopk_job *jobs, size_t count,
                                      void *scratch, size_t scratch_size)
{
    return launch(stream, &topk_operation.base, jobs, count, scratch, scratch_size);
}

static enum device_status fake_sample(struct device_stream *stream, const gputopk_sample_job *jobs,
                                      size_t count, void *scratch, size_t scratch_size)
{
    return launch(stream, &sample_operation, jobs, count, scratch, scratch_size);
}

static enum device_status fake_search(struct device_stream *stream, const struct search_job *job,
                                      void *scratch, size_t scratch_size)
{
    return launch(stream, &search_operation, &(struct search_work){.job = *job}, 1, scratch, scratch_size);
}

const struct device_driver *device_driver(void)
{
    static const struct device_driver driver = {
        .error = fake_error,
        .count = fake_count,
        .open = fake_open,
        .use = fake_use,
        .alloc = fake_alloc,
        .release = fake_release,
        .alloc_pinned = fake_alloc_pinned,
        .release_pinned = fake_release_pinned,
        .pin = fake_pin,
        .unpin = fake_unpin,
        .import = fake_import,
        .release_import = fake_release_import,
        .create_stream = fake_create_stream,
        .destroy_stream = fake_destroy_stream,
        .poll = fake_poll,
        .copy = fake_copy,
        .scratch_size = fake_scratch_size,
        .select = fake_select,
        .sample_scratch_size = fake_sample_scratch_size,
        .sample = fake_sample,
        .search_scratch_size = fake_search_scratch,
        .search = fake_search,
    };
    return &driver;
}
