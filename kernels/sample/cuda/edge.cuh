// Finding where the best k, or the nucleus, of a whole row end, with no sort.
//
// Both end where a running *measure* of the logits, best first, reaches some amount: their number, or their
// weight. A histogram of the measure finds the bin in which that happens, and the next one divides the range
// of that bin's logits, until they are all equal. Every thread of the cluster makes each call.
#pragma once

#include "kernels/topk/cuda/logit_row.cuh"

namespace
{

// What is kept: every logit above one, and so many of those equal to it as the tie-break prefers.
struct Edge {
    float logit;
    uint32_t ties;
};

constexpr uint32_t BIN_BITS = 7;
constexpr uint32_t BINS = 1 << BIN_BITS;
static_assert(BINS * sizeof(uint64_t) <= LOGIT_INBOX_BYTES);

// The keys of some logits.
struct KeyRange {
    uint32_t high, low_inverted;

    DEVICE KeyRange over_warp() const { return {warp_max(high), warp_max(low_inverted)}; }
    DEVICE uint32_t low() const { return ~low_inverted; }
};

// Equal steps down from the greatest logit. The last bin takes all beyond a depth, as most of a row is.
struct ValueBins {
    float low, top, inverse_depth;

    DEVICE bool holds(float logit) const { return logit >= low; }
    DEVICE uint32_t of(float logit) const
    {
        const float rounder = 0x1p23F;
        const float depth = __saturatef((top - logit) * inverse_depth); // 0 in place of NaN
        return bits_of_float(fmaf(depth, BINS - 1, rounder)) - bits_of_float(rounder);
    }
};

// Equal parts of a range of keys, whose ends fall into different bins.
struct KeyBins {
    float low, high;
    uint32_t high_key, shift;

    DEVICE explicit KeyBins(KeyRange range)
        : low(logit_of_key(range.low())), high(logit_of_key(range.high)), high_key(range.high),
          shift(top_bit((range.high - range.low()) | (BINS - 1)) + 1 - BIN_BITS)
    {
    }

    DEVICE bool holds(float logit) const { return (logit >= low) & (logit <= high); }
    DEVICE uint32_t of(float logit) const { return (high_key - logit_key(logit)) >> shift; }
};

class EdgeFinder
{
    static constexpr uint32_t LANE_BINS = BINS / WARP;

    struct alignas(16) Histograms {
        uint64_t of_block[BINS], of_row[BINS];
    };

    const LogitRow &row;
    Reducer &reducer;
    const float top;

public:
    DEVICE EdgeFinder(const LogitRow &row, Reducer &reducer, float top) : row(row), reducer(reducer), top(top)
    {
    }

    // Narrows `edge` to where the running measure(logit) reaches wanted_of(the measure of all that it keeps).
    // That is expected within `depth` of the greatest logit.
    template <class Measure, class WantedOf>
    DEVICE Edge narrow(Edge edge, float depth, Measure measure, WantedOf wanted_of) const
    {
        const ValueBins first_bins = {logit_of_key(logit_key(edge.logit) + 1), top, __fdividef(1, depth)};
        const uint64_t above = count(first_bins, measure);
        uint64_t wanted = wanted_of(above + edge.ties * measure(edge.logit));
        const bool is_among_ties = wanted > above;
        KeyRange range = range_of(first_bins, choose_bin(wanted));
#pragma unroll 1
        while (range.high > range.low()) {
            const KeyBins bins(range);
            count(bins, measure);
            range = range_of(bins, choose_bin(wanted));
        }
        const float logit = is_among_ties ? edge.logit : logit_of_key(range.high);
        const uint64_t each = measure(logit);
        const uint32_t ties = wanted <= each ? 1 : uint32_t((wanted - 1) / greater_of(each, uint64_t(1))) + 1;
        return {logit, is_among_ties ? min(ties, edge.ties) : ties};
    }

private:
    static DEVICE Histograms &histograms()
    {
        __shared__ Histograms shared;
        return shared;
    }

    // Adds those amounts that count to their bins. It does so in halves, since shared memory has no atomic
    // addition of 64 bits.
    struct Addition {
        bool counts;
        uint32_t bin;
        uint64_t amount;
    };
    template <int size>
    static DEVICE void add(const Addition (&additions)[size])
    {
        const uint32_t histogram = shared_address(histograms().of_block);
        uint32_t highs[size];
        uint32_t any = 0;
#pragma unroll
        for (int i = 0; i < size; i++) {
            const auto [counts, bin, amount] = additions[i];
            const uint32_t low = add_shared_if(counts, histogram + bin * sizeof amount, uint32_t(amount));
            highs[i] = counts ? uint32_t((low + amount) >> 32) : 0;
            any |= highs[i];
        }
#pragma unroll
        for (int i = 0; i < size && any; i++) {
            add_shared_if(highs[i], histogram + additions[i].bin * sizeof(uint64_t) + 4, highs[i]);
        }
    }

    template <class Bins>
    static DEVICE bool holds_any(const Bins &bins, const Quad &quad)
    {
        return bins.holds(quad.at[0]) | bins.holds(quad.at[1]) | bins.holds(quad.at[2]) |
               bins.holds(quad.at[3]);
    }

    // The measure in this lane's bins.
    static DEVICE uint64_t lane_measure()
    {
        uint64_t sum = 0;
#pragma unroll
        for (uint32_t i = 0; i < LANE_BINS; i++) {
            sum += histograms().of_row[lane_id() * LANE_BINS + i];
        }
        return sum;
    }

    // Makes the row's histogram, and returns its sum.
    template <class Bins, class Measure>
    DEVICE uint64_t count(const Bins &bins, Measure measure) const
    {
        for (uint32_t bin = threadIdx.x; bin < BINS; bin += blockDim.x) {
            histograms().of_block[bin] = 0;
        }
        __syncthreads();
        uint64_t in_last_bin = 0;
        row.for_each([&](const Quad &quad, int32_t) {
            if (!holds_any(bins, quad)) {
                return;
            }
            Addition additions[QUAD_SIZE];
#pragma unroll
            for (int i = 0; i < QUAD_SIZE; i++) {
                const float logit = quad.at[i];
                const uint32_t bin = bins.of(logit);
                additions[i] = {bins.holds(logit) && bin < BINS - 1, bin, measure(logit)};
                in_last_bin += bins.holds(logit) & (bin == BINS - 1) ? additions[i].amount : 0;
            }
            add(additions);
        });
        add({Addition{lane_id() == 0, BINS - 1, warp_total(in_last_bin)}});
        reducer.add_arrays(histograms().of_block, static_cast<uint64_t *>(row.after_quads()),
                           histograms().of_row);
        return warp_total(lane_measure());
    }

    // The bin in which the running measure reaches `wanted`, or else BINS. Takes from `wanted` what lies
    // before.
    static DEVICE uint32_t choose_bin(uint64_t &wanted)
    {
        const uint64_t mine = lane_measure();
        uint64_t through = warp_running_total(mine) - mine;
        uint64_t passed = 0;
        uint32_t bins = 0;
#pragma unroll
        for (uint32_t i = 0; i < LANE_BINS; i++) {
            const uint64_t amount = histograms().of_row[lane_id() * LANE_BINS + i];
            through += amount;
            passed += through < wanted ? amount : 0;
            bins += through < wanted;
        }
        wanted -= warp_total(passed);
        return warp_sum(bins);
    }

    template <class Bins>
    DEVICE KeyRange range_of(const Bins &bins, uint32_t bin) const
    {
        float high = -INFINITY;
        float low = INFINITY;
        row.for_each([&](const Quad &quad, int32_t) {
#pragma unroll
            for (float logit : quad.at) {
                if (bins.holds(logit) & (bins.of(logit) == bin)) {
                    high = fmaxf(high, logit);
                    low = fminf(low, logit);
                }
            }
        });
        return reducer.reduce(KeyRange{logit_key(high), ~logit_key(low)}).all;
    }
};

} // namespace
