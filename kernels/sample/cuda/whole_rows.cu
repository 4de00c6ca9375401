// The kernel that draws from whole rows. A cluster takes a row and finds the edge of what is kept. Each warp
// then tallies its run of the row, and the one whose run holds the drawn element goes through it again.
#include "kernels/sample/cuda/edge.cuh"
#include "kernels/sample/cuda/task.h"

namespace
{

// How far below the greatest logit an edge usually lies at the most, at temperature 1.
constexpr float USUAL_DEPTH = 16;

// Of a run of the row. Which ties are kept is known only once all have been counted.
struct Tally {
    uint64_t weight; // of what is kept above the edge
    uint32_t above;  // and how many those are
    uint32_t ties;   // logits at the edge, kept or not

    DEVICE Tally operator+(Tally other) const
    {
        return {weight + other.weight, above + other.above, ties + other.ties};
    }
    DEVICE Tally over_warp() const { return {warp_total(weight), warp_sum(above), warp_sum(ties)}; }
};

struct Keeper {
    const weigher weigher;
    const uint64_t least_weight;
    const Edge edge;
    const uint64_t tie_weight = weight_of(&weigher, edge.logit);
    uint32_t first_tie = 0; // of those that are kept, by rising index
    uint32_t kept_ties = 0;

    DEVICE void choose_ties(uint32_t ties, bool prefers_larger_index)
    {
        kept_ties = tie_weight >= least_weight ? min(ties, edge.ties) : 0;
        first_tie = prefers_larger_index ? ties - kept_ties : 0;
    }

    DEVICE Tally tally(float logit) const
    {
        const uint64_t weight = weight_of(&weigher, logit);
        const bool is_kept = (logit > edge.logit) & (weight >= least_weight);
        return {is_kept ? weight : 0, is_kept, logit == edge.logit};
    }

    DEVICE Tally tally(const Quad &quad) const
    {
        if (fmaxf(fmaxf(quad.at[0], quad.at[1]), fmaxf(quad.at[2], quad.at[3])) < edge.logit) {
            return {};
        }
        return tally(quad.at[0]) + tally(quad.at[1]) + tally(quad.at[2]) + tally(quad.at[3]);
    }

    // The weight that is kept in a run from the start of the row.
    DEVICE uint64_t weight_through(Tally run) const
    {
        return run.weight + min(max(run.ties, first_tie) - first_tie, kept_ties) * tie_weight;
    }
};

DEVICE Edge find_edge(const LogitRow &row, Reducer &reducer, float top, const sample_rules &rules,
                      const weigher &weigher)
{
    if (rules.k == 1) {
        return {top, 1};
    }
    const EdgeFinder finder(row, reducer, top);
    Edge edge = {logit_of_key(logit_key(sample_least_logit(top)) - 1), 0};
    if (rules.k) {
        edge = finder.narrow(
            edge, USUAL_DEPTH, [](float) { return uint64_t(1); }, [&](uint64_t) { return rules.k; });
    }
    if (rules.top_p < 1) {
        edge = finder.narrow(
            edge, USUAL_DEPTH * rules.temperature, [&](float logit) { return weight_of(&weigher, logit); },
            [&](uint64_t total) { return sample_nucleus_weight(rules.top_p, total); });
    }
    return edge;
}

// Goes through a warp's run, which follows the tally `before`, to where the kept weight reaches `wanted`. The
// lane that finds it fills in `draw` and gets true.
DEVICE bool find_drawn(const LogitRow &row, const Keeper &keeper, Tally before, uint64_t wanted,
                       sample_draw &draw)
{
    bool found = false;
    bool passed = false;
    row.for_each([&](const Quad &quad, int32_t position) {
        if (passed) {
            return;
        }
        const Tally mine = keeper.tally(quad);
        const Tally after = before + mine.over_warp();
        passed = keeper.weight_through(after) >= wanted;
        if (passed) {
            Tally run = before + Tally{warp_running_total(mine.weight) - mine.weight, 0,
                                       warp_scan(mine.ties) - mine.ties};
#pragma unroll
            for (int i = 0; i < QUAD_SIZE; i++) {
                const uint64_t from = keeper.weight_through(run);
                run = run + keeper.tally(quad.at[i]);
                if (from < wanted && wanted <= keeper.weight_through(run)) {
                    found = true;
                    draw.index = position + i;
                    draw.logit = quad.at[i];
                    draw.weight = keeper.weight_through(run) - from;
                }
            }
        }
        before = after;
    });
    return found;
}

__global__ __launch_bounds__(LOGIT_MAX_THREADS,
                             1) void draw_from_rows(const __grid_constant__ draw_batch batch)
{
    const draw_task &task = batch.tasks[blockIdx.y];
    prefetch_parameter(task);
    const sample_job &job = task.job;
    const uint32_t number = blockIdx.x >> top_bit(batch.plan.blocks);
    Reducer reducer(batch.plan.blocks);
    await_previous_kernel();

    const sample_rules rules = sample_rules_at(&job, number);
    const bool is_listed = draw_is_listed(&task, number, &rules);
    if (is_listed && !job.logits.logsumexp) {
        return;
    }
    __shared__ uint64_t uniform;
    if (threadIdx.x == blockDim.x - 1) {
        uniform = sample_uniform_at(&job, number);
    }
    const LogitRow row(job.logits, number, batch.plan);
    const float top = row.find_top(reducer);
    if (job.logits.logsumexp) {
        row.write_logsumexp(job.logits.logsumexp + number, top, reducer);
    }
    if (is_listed) {
        return;
    }

    const bool is_first = reducer.block() == 0 && threadIdx.x == 0;
    if (top == -INFINITY) {
        if (is_first) {
            sample_write(&job, number, {});
        }
        return;
    }
    const weigher weigher = weigher_of(top, rules.temperature);
    Keeper keeper = {weigher, rules.least_weight, find_edge(row, reducer, top, rules, weigher)};
    Tally mine = {};
    row.for_each([&](const Quad &quad, int32_t) { mine = mine + keeper.tally(quad); });
    const Reduction<Tally> tallies = reducer.reduce(mine);
    keeper.choose_ties(tallies.all.ties, job.logits.tie_break == GPUTOPK_PREFER_LARGER_INDEX);

    sample_draw draw = {0, 0, 0, keeper.weight_through(tallies.all), tallies.all.above + keeper.kept_ties};
    const uint64_t wanted = sample_drawn_weight(uniform, draw.total);
    const Tally before = tallies.earlier_blocks + tallies.earlier_warps;
    bool found = false;
    bool is_lost = is_first && !draw.total; // which only input that changes can cause
    if (keeper.weight_through(before) < wanted && wanted <= keeper.weight_through(before + tallies.of_warp)) {
        found = find_drawn(row, keeper, before, wanted, draw);
        is_lost = !__any_sync(ALL_LANES, found) && lane_id() == 0;
    }
    if (found || is_lost) {
        draw.count = found ? draw.count : 0;
        sample_write(&job, number, draw);
    }
}

} // namespace

KERNEL_DEFINE_LISTER(whole_rows, ELEMENT_BYTES)
{
    kernels[KERNEL_DRAW_FROM_ROWS] = reinterpret_cast<const void *>(draw_from_rows);
}
