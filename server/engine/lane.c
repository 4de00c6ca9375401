#include "server/engine/lane.h"

#include <stdlib.h>
#include <string.h>

/* Enough for a piece and its scratch, so that only a large k makes an arena grow. */
#define USUAL_ARENA_SIZE (32 * MIB)
#define ARENA_ALIGNMENT ((size_t)256)
#define DESK_ALIGNMENT ((size_t)64)

enum way { ABSENT, IN_PLACE, ON_DESK, IN_ARENA };

struct lane_spots {
    struct spot {
        enum way way;
        size_t offset; /* on the desk or in the arena */
        size_t size;
    } of[SLICE_ARRAYS];
};

/* The memory that a run needs. Its scratch follows its arrays in the arena. */
struct plan {
    size_t desk;
    size_t arrays;
    size_t scratch;
};

static struct spot find_spot(const struct lane *lane, const struct slice *slice, int array, struct plan *plan)
{
    const struct tuning *tuning = &lane->hub->tuning;
    const struct engine_memory *place = slice->places[array];
    size_t size = slice_array_size(&slice->job, array);
    bool small =
        size <= (slice_is_output(array) ? tuning->in_place_output_size : tuning->in_place_input_size);
    if (!size) {
        return (struct spot){.way = ABSENT};
    }
    if (place && (place->on_gpu || small)) {
        return (struct spot){IN_PLACE, 0, size};
    }
    if (small && plan->desk + size <= lane->desk_size) {
        struct spot spot = {ON_DESK, plan->desk, size};
        plan->desk += size_round_up(size, DESK_ALIGNMENT);
        return spot;
    }
    struct spot spot = {IN_ARENA, plan->arrays, size};
    plan->arrays += size_round_up(size, ARENA_ALIGNMENT);
    return spot;
}

/* Fills in the lane's spots, and its jobs but for the addresses of arrays that must move. */
static enum device_status make_plan(struct lane *lane, const struct slice *slices, size_t count,
                                    struct plan *plan)
{
    *plan = (struct plan){0};
    for (size_t i = 0; i < count; i++) {
        gputopk_job *job = &lane->jobs[i];
        *job = slices[i].job;
        job->nan_row = job->nan == GPUTOPK_NAN_RAISE ? &lane->nan_rows[i] : NULL;
        for (int array = 0; array < SLICE_ARRAYS; array++) {
            lane->spots[i].of[array] = find_spot(lane, &slices[i], array, plan);
            if (lane->spots[i].of[array].way == ABSENT) {
                slice_set_array(job, array, NULL);
            }
        }
    }
    enum device_status status = lane->hub->driver->use(lane->config.ordinal);
    return status == DEVICE_OK ? lane->hub->driver->scratch_size(lane->jobs, count, &plan->scratch) : status;
}

static bool plan_fits(const struct lane *lane, const struct plan *plan)
{
    return plan->arrays + plan->scratch <= lane->config.arena_limit;
}

static void release_arena(struct lane *lane)
{
    if (lane->arena) {
        lane->hub->driver->release(lane->arena);
    }
    lane->arena = NULL;
    lane->arena_size = 0;
}

static size_t usual_arena_size(const struct lane *lane)
{
    return size_min(USUAL_ARENA_SIZE, lane->config.arena_limit);
}

/* An arena grows by doubling, or just enough if the GPU is too full for that. */
static enum device_status reserve_arena(struct lane *lane, size_t needed)
{
    if (needed <= lane->arena_size) {
        return DEVICE_OK;
    }
    release_arena(lane);
    size_t size = usual_arena_size(lane);
    while (size < needed) {
        size *= 2;
    }
    size = size_min(size, lane->config.arena_limit);
    void *arena = NULL;
    enum device_status status = lane->hub->driver->alloc(size, &arena);
    if (status == DEVICE_NO_MEMORY && needed < size) {
        size = needed;
        status = lane->hub->driver->alloc(size, &arena);
    }
    if (status == DEVICE_OK) {
        lane->arena = arena;
        lane->arena_size = size;
    }
    return status;
}

/* Points a job at where its arrays will be, and sends its inputs there. */
static enum device_status bring_in(struct lane *lane, const struct slice *slice, size_t index)
{
    enum device_status status = DEVICE_OK;
    for (int array = 0; array < SLICE_ARRAYS && status == DEVICE_OK; array++) {
        const struct spot *spot = &lane->spots[index].of[array];
        if (spot->way != ON_DESK && spot->way != IN_ARENA) {
            continue;
        }
        unsigned char *address = (spot->way == ON_DESK ? lane->pinned : lane->arena) + spot->offset;
        slice_set_array(&lane->jobs[index], array, address);
        if (slice_is_output(array)) {
            continue;
        }
        const void *source = slice_array(&slice->job, array);
        if (spot->way == ON_DESK) {
            memcpy(address, source, spot->size);
            lane->hub->bytes_staged += spot->size;
        } else {
            status = transfer_to_gpu(&lane->transfer, address, source, spot->size, slice->places[array]);
        }
    }
    return status;
}

static enum device_status bring_out(struct lane *lane, struct slice *slice, size_t index)
{
    slice->nan_row = lane->jobs[index].nan_row ? lane->nan_rows[index] : -1;
    enum device_status status = DEVICE_OK;
    for (int array = ENGINE_INDICES; array < ENGINE_ARRAYS && status == DEVICE_OK && slice->nan_row < 0;
         array++) {
        const struct spot *spot = &lane->spots[index].of[array];
        const void *source = slice_array(&lane->jobs[index], array);
        void *target = slice_array(&slice->job, array);
        if (spot->way == ON_DESK) {
            memcpy(target, source, spot->size);
            lane->hub->bytes_staged += spot->size;
        } else if (spot->way == IN_ARENA) {
            status = transfer_from_gpu(&lane->transfer, target, source, spot->size, slice->places[array]);
        }
    }
    return status;
}

static enum device_status carry_out(struct lane *lane, struct slice *slices, size_t count,
                                    const struct plan *plan)
{
    enum device_status status = reserve_arena(lane, plan->arrays + plan->scratch);
    for (size_t i = 0; i < count && status == DEVICE_OK; i++) {
        status = bring_in(lane, &slices[i], i);
    }
    if (status == DEVICE_OK) {
        void *scratch = plan->scratch ? lane->arena + plan->arrays : NULL;
        status = lane->hub->driver->select(lane->transfer.stream, lane->jobs, count, scratch, plan->scratch);
    }
    if (status == DEVICE_OK) {
        status = transfer_wait(&lane->transfer);
    }
    for (size_t i = 0; i < count && status == DEVICE_OK; i++) {
        status = bring_out(lane, &slices[i], i);
    }
    if (status == DEVICE_OK && lane->transfer.enqueued) {
        status = transfer_wait(&lane->transfer);
    }
    return status;
}

/* Selects from three numbers, and checks the answer. */
static gputopk_status try_out(struct lane *lane, char *message)
{
    static const int32_t numbers[] = {4, 9, 2};
    int64_t index = -1;
    struct slice slice = {
        .job = {.data = numbers, .rows = 1, .n = 3, .k = 1, .dtype = GPUTOPK_INT32, .indices = &index}};
    struct plan plan;
    enum device_status status = make_plan(lane, &slice, 1, &plan);
    if (status == DEVICE_OK && !plan_fits(lane, &plan)) {
        return hub_explain(message, GPUTOPK_INVALID_ARGUMENT,
                           "--max-gpu-memory is too small for any request");
    }
    if (status == DEVICE_OK) {
        status = carry_out(lane, &slice, 1, &plan);
    }
    if (status != DEVICE_OK) {
        return hub_explain(message, GPUTOPK_DEVICE_ERROR, "%s", lane->hub->driver->error());
    }
    return index == 1 ? GPUTOPK_OK
                      : hub_explain(message, GPUTOPK_DEVICE_ERROR, "it got a trial selection wrong");
}

/* Ends a spell on the GPU. After a failure, what was enqueued must drain before the arrays are handed back.
 * And a refusal is blamed on the request only if a trivial one still works: a GPU that refuses everything is
 * as good as lost. */
static gputopk_status conclude(struct lane *lane, enum device_status status, char *message)
{
    struct hub *hub = lane->hub;
    gputopk_status result = hub_explain_device(hub, lane->config.ordinal, status, message);
    if (status == DEVICE_NO_MEMORY || status == DEVICE_REFUSED) {
        char why[ENGINE_MESSAGE_SIZE];
        if (transfer_wait(&lane->transfer) != DEVICE_OK) {
            result = hub_explain_device(hub, lane->config.ordinal, DEVICE_LOST, message);
        } else if (status == DEVICE_REFUSED && try_out(lane, why) != GPUTOPK_OK) {
            hub_fault(hub, lane->config.ordinal, why);
            result = hub_explain_fault(message);
        }
    }
    lane->on_gpu = false;
    return result;
}

static void set_out(struct lane *lane)
{
    lane->transfer.pulse++;
    lane->on_gpu = true;
}

bool lane_fits(struct lane *lane, const struct slice *slice)
{
    if (slice->job.n > lane->hub->tuning.longest_gpu_row || slice->job.rows >= GPUTOPK_GPU_MAX_N) {
        return false;
    }
    struct plan plan;
    set_out(lane);
    enum device_status status = make_plan(lane, slice, 1, &plan);
    lane->on_gpu = false;
    return status != DEVICE_OK || plan_fits(lane, &plan); /* a failure is for the run to report */
}

gputopk_status lane_run(struct lane *lane, struct slice *slices, size_t count, char *message)
{
    struct plan plan;
    set_out(lane);
    enum device_status status = make_plan(lane, slices, count, &plan);
    if (status == DEVICE_OK && !plan_fits(lane, &plan)) {
        lane->on_gpu = false;
        return hub_explain(message, GPUTOPK_TOO_LARGE,
                           "a piece of the request does not fit in --max-gpu-memory");
    }
    if (status == DEVICE_OK) {
        status = carry_out(lane, slices, count, &plan);
    }
    return conclude(lane, status, message);
}

gputopk_status lane_store(struct lane *lane, const struct engine_memory *place, void *to, const void *from,
                          size_t size, char *message)
{
    if (!memory_is_on_gpu(place)) {
        memcpy(to, from, size);
        return GPUTOPK_OK;
    }
    set_out(lane);
    enum device_status status = transfer_to_gpu(&lane->transfer, to, from, size, NULL);
    if (status == DEVICE_OK) {
        status = transfer_wait(&lane->transfer);
    }
    return conclude(lane, status, message);
}

void lane_rest(struct lane *lane)
{
    if (lane->arena_size > usual_arena_size(lane) && !lane->hub->faulted) {
        release_arena(lane);
        reserve_arena(lane, usual_arena_size(lane)); /* or else the next run will */
    }
}

static size_t pinned_total(const struct lane_config *config)
{
    return config->pinned_size + config->max_slices * sizeof(int64_t);
}

gputopk_status lane_open(struct lane *lane, struct hub *hub, const struct lane_config *config, char *message)
{
    lane->hub = hub;
    lane->config = *config;
    lane->jobs = calloc(config->max_slices, sizeof *lane->jobs);
    lane->spots = calloc(config->max_slices, sizeof *lane->spots);
    if (!lane->jobs || !lane->spots) {
        return hub_explain(message, GPUTOPK_NO_MEMORY, "out of memory");
    }
    lane->pinned = hub_alloc_pinned(hub, pinned_total(config), message);
    if (!lane->pinned) {
        return GPUTOPK_NO_MEMORY;
    }
    /* A batch of small requests lives on the desk, and a piece of a large one passes through the slots. */
    size_t slot_size = config->pinned_size / (config->urgent ? 16 : 4);
    lane->desk_size = config->pinned_size - 2 * slot_size;
    lane->nan_rows = (int64_t *)(lane->pinned + config->pinned_size);
    lane->transfer.hub = hub;
    lane->transfer.slot_size = slot_size;
    lane->transfer.slots[0] = lane->pinned + lane->desk_size;
    lane->transfer.slots[1] = lane->pinned + lane->desk_size + slot_size;

    if (hub->driver->create_stream(config->urgent, &lane->transfer.stream) != DEVICE_OK ||
        reserve_arena(lane, usual_arena_size(lane)) != DEVICE_OK) {
        return hub_explain(message, GPUTOPK_DEVICE_ERROR, "%s", hub->driver->error());
    }
    return try_out(lane, message);
}

void lane_close(struct lane *lane)
{
    if (!lane->hub) {
        return;
    }
    if (lane->transfer.stream) {
        lane->hub->driver->destroy_stream(lane->transfer.stream);
    }
    release_arena(lane);
    hub_release_pinned(lane->hub, lane->pinned, pinned_total(&lane->config));
    free(lane->spots);
    free(lane->jobs);
}
