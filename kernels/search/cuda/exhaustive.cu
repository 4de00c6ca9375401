// Searching without codes, a slab of rows at a time. A slab's entries that beat the k-th best so far are
// merge sorted, and then merged with those that were kept. blockIdx.x is the query.
#include "kernels/search/cuda/exact.cuh"

namespace
{

// Where a query stands at the task's slab.
struct Progress {
    search_entry *entries, *kept;
    uint32_t entry_count, kept_count, k;

    DEVICE explicit Progress(const search_task &task)
        : entries(task.entries + size_t(blockIdx.x) * task.entry_room),
          kept(task.kept + size_t(blockIdx.x) * task.kept_room),
          kept_count(task.states[blockIdx.x].kept[task.slab % 2]),
          k(uint32_t(min(task.job.queries[blockIdx.x].k, int64_t(task.kept_room))))
    {
        entry_count = task.states[blockIdx.x].entries[task.slab % 2];
    }
};

template <class Visit>
DEVICE void for_each(uint32_t count, Visit visit)
{
    for (uint32_t i = blockIdx.y * SEARCH_THREADS + threadIdx.x; i < count; i += gridDim.y * SEARCH_THREADS) {
        visit(i);
    }
}

// Puts the entry that is number `place` of one sorted run where it belongs in the merge with another, if that
// is among the first k.
DEVICE void merge_entry(search_entry entry, uint32_t place, const search_entry *other, uint32_t length,
                        uint32_t k, search_entry *merged)
{
    uint32_t better = 0;
    for (uint32_t most = min(length, k); better < most;) {
        const uint32_t middle = better + (most - better) / 2;
        if (is_better(other[middle], entry)) {
            better = middle + 1;
        } else {
            most = middle;
        }
    }
    if (place + better < k) {
        merged[place + better] = entry;
    }
}

__global__ __launch_bounds__(SEARCH_THREADS, 4) void score_slab(const __grid_constant__ search_task task)
{
    begin_kernel(task);
    const Progress progress(task);
    const search_entry bar = progress.kept_count == progress.k
                                 ? progress.kept[progress.k - 1]
                                 : bar_of(task.job.space.metric, task.job.queries[blockIdx.x].threshold);
    const uint32_t row = blockIdx.y * SEARCH_THREADS + threadIdx.x;
    const uint32_t number = task.slab * task.entry_room + row;
    const bool exists = row < task.entry_room && number < tiles_of(task) * SEARCH_TILE;
    score_rows(task, exists ? number : NO_ROW, {bar, 0, &task.states[blockIdx.x].entries[task.slab % 2]});
}

__global__ __launch_bounds__(SEARCH_THREADS) void sort_runs(const __grid_constant__ search_task task)
{
    __shared__ uint64_t memory[SEARCH_RUN * SEARCH_SORTED_BYTES / sizeof(uint64_t)];
    begin_kernel(task);
    const Progress progress(task);
    const uint32_t first = min(blockIdx.y * SEARCH_RUN, progress.entry_count);
    const uint32_t count = min(progress.entry_count - first, uint32_t(SEARCH_RUN));
    const Sorter sorter(memory, SEARCH_RUN);
    for (uint32_t i = threadIdx.x; i < count; i += SEARCH_THREADS) {
        sorter.set(i, progress.entries[first + i]);
    }
    sorter.sort(count);
    for (uint32_t i = threadIdx.x; i < count; i += SEARCH_THREADS) {
        progress.entries[first + i] = sorter.get(i);
    }
}

// Merges the runs two by two into the spare entries. Only the first k of a run count.
__global__ __launch_bounds__(SEARCH_THREADS) void merge_runs(const __grid_constant__ search_task task)
{
    begin_kernel(task);
    const Progress progress(task);
    search_entry *const merged = task.spare_entries + size_t(blockIdx.x) * task.entry_room;
    for_each(progress.entry_count, [&](uint32_t i) {
        const uint32_t place = i & (task.run - 1);
        const uint32_t other = min((i - place) ^ task.run, progress.entry_count);
        if (place < progress.k) {
            merge_entry(progress.entries[i], place, progress.entries + other,
                        min(progress.entry_count - other, task.run), progress.k,
                        merged + (i & -(2 * task.run)));
        }
    });
}

// Merges the slab's one run with what was kept, into the spare, and sets the counts for the next slab.
__global__ __launch_bounds__(SEARCH_THREADS) void keep_best(const __grid_constant__ search_task task)
{
    begin_kernel(task);
    const Progress progress(task);
    search_entry *const merged = task.spare_kept + size_t(blockIdx.x) * task.kept_room;
    for_each(progress.kept_count, [&](uint32_t i) {
        merge_entry(progress.kept[i], i, progress.entries, progress.entry_count, progress.k, merged);
    });
    for_each(min(progress.entry_count, progress.k), [&](uint32_t i) {
        merge_entry(progress.entries[i], i, progress.kept, progress.kept_count, progress.k, merged);
    });
    if (blockIdx.y == 0 && threadIdx.x == 0) {
        search_state &state = task.states[blockIdx.x];
        state.kept[~task.slab % 2] = min(progress.kept_count + progress.entry_count, progress.k);
        state.entries[~task.slab % 2] = 0;
    }
}

__global__ __launch_bounds__(SEARCH_THREADS) void emit(const __grid_constant__ search_task task)
{
    begin_kernel(task);
    const Progress progress(task);
    const search_query query = task.job.queries[blockIdx.x];
    for_each(progress.kept_count, [&](uint32_t i) { write_winner(task.job, query, i, progress.kept[i]); });
    if (blockIdx.y == 0 && threadIdx.x == 0) {
        task.job.outcomes[blockIdx.x] = {progress.kept_count, int64_t(task.states[blockIdx.x].scored)};
    }
}

} // namespace

void search_list_exhaustive(const void **kernels)
{
    kernels[SEARCH_SCORE_SLAB] = reinterpret_cast<const void *>(score_slab);
    kernels[SEARCH_SORT_RUNS] = reinterpret_cast<const void *>(sort_runs);
    kernels[SEARCH_MERGE_RUNS] = reinterpret_cast<const void *>(merge_runs);
    kernels[SEARCH_KEEP_BEST] = reinterpret_cast<const void *>(keep_best);
    kernels[SEARCH_EMIT] = reinterpret_cast<const void *>(emit);
}
