// Finding where the best k, or the nucleus, of a whole row end, with no sort.
//
// Both end where a running *measure* of the logits, best first, reaches some amount: their number, or their
// weight. A histogram of the measure finds the bin in which that happens, and the next one divides the range
// of that bin's logits, until they are all equal. Every thread of the cluster makes each call.
#pragma once

#include "kernels/sample/cuda/candidates.cuh"
#include "kernels/sample/cuda/histogram.cuh"

namespace
{

// What is kept: every logit above one, and so many of those equal to it as the tie-break prefers.
struct Edge {
    float logit;
    uint32_t ties;
};

// The keys of some logits.
struct KeyRange {
    uint32_t high, low_inverted;

    DEVICE KeyRange over_warp() const { return {warp_max(high), warp_max(low_inverted)}; }
    DEVICE uint32_t low() const { return ~low_inverted; }
};

// Bins divide the logits that they hold(), the best first. A logit reaches() a bin if it lies no lower.

// Equal steps down from the greatest logit. The last bin takes all beyond a depth, as most of a row is.
struct ValueBins {
    float low, top, inverse_depth;
    float least; // that may be kept: `low`, or the ties just below it

    DEVICE bool holds(float logit) const { return logit >= low; }
    DEVICE bool reaches(float logit, uint32_t bin) const { return (logit >= least) & (of(logit) <= bin); }
    DEVICE uint32_t of(float logit) const
    {
        const float rounder = 0x1p23F;
        const float depth = __saturatef((top - logit) * inverse_depth); // 0 in place of NaN
        return bits_of_float(fmaf(depth, LAST_BIN, rounder)) - bits_of_float(rounder);
    }
};

// Equal parts of a range of keys, whose ends fall into different bins.
struct KeyBins {
    float low, high;
    uint32_t high_key, shift;

    DEVICE explicit KeyBins(KeyRange range)
        : low(logit_of_key(range.low())), high(logit_of_key(range.high)), high_key(range.high),
          shift(bin_shift(range.high - range.low()))
    {
    }

    DEVICE bool holds(float logit) const { return (logit >= low) & (logit <= high); }
    DEVICE bool reaches(float logit, uint32_t bin) const
    {
        return (logit >= low) & (of(fminf(logit, high)) <= bin);
    }
    DEVICE uint32_t of(float logit) const { return (high_key - logit_key(logit)) >> shift; }
};

class EdgeFinder
{
    Candidates &candidates;
    Reducer &reducer;
    const float top;

public:
    DEVICE EdgeFinder(Candidates &candidates, Reducer &reducer, float top)
        : candidates(candidates), reducer(reducer), top(top)
    {
    }

    // Narrows `edge` to where the running measure(logit) reaches wanted_of(the measure of all that it keeps).
    // That is expected within `depth` of the greatest logit.
    template <class Measure, class WantedOf>
    DEVICE Edge narrow(Edge edge, float depth, Measure measure, WantedOf wanted_of) const
    {
        depth = fminf(depth, 0x1p100F); // or its inverse could be 0
        const ValueBins first_bins = {logit_of_key(logit_key(edge.logit) + 1), top, __fdividef(1, depth),
                                      fmaxf(edge.logit, -FLT_MAX)};
        const bool was_listed = candidates.are_listed();
        uint64_t total = 0;
        const float floor = fmaxf(top - depth, first_bins.least); // all below it lies in the last bin
        candidates.shorten([&](float logit) { return logit >= floor; },
                           [&](float logit) {
                               const uint64_t amount = measure(logit);
                               total += first_bins.holds(logit) ? amount : 0;
                           });
        count<true>(first_bins, measure, total);
        const uint64_t above = of_row().total();
        uint64_t wanted = wanted_of(above + edge.ties * measure(edge.logit));
        const bool is_among_ties = wanted > above;
        const uint32_t first_bin = choose_bin(wanted);
        if (first_bin >= LAST_BIN && !was_listed) {
            candidates.restore();
        }

        const uint32_t key = find_key(range_of(first_bins, first_bin), measure, wanted);
        const float logit = is_among_ties ? edge.logit : logit_of_key(key);
        const uint64_t each = measure(logit);
        const uint32_t ties = wanted <= each ? 1 : uint32_t((wanted - 1) / greater_of(each, uint64_t(1))) + 1;
        return {logit, is_among_ties ? min(ties, edge.ties) : ties};
    }

private:
    static DEVICE Histogram &of_block()
    {
        __shared__ Histogram histogram;
        return histogram;
    }
    static DEVICE Histogram &of_row()
    {
        __shared__ Histogram histogram;
        return histogram;
    }

    // Narrows a range down to one key, and takes from `wanted` what lies before that.
    template <class Measure>
    DEVICE uint32_t find_key(KeyRange range, Measure measure, uint64_t &wanted) const
    {
        bool lists_only_range = false; // which will do for now, where too much lies above it
#pragma unroll 1
        while (range.high > range.low()) {
            const KeyBins bins(range);
            if (!candidates.are_listed()) {
                candidates.shorten([&](float logit) { return logit >= bins.low; }, [](float) {}, bins.high);
                lists_only_range = candidates.are_listed();
            }
            count<false>(bins, measure, 0);
            range = range_of(bins, choose_bin(wanted));
        }
        if (lists_only_range) {
            candidates.restore();
        }
        return range.high;
    }

    // Makes the row's histogram. With `has_total`, the last bin gets what the others leave of the threads'
    // `total`, and its logits need not be among the candidates.
    template <bool has_total, class Bins, class Measure>
    DEVICE void count(const Bins &bins, Measure measure, uint64_t total) const
    {
        of_block().clear();
        __syncthreads();
        auto counts = [&](float logit) -> bool {
            return bins.holds(logit) & (!has_total || bins.of(logit) < LAST_BIN);
        };
        candidates.for_each([&](const Quad &quad) {
            if (!(counts(quad.at[0]) | counts(quad.at[1]) | counts(quad.at[2]) | counts(quad.at[3]))) {
                return;
            }
            Histogram::Addition additions[QUAD_SIZE];
#pragma unroll
            for (int i = 0; i < QUAD_SIZE; i++) {
                additions[i] = {counts(quad.at[i]), bins.of(quad.at[i]), measure(quad.at[i])};
                total -= additions[i].counts ? additions[i].amount : 0;
            }
            of_block().add(additions);
        });
        if (has_total) {
            of_block().add({Histogram::Addition{lane_id() == 0, LAST_BIN, warp_total(total)}});
        }
        reducer.add_arrays(of_block().bins, candidates.inbox(), of_row().bins);
    }

    // The bin in which the running measure reaches `wanted`, or else BINS. Takes from `wanted` what lies
    // before.
    static DEVICE uint32_t choose_bin(uint64_t &wanted)
    {
        uint64_t through = of_row().before_lane();
        uint64_t passed = 0;
        uint32_t bins = 0;
#pragma unroll
        for (uint32_t i = 0; i < LANE_BINS; i++) {
            through += of_row().of_lane(i);
            passed += through < wanted ? of_row().of_lane(i) : 0;
            bins += through < wanted;
        }
        wanted -= warp_total(passed);
        return warp_sum(bins);
    }

    // The keys in a bin. Nothing below it is a candidate any more.
    template <class Bins>
    DEVICE KeyRange range_of(const Bins &bins, uint32_t bin) const
    {
        float high = -INFINITY;
        float low = INFINITY;
        candidates.shorten([&](float logit) { return bins.reaches(logit, bin); },
                           [&](float logit) {
                               if (bins.holds(logit) & (bins.of(logit) == bin)) {
                                   high = fmaxf(high, logit);
                                   low = fminf(low, logit);
                               }
                           });
        return reducer.reduce(KeyRange{logit_key(high), ~logit_key(low)}).all;
    }
};

} // namespace
