// One team's work on one row: find a bound, read the row once keeping what reaches it, and sort that.
//
// The bound only ever decides how much is kept. When the pool fills, it is cut to its best and the bound
// rises; when a guessed bound leaves fewer than k, the caller scans again without one.
#pragma once

#include "kernels/cuda/emit.cuh"
#include "kernels/cuda/pool.cuh"
#include "kernels/cuda/tile.cuh"
#include "kernels/guess.h"

namespace
{

template <class Team>
class Selector
{
    static constexpr uint32_t TILE_VECTORS = Team::THREADS * STREAM_TILE_SIZE;
    using RowTile = Tile<STREAM_TILE_SIZE, Team::THREADS>;

public:
    const Row &row;
    const Pool<Team> pool;
    Pair bound;

    DEVICE explicit Selector(const Row &row)
        : row(row), pool(row.owner.plan.capacity, row.owner.plan.room), bound(row.ranker.floor())
    {
    }

    // Fills the pool with all that reaches the bound, in every `slices`-th tile from the `slice`-th. Taking
    // tiles in turn shares a run of winners among the slices. Returns the pool's size.
    DEVICE uint32_t scan(uint32_t slice, uint32_t slices, bool may_guess)
    {
        const uint32_t first = slice * TILE_VECTORS;
        const uint32_t step = slices * TILE_VECTORS;
        const Edge edge = read_edge(slice == 0);
        pool.clear();
        Pair best = 0;
        guess place = {};
        if (may_guess && row.vectors >= Team::THREADS && row.length / 2 > row.k + Team::THREADS / 2) {
            best = sample(first, step, place);
        }
        RowTile tile;
        if (first < row.vectors) {
            tile.load(row, first + Team::member());
        }
        agree_on_bound(best, place);
        offer_edges(edge);
        if (first < row.vectors) {
            filter(tile, first, step);
        }
        return pool.size();
    }

    // The same for a row that fits in the team's registers, `size` vectors for each member, which needs no
    // guess: if every warp has its share of k elements at or above a bound, the row has k. Returns false if
    // the row is too long after all, or the pool too small.
    template <int size>
    DEVICE bool scan_resident()
    {
        if (row.vectors == 0 || row.vectors > size * Team::THREADS) {
            return false;
        }
        Tile<size, Team::THREADS> tile;
        tile.load(row, interleaved_member());
        const Edge edge = read_edge(true);
        pool.clear();
        agree_on_bound(tile.best(row), {(row.k + Team::WARPS - 1) / Team::WARPS, Team::WARPS});
        offer_edges(edge);
        return !Team::any(!offer(tile, Sieve(row.ranker, bound)));
    }

    // Whether a pool of `count` holds all the row's winners.
    DEVICE bool is_complete(uint32_t count) const { return count >= row.k || bound == row.ranker.floor(); }

    // Scans a whole row without a guess, after a scan that failed. Like the cut it is out of line, or the
    // compiler would spend the usual path's registers on it.
    static __device__ __noinline__ uint32_t scan_again(const task &task, uint32_t number)
    {
        Team::sync(); // all have read the pool's size
        const Row row(task, number);
        return Selector(row).scan(0, 1, false);
    }

    // Cuts a pool that holds more than `limit`, and raises the bound.
    DEVICE void cut(uint32_t limit)
    {
        bound = greater_of(bound, Pool<Team>::cut(pool.capacity, pool.room, row.k, limit));
    }

    // Sorts a complete pool and writes the row's result.
    DEVICE void finish(uint32_t count)
    {
        const Ranker &ranker = row.ranker;
        const uint32_t found = min(count, row.k);
        const uint32_t ordering = row.owner.job.ordering;
        const bool by_index = ordering == GPUTOPK_BY_INDEX;
        const bool rearranged =
            by_index || (ordering == GPUTOPK_STABLE_SORTED && ranker.prefers_larger_index());

        // To list the winners in another order than they were chosen in, cut to exactly them and sort by
        // that.
        const uint32_t tie_flip = rearranged && ranker.prefers_larger_index() ? ~0U : 0;
        const Pair *sorted = nullptr;
        for (bool crowded = rearranged && count > found; !sorted; crowded = true) {
            if (crowded) {
                cut(rearranged ? found : pool.room);
                count = pool.size();
            }
            if (rearranged) { // at most once, since exactly the winners are never too crowded
                pool.for_each(count, [&](uint32_t i) {
                    Pair pair = pool.pairs[i] ^ tie_flip;
                    pool.pairs[i] = by_index ? Pair(tie_of(pair)) << WORD_BITS | key_of(pair) : pair;
                });
                Team::sync();
            }
            sorted = pool.sort(count, found);
        }
        emit_row(row, found, Team::member(), Team::THREADS, [&](uint32_t place) {
            Pair pair = sorted[place];
            return (by_index ? make_pair(Word(pair), uint32_t(pair >> WORD_BITS)) : pair) ^ tie_flip;
        });
    }

private:
    struct Edge {
        bool exists;
        Bits bits;
    };

    DEVICE Edge read_edge(bool wanted) const
    {
        const bool exists = wanted && Team::member() < row.edges();
        return {exists, exists ? row.elements[row.edge_index(Team::member())] : Bits(0)};
    }

    // They go first, so that they always fit.
    DEVICE void offer_edges(Edge edge) const
    {
        if (row.edges()) {
            const uint32_t index = row.edge_index(Team::member());
            const Pair pair = row.ranker.pair(edge.bits, index);
            pool.offer(edge.exists && pair >= bound && row.allows(index),
                       [&](Pair *place) { *place = pair; });
            Team::sync();
        }
    }

    template <class AnyTile>
    DEVICE bool offer(AnyTile &tile, const Sieve &sieve) const
    {
        return pool.offer(tile.sift(row, sieve), [&](Pair *place) {
            tile.for_each([&](uint32_t index) { *place++ = row.pair_at(index); });
        });
    }

    // Deals cache lines to the warps in turn, so that each sees all parts of a sorted row.
    static DEVICE uint32_t interleaved_member()
    {
        return (lane_id() / LINE_VECTORS * Team::WARPS + Team::warp()) * LINE_VECTORS +
               lane_id() % LINE_VECTORS;
    }

    // Reads scattered lines of the whole row, the same ones in every slice, and returns this member's best.
    // Meanwhile the slice's first tiles are on their way to L2.
    DEVICE Pair sample(uint32_t first, uint32_t step, guess &place) const
    {
        constexpr int AT_ONCE = 4;
        const sampling sampling = row.owner.plain_rows
                                      ? row.owner.plan.sampling
                                      : guess_sampling(row.length, row.k, Team::THREADS, VECTOR_SIZE);
        const uint32_t samples = sampling.vectors;
        const uint32_t strata = samples * Team::THREADS / LINE_VECTORS;
        Pair best = 0;
#pragma unroll 1
        for (uint32_t taken = 0; taken < samples; taken += AT_ONCE) {
            Tile<1, 1> tiles[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                if (taken + i >= samples) {
                    break;
                }
                uint32_t stratum = ((taken + i) * Team::THREADS + interleaved_member()) / LINE_VECTORS;
                uint32_t line = sample_place(stratum, strata, row.vectors / LINE_VECTORS);
                tiles[i].template load<true>(row, line * LINE_VECTORS + lane_id() % LINE_VECTORS);
            }
            if (taken == 0) {
                prefetch(first, step);
            }
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                if (taken + i >= samples) {
                    break;
                }
                best = greater_of(best, tiles[i].best(row));
            }
        }
        place = sampling.guess;
        if (row.owner.plan.guessing != GUESS_SOUNDLY) {
            place = {row.owner.plan.guessing == GUESS_TOO_HIGH, 1};
        }
        return best;
    }

    DEVICE void prefetch(uint32_t first, uint32_t step) const
    {
        constexpr uint32_t TILE_LINES = TILE_VECTORS / LINE_VECTORS;
#pragma unroll 1
        for (uint32_t line = Team::member(); line < row.owner.plan.prefetch_tiles * TILE_LINES;
             line += Team::THREADS) {
            uint32_t vector = first + line / TILE_LINES * step + line % TILE_LINES * LINE_VECTORS;
            if (vector < row.vectors) {
                prefetch_line(row.body() + vector);
            }
        }
    }

    // Raises the bound to the given place among the members' best pairs, if there is one. It is a barrier.
    DEVICE void agree_on_bound(Pair best, guess place)
    {
        if (place.within == 0 || place.within > WARP) {
            Team::sync();
            return;
        }
        best = warp_nth_pair(best, place.within);
        if constexpr (Team::WARPS == 1) {
            Team::sync();
        } else if (place.across == Team::WARPS) {
            best = warp_min(Team::exchange(best, ~Pair(0), pool.pair_slots()));
        } else {
            best = warp_nth_pair(Team::exchange(best, Pair(0), pool.pair_slots()), place.across);
        }
        bound = greater_of(bound, best);
    }

    // The hot loop, from the tile at `first`, which is loaded.
    DEVICE void filter(RowTile &tile, uint32_t first, uint32_t step)
    {
        Sieve sieve(row.ranker, bound);
#pragma unroll 1
        for (;;) {
            const bool refused = !offer(tile, sieve);
            if (first + step < row.vectors) {
                tile.load(row, first + step + Team::member()); // before the barrier, to keep memory busy
                if (!Team::any(refused)) {
                    first += step;
                    continue;
                }
            } else if (!Team::any(refused)) {
                return;
            }

            // The pool is full. After a cut, the members that were refused try their elements again.
            cut(pool.room);
            sieve = Sieve(row.ranker, bound);
            tile.load(row, first + Team::member());
            if (!refused) {
                tile.drop();
            }
        }
    }
};

} // namespace
