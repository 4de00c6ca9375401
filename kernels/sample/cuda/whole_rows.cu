// The kernel that draws from whole rows. A cluster takes a row and finds the edge of what is kept. Its blocks
// then tally their parts of the row, and the one that holds the drawn element looks for it.
#include "kernels/sample/cuda/keeper.cuh"
#include "kernels/sample/cuda/task.h"

namespace
{

// How far below the greatest logit the k-th usually lies at the most. A nucleus, at temperature 1, ends
// within less of it, and deeper as it takes more of the tail.
constexpr float K_DEPTH = 12;
constexpr float NUCLEUS_DEPTH = 8;

DEVICE Edge find_edge(Candidates &candidates, Reducer &reducer, float top, const sample_rules &rules,
                      const weigher &weigher)
{
    if (rules.k == 1) {
        return {top, 1};
    }
    const EdgeFinder finder(candidates, reducer, top);
    Edge edge = {logit_of_key(logit_key(sample_least_logit(top)) - 1), 0};
    if (rules.k) {
        edge = finder.narrow(
            edge, K_DEPTH, [](float) { return uint64_t(1); }, [&](uint64_t) { return rules.k; });
    }
    if (rules.top_p < 1) {
        edge = finder.narrow(
            edge, (NUCLEUS_DEPTH - __logf(1 - rules.top_p)) * rules.temperature,
            [&](float logit) { return weight_of(&weigher, logit); },
            [&](uint64_t total) { return sample_nucleus_weight(rules.top_p, total); });
    }
    return edge;
}

template <uint32_t blocks>
__global__ __launch_bounds__(LOGIT_MAX_THREADS,
                             blocks) void draw_from_rows(const __grid_constant__ draw_batch batch)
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
    const LogitRow row(job.logits, number, batch.plan, batch.plan.held_quads);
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
    Candidates candidates(row, batch.plan);
    Keeper keeper = {weigher, rules.least_weight, find_edge(candidates, reducer, top, rules, weigher)};
    __shared__ uint64_t uniform;
    if (threadIdx.x == blockDim.x - 1) { // the last warp has the least to tally
        uniform = sample_uniform_at(&job, number);
    }
    if (row.is_held()) {
        candidates.restore(); // an element is found sooner in a run than in a list
    }
    Tally mine = {};
    candidates.for_each([&](const Quad &quad) { mine = mine + keeper.tally(quad); });
    const Reduction<Tally> tallies = reducer.reduce(mine);
    keeper.choose_ties(tallies.all.ties, job.logits.tie_break == GPUTOPK_PREFER_LARGER_INDEX);

    sample_draw draw = {0, 0, 0, keeper.weight_through(tallies.all), tallies.all.above + keeper.kept_ties};
    const uint64_t wanted = sample_drawn_weight(uniform, draw.total);
    const bool by_block = candidates.are_listed();
    const Tally before = tallies.earlier_blocks + (by_block ? Tally{} : tallies.earlier_warps);
    const Tally after = before + (by_block ? tallies.of_block : tallies.of_warp);
    const bool holds_drawn = keeper.weight_through(before) < wanted && wanted <= keeper.weight_through(after);
    bool found = false;
    bool is_lost = is_first && !draw.total; // which only input that changes can cause
    if (holds_drawn && by_block) {
        found = find_in_list(candidates, row.block_span(), keeper, before, wanted, draw);
    } else if (holds_drawn) {
        found = find_in_run(row, keeper, before, wanted, draw);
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
    kernels[KERNEL_DRAW_FROM_ROWS] = reinterpret_cast<const void *>(draw_from_rows<2>);
    kernels[KERNEL_DRAW_FROM_FEW_ROWS] = reinterpret_cast<const void *>(draw_from_rows<1>);
}
