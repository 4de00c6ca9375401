// One thread's share of the vectors that a team has in flight: `size` of them, `stride` vectors apart.
#pragma once

#include "kernels/cuda/row.cuh"

namespace
{

template <int size, uint32_t stride>
class Tile
{
    static constexpr int VECTORS_PER_WORD = 32 / VECTOR_SIZE;
    static constexpr int WORDS = (size + VECTORS_PER_WORD - 1) / VECTORS_PER_WORD;

    Vector vectors[size];
    uint32_t first_index;
    uint32_t live[WORDS]; // a bit for each element that is still in the running

public:
    // From a row that has a body. The loads are unconditional, from clamped positions: a compiler may split a
    // conditional one into scalar loads.
    template <bool read_again = false>
    DEVICE void load(const Row &row, uint32_t first)
    {
        auto position = [&](int i) { return min(first + i * stride, row.vectors - 1); };
#pragma unroll
        for (int i = 0; i < size; i++) {
            vectors[i] =
                Vector(read_again ? __ldca(row.body() + position(i)) : __ldcs(row.body() + position(i)));
        }
        first_index = row.index_of(first);
        const int inside = (row.vectors - min(first, row.vectors) + stride - 1) / stride;
#pragma unroll
        for (int word = 0; word < WORDS; word++) {
            live[word] =
                __funnelshift_lc(~0U, 0, max(min(inside, size) - word * VECTORS_PER_WORD, 0) * VECTOR_SIZE);
        }
        if (row.owner.plain_input) {
            return;
        }
        if (row.has_mask()) {
#pragma unroll
            for (int i = 0; i < size; i++) {
                keep(i, row.mask_bits(row.index_of(position(i))));
            }
        }
        if (row.ranker.ordering.carry) {
#pragma unroll
            for (Vector &vector : vectors) {
                Ranker::take_magnitudes(vector);
            }
        }
    }

    // Keeps the elements that pass the sieve and may win, and returns how many they are.
    DEVICE uint32_t sift(const Row &row, const Sieve &sieve)
    {
        const uint32_t tie = row.ranker.best_tie(first_index);
        const uint32_t tie_step = row.ranker.tie_step(stride * VECTOR_SIZE);
        uint32_t passed[WORDS] = {};
#pragma unroll
        for (int i = 0; i < size; i++) {
            sieve.mark(row.ranker, vectors[i], tie + i * tie_step, passed[i / VECTORS_PER_WORD], shift(i));
        }
#pragma unroll
        for (int word = 0; word < WORDS; word++) {
            live[word] &= passed[word];
        }
        if (!sieve.is_open_everywhere()) {
#pragma unroll
            for (int i = 0; i < size; i++) {
                keep(i, sieve.is_open(tie + i * tie_step) ? WHOLE_VECTOR : 0);
            }
        }
        check_labels(row);
        uint32_t count = 0;
#pragma unroll
        for (uint32_t word : live) {
            count += __popc(word);
        }
        return count;
    }

    // A pair that some element which may win reaches, close to the best such; 0 if there is none.
    DEVICE Pair best(const Row &row)
    {
        const Ranker &ranker = row.ranker;
        const uint32_t tie = ranker.worst_tie(first_index);
        const uint32_t tie_step = ranker.tie_step(stride * VECTOR_SIZE);
        Pair best = 0;
        auto consider = [&](int i, Word rank) {
            Pair candidate = make_pair(rank & ~Word(0) << RANK_SHIFT, tie + i * tie_step);
            best = bits(i) && candidate > best ? candidate : best;
        };
        if (!row.owner.plain_input) {
            check_labels(row);
#pragma unroll
            for (int i = 0; i < size; i++) {
                consider(i, ranker.best_rank(vectors[i], bits(i)));
            }
        } else {
#pragma unroll
            for (int i = 0; i < size; i++) {
                consider(i, ranker.best_rank(vectors[i]));
            }
        }
        return make_pair(ranker.key(key_of(best)), tie_of(best));
    }

    DEVICE void drop()
    {
#pragma unroll
        for (uint32_t &word : live) {
            word = 0;
        }
    }

    // A bit for each element of vector i that is kept.
    DEVICE uint32_t bits(int i) const
    {
        return live[i / VECTORS_PER_WORD] >> shift(i) & WHOLE_VECTOR;
    }

    // Calls visit(index) for each of them, by rising index. Registers cannot be indexed, so whoever needs the
    // element reads it again, from L1: that is cheaper than a test and a store for every element of the tile.
    template <class Visit>
    DEVICE void for_each(int i, Visit visit) const
    {
        for (uint32_t rest = bits(i); rest; rest &= rest - 1) {
            visit(index(i) + __ffs(rest) - 1);
        }
    }

    // The same for the whole tile, in any order.
    template <class Visit>
    DEVICE void for_each(Visit visit) const
    {
#pragma unroll
        for (int word = 0; word < WORDS; word++) {
            for_each_in_word(word, [&](uint32_t index, uint32_t) { visit(index); });
        }
    }

private:
    static DEVICE int shift(int i)
    {
        return i % VECTORS_PER_WORD * VECTOR_SIZE;
    }
    DEVICE uint32_t index(int i) const
    {
        return first_index + i * stride * VECTOR_SIZE;
    }
    DEVICE void keep(int i, uint32_t kept)
    {
        live[i / VECTORS_PER_WORD] &= ~((WHOLE_VECTOR & ~kept) << shift(i));
    }

    template <class Visit>
    DEVICE void for_each_in_word(int word, Visit visit) const
    {
#pragma unroll 1
        for (uint32_t rest = live[word]; rest;) {
            const uint32_t bit = 31 - __clz(rest);
            rest ^= 1U << bit;
            visit(index(word * VECTORS_PER_WORD) + (bit - bit % VECTOR_SIZE) * (stride - 1) + bit, 1U << bit);
        }
    }

    DEVICE void check_labels(const Row &row)
    {
        if (!row.owner.plain_input && row.has_ids()) {
#pragma unroll
            for (int word = 0; word < WORDS; word++) {
                for_each_in_word(word, [&](uint32_t index, uint32_t bit) {
                    live[word] ^= row.label_allows(index) ? 0 : bit;
                });
            }
        }
    }
};

} // namespace
