// What an edge keeps of a whole row, and finding the element at which its weight, by rising index, reaches an
// amount.
#pragma once

#include "kernels/sample/cuda/edge.cuh"
#include "kernels/sample/job.h"

namespace
{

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
        if (greatest_of(quad) < edge.logit) {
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

// Goes through a warp's run, which follows the tally `before`, to where the kept weight reaches `wanted`. The
// lane that finds it fills in `draw` and gets true.
DEVICE bool find_in_run(const LogitRow &row, const Keeper &keeper, Tally before, uint64_t wanted,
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

// The same for a block's candidates, which are listed in no order. Histograms by position narrow its span
// down.
DEVICE bool find_in_list(const Candidates &candidates, Span span, const Keeper &keeper, Tally before,
                         uint64_t wanted, sample_draw &draw)
{
    __shared__ Histogram weights, ties;
#pragma unroll 1
    while (span.size > 1) {
        const uint32_t shift = bin_shift(span.size - 1);
        weights.clear();
        ties.clear();
        __syncthreads();
        candidates.for_each_listed([&](float logit, int32_t position) {
            const uint32_t offset = position - span.first;
            if (offset < span.size && logit >= keeper.edge.logit) {
                const Tally tally = keeper.tally(logit);
                (tally.ties ? ties : weights)
                    .add({Histogram::Addition{true, offset >> shift, tally.weight + tally.ties}});
            }
        });
        __syncthreads();

        Tally run = before + Tally{weights.before_lane(), 0, uint32_t(ties.before_lane())};
        Tally passed = {}; // `above` counts bins
#pragma unroll
        for (uint32_t i = 0; i < LANE_BINS; i++) {
            const Tally bin = {weights.of_lane(i), 1, uint32_t(ties.of_lane(i))};
            run = run + bin;
            passed = passed + (keeper.weight_through(run) < wanted ? bin : Tally{});
        }
        passed = passed.over_warp();
        before = before + passed;
        span = {span.first + int32_t(passed.above << shift), 1U << shift};
        __syncthreads();
    }

    bool found = false;
    candidates.for_each_listed([&](float logit, int32_t position) {
        if (position == span.first) {
            found = true;
            draw.index = position;
            draw.logit = logit;
            draw.weight = weight_of(&keeper.weigher, logit);
        }
    });
    return found;
}

} // namespace
