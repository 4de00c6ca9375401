#include "server/engine/route.h"

#include "server/engine/thread.h"

/* The model, in nanoseconds and bytes for each nanosecond, for a server with a PCIe 5 card. */
#define CPU_CALL_NS 300.0
#define CPU_ROW_NS 60.0
#define CPU_WINNER_NS 40.0
#define CPU_CACHED_SIZE (1.0 * MIB)
#define CPU_CACHED_RATE 25.0
#define CPU_CORE_RATE 10.0
#define CPU_ALL_CORES_RATE 80.0
#define CPU_SPREAD_NS 40000.0

/* The loop polls for a GPU's results but sleeps while the pool works, and no task's own time shows its
 * waking. */
#define LOOP_WAKE_NS (40 * MICROSECOND_NS)

#define GPU_CALL_NS 30000.0
#define GPU_JOB_NS 700.0
#define GPU_WINNER_NS 0.2
#define GPU_PLAIN_RATE 12.0
#define GPU_PINNED_RATE 48.0
#define GPU_RESIDENT_RATE 2500.0
#define GPU_QUICK_NS 200000.0

/* A cell starts from the best of this many runs in a row, since the first are slowed by cold caches and
 * sleeping threads. From there it creeps towards the median, which a stray slow run hardly moves. */
enum { TRIAL_RUNS = 5 };
#define CREEP 1.03

/* The slower backend gets a new trial once the faster has run this many times as long as one of its runs. */
enum { RETRY_RUNS = 200 };

static double winners_of(const gputopk_job *job)
{
    double winners = (double)job->rows * (double)slice_width(job);
    return job->offsets.data && winners > (double)job->packed_size ? (double)job->packed_size : winners;
}

static uint64_t cpu_work_ns(const gputopk_job *job, size_t size)
{
    double cached = (double)size < CPU_CACHED_SIZE ? (double)size : CPU_CACHED_SIZE;
    return (uint64_t)(CPU_CALL_NS + cached / CPU_CACHED_RATE + ((double)size - cached) / CPU_CORE_RATE +
                      (double)job->rows * CPU_ROW_NS + winners_of(job) * CPU_WINNER_NS);
}

uint64_t route_cpu_work_ns(const struct slice *slice)
{
    return cpu_work_ns(&slice->job, slice_host_size(slice));
}

static size_t log2_of(uint64_t number)
{
    return number ? (size_t)(63 - __builtin_clzll(number)) : 0;
}

static struct route_cell *cell_of(struct router *router, bool gpu, const gputopk_job *job,
                                  struct slice_sizes sizes)
{
    size_t size = size_min(log2_of(sizes.plain + sizes.pinned), ROUTE_SIZES - 1);
    size_t share =
        size_min(log2_of((uint64_t)(job->n / count_max(1, slice_width(job)))) / 3, ROUTE_SHARES - 1);
    return &router->cells[gpu][sizes.pinned > sizes.plain][size][share];
}

static struct route_offer make_offer(struct engine_ticket ticket, struct route_cell *cell)
{
    const struct station *station = ticket.station;
    double scale = cell && cell->samples ? cell->scale : 1;
    struct route_offer offer = {
        .ticket = ticket,
        .cell = cell,
        .run_ns = (uint64_t)((double)ticket.model_ns * scale),
        .wait_ns = station->quick_load_ns + (ticket.quick ? 0 : station->bulk_load_ns),
    };
    offer.ticket.load_ns = (uint64_t)((double)ticket.load_ns * scale) + 1;
    offer.ticket.cell = station->tasks ? NULL : cell;
    return offer;
}

struct route_offer route_offer_cpu(struct router *router, const struct hub *hub, struct station *station,
                                   const struct slice *slice)
{
    struct slice_sizes sizes = slice_sizes(slice);
    size_t size = sizes.plain + sizes.pinned;
    uint64_t work_ns = cpu_work_ns(&slice->job, size);
    struct engine_ticket ticket = {
        .station = station,
        .quick = work_ns <= hub->tuning.quick_ns,
        .load_ns = size_max(work_ns / hub->config.cpu_threads, (uint64_t)((double)size / CPU_ALL_CORES_RATE)),
    };
    /* However a row is scanned, one thread orders its winners. */
    uint64_t ordering_ns = (uint64_t)((double)slice_width(&slice->job) * CPU_WINNER_NS);
    ticket.model_ns =
        ticket.quick ? work_ns : size_max(ticket.load_ns, ordering_ns) + (uint64_t)CPU_SPREAD_NS;
    struct route_offer offer = make_offer(ticket, cell_of(router, false, &slice->job, sizes));
    offer.work_ns = work_ns;
    offer.run_ns += work_ns > hub->tuning.alone_ns ? LOOP_WAKE_NS : 0;
    return offer;
}

struct route_offer route_offer_gpu(struct router *router, const struct hub *hub, struct station *station,
                                   const struct slice *slice)
{
    struct slice_sizes sizes = slice_sizes(slice);
    double load_ns = GPU_JOB_NS + (double)sizes.plain / GPU_PLAIN_RATE +
                     (double)sizes.pinned / GPU_PINNED_RATE + (double)sizes.on_gpu / GPU_RESIDENT_RATE +
                     winners_of(&slice->job) * GPU_WINNER_NS;
    struct engine_ticket ticket = {
        .station = station,
        .quick = sizes.plain + sizes.pinned <= hub->tuning.quick_size && load_ns <= GPU_QUICK_NS &&
                 slice->job.n <= hub->tuning.longest_gpu_row,
        .load_ns = (uint64_t)load_ns,
        .model_ns = (uint64_t)(load_ns + GPU_CALL_NS),
    };
    /* A task with an array on the GPU has no choice, and says nothing about those that have. */
    return make_offer(ticket, sizes.on_gpu ? NULL : cell_of(router, true, &slice->job, sizes));
}

/* Whether to give the task to the backend that seems slower, to see if it is. */
static bool deserves_trial(const struct route_offer *slower, const struct route_offer *faster)
{
    /* How many times slower it may seem after so many runs, and still go on. */
    static const uint64_t patience[TRIAL_RUNS] = {3, 10, 2, 2, 2};
    struct route_cell *cell = slower->ticket.cell;
    if (!cell || faster->cell->samples < TRIAL_RUNS) {
        return false;
    }
    unsigned samples = cell->samples;
    if (samples < TRIAL_RUNS && slower->run_ns < patience[samples] * faster->run_ns) {
        return true;
    }
    if (++cell->passed_over * faster->run_ns < RETRY_RUNS * slower->run_ns) {
        return false;
    }
    cell->passed_over = 0;
    cell->samples = 0;
    return true;
}

const struct route_offer *route_choose(const struct route_offer *cpu, const struct route_offer *gpu)
{
    bool cpu_is_faster = cpu->wait_ns + cpu->run_ns <= gpu->wait_ns + gpu->run_ns;
    const struct route_offer *faster = cpu_is_faster ? cpu : gpu;
    const struct route_offer *slower = cpu_is_faster ? gpu : cpu;
    return deserves_trial(slower, faster) ? slower : faster;
}

void route_learn(struct route_cell *cell, uint64_t model_ns, uint64_t took_ns)
{
    double seen = (double)took_ns / (double)model_ns;
    unsigned samples = cell->samples;
    double scale = samples ? cell->scale : seen;
    if (samples < TRIAL_RUNS) {
        cell->scale = seen < scale ? seen : scale;
        cell->samples = samples + 1;
    } else {
        cell->scale = seen < scale ? scale / CREEP : scale * CREEP;
    }
}
