#include "server/engine/gpu_stream.h"

#include <stdlib.h>
#include <string.h>

/* Enough for a piece and its scratch, so that only a large k makes an arena grow. */
#define USUAL_ARENA_SIZE (32 * MIB)
#define ARENA_ALIGNMENT ((size_t)256)
#define STAGING_ALIGNMENT ((size_t)64)

enum way { ABSENT, IN_PLACE, STAGED, IN_ARENA };

struct stream_spots {
    struct spot {
        enum way way;
        size_t offset; /* in the staging area or in the arena */
        size_t size;
    } of[OPERATION_MAX_OPERANDS];
};

/* The memory that a run needs. Its scratch follows its operands in the arena. */
struct footprint {
    size_t staged;
    size_t operands;
    size_t scratch;
};

static void *job_at(const struct gpu_stream *stream, const struct operation *operation, size_t index)
{
    return stream->jobs + index * operation->job_size;
}

static struct spot find_spot(const struct gpu_stream *stream, const struct piece *piece, size_t operand,
                             struct footprint *footprint)
{
    const struct tuning *tuning = &stream->hub->tuning;
    const struct engine_memory *place = piece->places[operand];
    size_t size = piece_operand_size(piece, operand);
    bool is_output = piece->operation->operands[operand].is_output;
    bool small = size <= (is_output ? tuning->in_place_output_size : tuning->in_place_input_size);
    if (!size) {
        return (struct spot){.way = ABSENT};
    }
    if (place && (place->on_gpu || small)) {
        return (struct spot){IN_PLACE, 0, size};
    }
    if (small && footprint->staged + size <= stream->staging_size) {
        struct spot spot = {STAGED, footprint->staged, size};
        footprint->staged += size_round_up(size, STAGING_ALIGNMENT);
        return spot;
    }
    struct spot spot = {IN_ARENA, footprint->operands, size};
    footprint->operands += size_round_up(size, ARENA_ALIGNMENT);
    return spot;
}

/* Fills in the stream's spots, and its jobs but for the addresses of operands that must move. */
static enum device_status lay_out(struct gpu_stream *stream, const struct piece *const *pieces, size_t count,
                                  struct footprint *footprint)
{
    const struct operation *operation = pieces[0]->operation;
    *footprint = (struct footprint){0};
    for (size_t i = 0; i < count; i++) {
        void *job = memcpy(job_at(stream, operation, i), pieces[i]->job, operation->job_size);
        operation_note_bad_row_at(operation, job, &stream->bad_rows[i]);
        for (size_t operand = 0; operand < operation->operand_count; operand++) {
            stream->spots[i].of[operand] = find_spot(stream, pieces[i], operand, footprint);
            if (stream->spots[i].of[operand].way == ABSENT) {
                operand_set_address(&operation->operands[operand], job, NULL);
            }
        }
    }
    enum device_status status = stream->hub->driver->use(stream->config.ordinal);
    return status == DEVICE_OK ? operation->scratch_size(stream->jobs, count, &footprint->scratch) : status;
}

static bool has_room(const struct gpu_stream *stream, const struct footprint *footprint)
{
    return footprint->operands + footprint->scratch <= stream->config.arena_limit;
}

static void release_arena(struct gpu_stream *stream)
{
    if (stream->arena) {
        stream->hub->driver->release(stream->arena);
    }
    stream->arena = NULL;
    stream->arena_size = 0;
}

static size_t usual_arena_size(const struct gpu_stream *stream)
{
    return size_min(USUAL_ARENA_SIZE, stream->config.arena_limit);
}

/* An arena grows by doubling, or just enough if the GPU is too full for that. */
static enum device_status reserve_arena(struct gpu_stream *stream, size_t needed)
{
    if (needed <= stream->arena_size) {
        return DEVICE_OK;
    }
    release_arena(stream);
    size_t size = usual_arena_size(stream);
    while (size < needed) {
        size *= 2;
    }
    size = size_min(size, stream->config.arena_limit);
    void *arena = NULL;
    enum device_status status = stream->hub->driver->alloc(size, &arena);
    if (status == DEVICE_NO_MEMORY && needed < size) {
        size = needed;
        status = stream->hub->driver->alloc(size, &arena);
    }
    if (status == DEVICE_OK) {
        stream->arena = arena;
        stream->arena_size = size;
    }
    return status;
}

/* Points a job at where its operands will be, and sends its inputs there. */
static enum device_status bring_in(struct gpu_stream *stream, const struct piece *piece, size_t index)
{
    const struct operation *operation = piece->operation;
    enum device_status status = DEVICE_OK;
    for (size_t i = 0; i < operation->operand_count && status == DEVICE_OK; i++) {
        const struct spot *spot = &stream->spots[index].of[i];
        if (spot->way != STAGED && spot->way != IN_ARENA) {
            continue;
        }
        unsigned char *address = (spot->way == STAGED ? stream->pinned : stream->arena) + spot->offset;
        operand_set_address(&operation->operands[i], job_at(stream, operation, index), address);
        if (operation->operands[i].is_output) {
            continue;
        }
        const void *source = operand_address(&operation->operands[i], piece->job);
        if (spot->way == STAGED) {
            transfer_stage(&stream->transfer, address, source, spot->size);
        } else {
            status = transfer_to_gpu(&stream->transfer, address, source, spot->size, piece->places[i]);
        }
    }
    return status;
}

static enum device_status bring_out(struct gpu_stream *stream, struct piece *piece, size_t index)
{
    const struct operation *operation = piece->operation;
    piece->bad_row = stream->bad_rows[index];
    enum device_status status = DEVICE_OK;
    for (size_t i = 0; i < operation->operand_count && status == DEVICE_OK && piece->bad_row < 0; i++) {
        if (!operation->operands[i].is_output) {
            continue;
        }
        const struct spot *spot = &stream->spots[index].of[i];
        const void *source = operand_address(&operation->operands[i], job_at(stream, operation, index));
        void *target = operand_address(&operation->operands[i], piece->job);
        if (spot->way == STAGED) {
            transfer_stage(&stream->transfer, target, source, spot->size);
        } else if (spot->way == IN_ARENA) {
            status = transfer_from_gpu(&stream->transfer, target, source, spot->size, piece->places[i]);
        }
    }
    return status;
}

static enum device_status carry_out(struct gpu_stream *stream, struct piece *const *pieces, size_t count,
                                    const struct footprint *footprint)
{
    enum device_status status = reserve_arena(stream, footprint->operands + footprint->scratch);
    for (size_t i = 0; i < count && status == DEVICE_OK; i++) {
        status = bring_in(stream, pieces[i], i);
    }
    if (status == DEVICE_OK) {
        void *scratch = footprint->scratch ? stream->arena + footprint->operands : NULL;
        status = pieces[0]->operation->enqueue(stream->transfer.stream, stream->jobs, count, scratch,
                                               footprint->scratch);
    }
    if (status == DEVICE_OK) {
        status = transfer_wait(&stream->transfer);
    }
    for (size_t i = 0; i < count && status == DEVICE_OK; i++) {
        status = bring_out(stream, pieces[i], i);
    }
    if (status == DEVICE_OK && stream->transfer.enqueued) {
        status = transfer_wait(&stream->transfer);
    }
    return status;
}

static gputopk_status run_trial(void *context, struct piece *piece, struct failure *failure)
{
    struct gpu_stream *stream = context;
    struct footprint footprint;
    enum device_status status = lay_out(stream, (const struct piece *const *)&piece, 1, &footprint);
    if (status == DEVICE_OK && !has_room(stream, &footprint)) {
        return failure_set(failure, GPUTOPK_INVALID_ARGUMENT,
                           "--max-gpu-memory is too small for any request");
    }
    if (status == DEVICE_OK) {
        status = carry_out(stream, &piece, 1, &footprint);
    }
    return status == DEVICE_OK
               ? GPUTOPK_OK
               : failure_set(failure, GPUTOPK_DEVICE_ERROR, "%s", stream->hub->driver->error());
}

static gputopk_status try_gpu(struct gpu_stream *stream, struct failure *failure)
{
    return stream->config.only_copies ? GPUTOPK_OK : stream->hub->config.try_gpu(run_trial, stream, failure);
}

/* After a failure, what was enqueued must drain before the operands are handed back. And a refusal is blamed
 * on the request only if a trivial one still works: a GPU that refuses everything is as good as lost. */
static gputopk_status end_waiting(struct gpu_stream *stream, enum device_status status,
                                  struct failure *failure)
{
    struct hub *hub = stream->hub;
    gputopk_status result = hub_explain_device(hub, stream->config.ordinal, status, failure);
    if (status == DEVICE_NO_MEMORY || status == DEVICE_REFUSED) {
        struct failure why;
        if (transfer_wait(&stream->transfer) != DEVICE_OK) {
            result = hub_explain_device(hub, stream->config.ordinal, DEVICE_LOST, failure);
        } else if (status == DEVICE_REFUSED && try_gpu(stream, &why) != GPUTOPK_OK) {
            hub_fault(hub, stream->config.ordinal, why.text);
            result = hub_explain_fault(failure);
        }
    }
    stream->on_gpu = false;
    return result;
}

static void begin_waiting(struct gpu_stream *stream)
{
    stream->transfer.pulse++;
    stream->on_gpu = true;
}

bool gpu_stream_fits(struct gpu_stream *stream, const struct piece *piece)
{
    if (!piece->operation->suits_gpu(piece)) {
        return false;
    }
    struct footprint footprint;
    begin_waiting(stream);
    enum device_status status = lay_out(stream, &piece, 1, &footprint);
    stream->on_gpu = false;
    return status != DEVICE_OK || has_room(stream, &footprint); /* a failure is for the run to report */
}

gputopk_status gpu_stream_run(struct gpu_stream *stream, struct piece *const *pieces, size_t count,
                              struct failure *failure)
{
    struct footprint footprint;
    begin_waiting(stream);
    enum device_status status = lay_out(stream, (const struct piece *const *)pieces, count, &footprint);
    if (status == DEVICE_OK && !has_room(stream, &footprint)) {
        stream->on_gpu = false;
        return failure_set(failure, GPUTOPK_TOO_LARGE,
                           "a piece of the request does not fit in --max-gpu-memory");
    }
    if (status == DEVICE_OK) {
        status = carry_out(stream, pieces, count, &footprint);
    }
    return end_waiting(stream, status, failure);
}

gputopk_status gpu_stream_copy(struct gpu_stream *stream, enum device_direction direction, void *to,
                               const void *from, size_t size, struct failure *failure)
{
    begin_waiting(stream);
    enum device_status status = stream->hub->driver->use(stream->config.ordinal);
    if (status == DEVICE_OK) {
        status = (direction == DEVICE_TO_GPU ? transfer_to_gpu : transfer_from_gpu)(&stream->transfer, to,
                                                                                    from, size, NULL);
    }
    if (status == DEVICE_OK) {
        status = transfer_wait(&stream->transfer);
    }
    return end_waiting(stream, status, failure);
}

void gpu_stream_rest(struct gpu_stream *stream)
{
    if (stream->arena_size > usual_arena_size(stream) && !stream->hub->faulted) {
        release_arena(stream);
        reserve_arena(stream, usual_arena_size(stream)); /* or else the next run will */
    }
}

static size_t pinned_total(const struct gpu_stream_config *config)
{
    return config->pinned_size + config->max_pieces * sizeof(int64_t);
}

gputopk_status gpu_stream_open(struct gpu_stream *stream, struct hub *hub,
                               const struct gpu_stream_config *config, struct failure *failure)
{
    stream->hub = hub;
    stream->config = *config;
    stream->jobs = calloc(config->max_pieces, OPERATION_MAX_JOB_SIZE);
    stream->spots = calloc(config->max_pieces, sizeof *stream->spots);
    if (!stream->jobs || !stream->spots) {
        return failure_set(failure, GPUTOPK_NO_MEMORY, "out of memory");
    }
    stream->pinned = hub_alloc_pinned(hub, pinned_total(config), failure);
    if (!stream->pinned) {
        return GPUTOPK_NO_MEMORY;
    }
    /* A batch of small requests lies in the staging area, and a piece of a large one passes through the
     * slots. */
    size_t slot_size = config->pinned_size / (config->urgent ? 16 : 4);
    stream->staging_size = config->pinned_size - 2 * slot_size;
    stream->bad_rows = (int64_t *)(stream->pinned + config->pinned_size);
    stream->transfer.hub = hub;
    stream->transfer.slot_size = slot_size;
    stream->transfer.slots[0] = stream->pinned + stream->staging_size;
    stream->transfer.slots[1] = stream->pinned + stream->staging_size + slot_size;

    if (hub->driver->create_stream(config->urgent, &stream->transfer.stream) != DEVICE_OK ||
        reserve_arena(stream, usual_arena_size(stream)) != DEVICE_OK) {
        return failure_set(failure, GPUTOPK_DEVICE_ERROR, "%s", hub->driver->error());
    }
    return try_gpu(stream, failure);
}

void gpu_stream_close(struct gpu_stream *stream)
{
    if (!stream->hub) {
        return;
    }
    if (stream->transfer.stream) {
        stream->hub->driver->destroy_stream(stream->transfer.stream);
    }
    release_arena(stream);
    hub_release_pinned(stream->hub, stream->pinned, pinned_total(&stream->config));
    free(stream->spots);
    free(stream->jobs);
}
