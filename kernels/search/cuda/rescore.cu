// From a scan's survivors to the winners. Those with the best ceilings are scored first; the k-th best of
// their scores then rules out most of the rest. blockIdx.x is the query.
#include "kernels/search/cuda/exact.cuh"

namespace
{

// A block's share of its query's survivors. It is empty if they were too many to list.
struct Share {
    const search_survivor *first;
    uint32_t count;

    DEVICE explicit Share(const search_task &task)
        : first(task.survivors + blockIdx.x * task.survivor_room + blockIdx.y)
    {
        const uint32_t all = task.states[blockIdx.x].survivors;
        count = all > task.survivor_room ? 0 : (all + gridDim.y - 1 - blockIdx.y) / gridDim.y;
    }

    DEVICE search_survivor operator[](uint32_t i) const { return first[i * gridDim.y]; }
};

// Scores the survivors for whose ceiling `picks` holds. They are gathered first, and then dealt out to the
// warps. Returns how many of this warp's could win.
template <class Picks>
DEVICE uint32_t score_share(const search_task &task, const Share &share, const Harvest &harvest, Picks picks)
{
    constexpr uint32_t BATCH = 8 * SEARCH_THREADS, WARPS = SEARCH_THREADS / WARP;
    __shared__ uint32_t rows[BATCH], picked;
    uint32_t scored = 0;
    for (uint32_t first = 0; first < share.count; first += BATCH) {
        __syncthreads(); // all have read the last batch
        if (threadIdx.x == 0) {
            picked = 0;
        }
        __syncthreads();
#pragma unroll 4
        for (uint32_t i = first + threadIdx.x; i < min(first + BATCH, share.count); i += SEARCH_THREADS) {
            const search_survivor survivor = share[i];
            if (picks(survivor.ceiling)) {
                rows[atomicAdd(&picked, 1)] = survivor.row;
            }
        }
        __syncthreads();
        for (uint32_t warps_first = threadIdx.x / WARP; warps_first < picked; warps_first += SEARCH_THREADS) {
            const uint32_t mine = warps_first + threadIdx.x % WARP * WARPS;
            scored += score_rows(task, mine < picked ? rows[mine] : NO_ROW, harvest);
        }
    }
    return scored;
}

// Each block takes enough to hold its part of the best k, and more while too many prove deleted or excluded.
__global__ __launch_bounds__(SEARCH_THREADS, 4) void score_best(const __grid_constant__ search_task task)
{
    __shared__ uint32_t scored;
    if (threadIdx.x == 0) {
        scored = 0;
    }
    begin_kernel(task);
    search_state &state = task.states[blockIdx.x];
    const Harvest harvest = {bar_of(task.job.space.metric, state.bar), 0, &state.entries[0]};
    const Share share(task);
    const auto key = [&](uint32_t i) { return key_of(share[i].ceiling); };
    const float part = float(task.job.queries[blockIdx.x].k) / float(gridDim.y);
    uint32_t cut = UINT32_MAX;
    for (uint32_t wanted = uint32_t(1.2F * part + 1.5F * sqrtf(part) + 1);; wanted *= 2) {
        const uint32_t last_cut = cut;
        cut = min(cut, find_cut(share.count, wanted, wanted / 8, key).key);
        const uint32_t own = score_share(task, share, harvest, [&](float ceiling) {
            return key_of(ceiling) >= cut && key_of(ceiling) < last_cut;
        });
        if (threadIdx.x % WARP == 0) {
            atomicAdd(&scored, own);
        }
        __syncthreads();
        if (!cut || float(scored) >= 1.15F * part) {
            break;
        }
    }
    if (threadIdx.x == 0) {
        task.cuts[blockIdx.x * gridDim.y + blockIdx.y] = cut;
    }
}

__global__ __launch_bounds__(SEARCH_THREADS, 4) void score_rest(const __grid_constant__ search_task task)
{
    begin_kernel(task);
    const uint32_t metric = task.job.space.metric;
    search_state &state = task.states[blockIdx.x];
    const search_entry *const entries = task.entries + blockIdx.x * task.entry_room;
    const uint32_t count = state.entries[0];
    const uint32_t k = uint32_t(task.job.queries[blockIdx.x].k);
    const Share share(task);
    const uint32_t cut = task.cuts[blockIdx.x * gridDim.y + blockIdx.y];
    if (!cut || count > task.entry_room) {
        return;
    }
    const uint32_t key = find_cut(count, k, k / 32, [&](uint32_t i) { return entries[i].key; }).key;
    const float bar = key ? search_merit(metric, number_of(key)) : state.bar;
    const float level = search_floor(metric, &state.gauge, bar);
    score_share(task, share, {bar_of(metric, bar), count, &state.entries[1]},
                [&](float ceiling) { return key_of(ceiling) < cut && ceiling >= level; });
}

// What the best k entries reach, and no more than `slack` others. Each word of an entry settles the ties of
// the one before; an entry that differs there counts as 0, below all or tied with it.
DEVICE search_entry find_last(const search_entry *entries, uint32_t count, uint32_t k, uint32_t slack)
{
    uint32_t words[3] = {};
#pragma unroll
    for (uint32_t word = 0; word < 3; word++) {
        if (k && count > k + slack) {
            const Cut cut = find_cut(count, k, slack, [&](uint32_t i) {
                const uint32_t key = entries[i].key, high = uint32_t(entries[i].tie >> 32);
                return word == 0          ? key
                       : key != words[0]  ? 0
                       : word == 1        ? high
                       : high != words[1] ? 0
                                          : uint32_t(entries[i].tie);
            });
            words[word] = cut.key;
            k = cut.ties;
        }
    }
    return {uint64_t(words[1]) << 32 | words[2], words[0]};
}

// Every row that reaches the bar has been scored, or beaten by k others. So the best entries are the winners,
// unless the bar was a guess and fewer than k reach it.
__global__ __launch_bounds__(SEARCH_MOST_THREADS) void finish(const __grid_constant__ search_task task)
{
    extern __shared__ uint64_t memory[];
    __shared__ uint32_t taken;
    begin_kernel(task);
    const search_query query = task.job.queries[blockIdx.x];
    const search_state &state = task.states[blockIdx.x];
    const search_entry *const entries = task.entries + blockIdx.x * task.entry_room;
    const uint32_t count = state.entries[0] + state.entries[1];
    const uint32_t winners = min(count, uint32_t(query.k));
    const bool gives_up = state.is_unfit || state.survivors > task.survivor_room || count > task.entry_room ||
                          (count < query.k && state.bar != query.threshold);
    if (threadIdx.x == 0) {
        task.job.outcomes[blockIdx.x] = {gives_up ? SEARCH_GAVE_UP : int64_t(winners), int64_t(state.scored)};
        taken = 0;
    }
    if (gives_up) {
        return;
    }

    const Sorter sorter(memory, task.sort_room);
    const search_entry last = find_last(entries, count, winners, search_sort_slack(winners));
    __syncthreads(); // none have been taken
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
        const search_entry entry = entries[i];
        if (!is_better(last, entry)) {
            sorter.set(atomicAdd(&taken, 1), entry);
        }
    }
    __syncthreads();
    sorter.sort(taken);
    for (uint32_t place = threadIdx.x; place < winners; place += blockDim.x) {
        write_winner(task.job, query, place, sorter.get(place));
    }
}

} // namespace

void search_list_rescore(const void **kernels)
{
    kernels[SEARCH_SCORE_BEST] = reinterpret_cast<const void *>(score_best);
    kernels[SEARCH_SCORE_REST] = reinterpret_cast<const void *>(score_rest);
    kernels[SEARCH_FINISH] = reinterpret_cast<const void *>(finish);
}
