// Elements of ELEMENT_BYTES bytes, as vectors, ranks and pairs. They are only ever handled as unsigned bits,
// so one instance serves every dtype of a width and no NaN payload is lost.
#pragma once

#include "kernels/cuda/ptx.cuh"
#include "kernels/cuda/task.h"

#include <cstring>
#include <type_traits>

namespace
{

constexpr int WIDTH = ELEMENT_BYTES;
constexpr int VECTOR_SIZE = PLAN_VECTOR_BYTES / WIDTH;
constexpr uint32_t WHOLE_VECTOR = (1U << VECTOR_SIZE) - 1;

using Bits = std::conditional_t<
    WIDTH == 1, uint8_t,
    std::conditional_t<WIDTH == 2, uint16_t, std::conditional_t<WIDTH == 4, uint32_t, uint64_t>>>;

// A register's worth of elements, or one rank. A narrow rank lies in the top bits, above bits of no meaning.
using Word = order_word;
constexpr int WORD_BITS = 8 * sizeof(Word);
constexpr int WORD_SIZE = sizeof(Word) / WIDTH;
constexpr int RANK_SHIFT = WORD_BITS - 8 * WIDTH;
constexpr Word EACH_ELEMENT = ~Word(0) / Bits(~Bits(0)); // the lowest bit of each

// An element's key above its 32-bit *tie*, which is greater for the index that the tie-break prefers. No two
// elements of a row have the same pair, so the winners do not depend on the order in which threads find them.
using Pair = std::conditional_t<WIDTH == 8, unsigned __int128, uint64_t>;

DEVICE Pair make_pair(Word key, uint32_t tie)
{
    return Pair(key) << 32 | tie;
}

DEVICE Word key_of(Pair pair)
{
    return Word(pair >> 32);
}

DEVICE uint32_t tie_of(Pair pair)
{
    return uint32_t(pair);
}

template <class T>
DEVICE T greater_of(T a, T b)
{
    return a > b ? a : b;
}

template <class T>
DEVICE T lesser_of(T a, T b)
{
    return a < b ? a : b;
}

struct Vector {
    Word words[PLAN_VECTOR_BYTES / sizeof(Word)];

    Vector() = default;
    DEVICE explicit Vector(uint4 loaded) { memcpy(words, &loaded, sizeof words); }
};

// A job's order in the form that the hot loop needs.
class Ranker
{
public:
    const order &ordering;

    DEVICE explicit Ranker(const task &task)
        : ordering(task.order), flip(ordering.carry ? 0 : Word(ordering.flip) * EACH_ELEMENT),
          scale(ordering.descending ? ~Word(0) : 1),
          bias((Word(ordering.bias) << RANK_SHIFT) - ordering.descending),
          tie_flip(task.job.tie_break == GPUTOPK_PREFER_LARGER_INDEX ? 0 : ~0U),
          index_shift(task.plan.index_shift)
    {
    }

    // With `carry`, vectors must go through this first.
    static DEVICE void take_magnitudes(Vector &vector)
    {
#pragma unroll
        for (Word &word : vector.words) {
            Word signs = spread_signs<WIDTH>(word);
            word = (word ^ signs) + (signs & EACH_ELEMENT);
        }
    }

    // One multiply-add moves the element to the top of the word, turns it around and biases it.
    DEVICE Word rank(const Vector &vector, int element) const
    {
        Word word = vector.words[element / WORD_SIZE];
        return fold(word) * (scale << (RANK_SHIFT - 8 * WIDTH * (element % WORD_SIZE))) + bias;
    }

    DEVICE Word best_rank(const Vector &vector) const
    {
        Word best = rank(vector, 0);
#pragma unroll
        for (int element = 1; element < VECTOR_SIZE; element++) {
            best = greater_of(best, rank(vector, element));
        }
        return best;
    }

    // The best among the elements that have a bit in `allowed`, or 0.
    DEVICE Word best_rank(const Vector &vector, uint32_t allowed) const
    {
        Word best = 0;
#pragma unroll
        for (int element = 0; element < VECTOR_SIZE; element++) {
            best = allowed >> element & 1 ? greater_of(best, rank(vector, element)) : best;
        }
        return best;
    }

    DEVICE Word key(Word rank) const
    {
        return order_key(&ordering, rank >> RANK_SHIFT);
    }

    // The index lies in the top bits, so that a histogram of tied pairs spreads them out.
    DEVICE uint32_t tie(uint32_t index) const
    {
        return (index ^ tie_flip) << index_shift;
    }
    DEVICE uint32_t index(uint32_t tie) const
    {
        return (tie ^ tie_flip) >> index_shift;
    }
    DEVICE bool prefers_larger_index() const
    {
        return tie_flip == 0;
    }

    // What `elements` more in the index add to the tie.
    DEVICE uint32_t tie_step(uint32_t elements) const
    {
        return elements * ((tie_flip | 1) << index_shift);
    }

    // Of the vector whose first element has `index`.
    DEVICE uint32_t best_tie(uint32_t index) const
    {
        return tie(index + (~tie_flip & (VECTOR_SIZE - 1)));
    }
    DEVICE uint32_t worst_tie(uint32_t index) const
    {
        return tie(index + (tie_flip & (VECTOR_SIZE - 1)));
    }

    DEVICE Pair pair(Bits bits, uint32_t index) const
    {
        return make_pair(order_key(&ordering, order_rank(&ordering, bits)), tie(index));
    }

    // No element below this may win.
    DEVICE Pair floor() const
    {
        return make_pair(Word(ordering.floor), 0);
    }

private:
    Word flip;
    Word scale;
    Word bias;
    uint32_t tie_flip;
    uint32_t index_shift;

    DEVICE Word fold(Word word) const
    {
        return word ^ (spread_signs<WIDTH>(word) & flip);
    }
};

// Tests vectors against a bound, by their ranks alone. Every element whose pair reaches the bound passes.
// Ties with the bound's key are decided a vector at a time, so a few more pass if the bound lies inside a
// vector.
class Sieve
{
public:
    DEVICE Sieve(const Ranker &ranker, Pair bound) : bound_tie(tie_of(bound))
    {
        order_least_rank(&ranker.ordering, key_of(bound), &tied_rank);
        better_exists =
            order_least_rank(&ranker.ordering, key_of(bound) + 1, &better_rank) & (key_of(bound) + 1 != 0);
        tied_rank <<= RANK_SHIFT;
        better_rank <<= RANK_SHIFT;
    }

    // Sets a bit of `hits`, from bit `shift` up, for each element that passes of a vector that is_open().
    DEVICE void mark(const Ranker &ranker, const Vector &vector, uint32_t best_tie, uint32_t &hits,
                     int shift) const
    {
        const Word least = best_tie >= bound_tie ? tied_rank : better_rank;
        if (VECTOR_SIZE <= 4 ||
            ranker.best_rank(vector) >= least) { // a first look pays only for long vectors
#pragma unroll
            for (int element = 0; element < VECTOR_SIZE; element++) {
                mark_if_at_least(hits, 1U << (shift + element), ranker.rank(vector, element), least);
            }
        }
    }

    // Where the bound has the best key there is, nothing passes in the vectors beyond it.
    DEVICE bool is_open_everywhere() const
    {
        return better_exists;
    }
    DEVICE bool is_open(uint32_t best_tie) const
    {
        return better_exists || best_tie >= bound_tie;
    }

private:
    uint32_t bound_tie;
    Word tied_rank;
    Word better_rank;
    bool better_exists;
};

} // namespace
