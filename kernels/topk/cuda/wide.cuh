// The wide regime, for a k that no pool can hold. Its kernels, in order:
//
//   sample   guesses a bound for each row
//   filter   reads the row once, and writes each piece's candidates wherever a buffer has room
//   search   finds a sure bound digit by digit, and the filter runs again; both only where the guess failed
//   line_up, gather   put the pieces in the order that the tie-break prefers
//   count, scan, scatter   one pass of a stable radix sort, for each byte that the keys' range needs
//   emit     writes the first k, unless they need no rearranging and the last scatter has done so
//
// Where every element is a candidate, `enlist` takes the place of all before the sort.
//
// This file has a row's part of the scratch, which they share.
#pragma once

#include "kernels/common/cuda/team.cuh"
#include "kernels/topk/cuda/row.cuh"

namespace
{

using Block = Team<WIDE_THREADS>;

// Cleared before each wave's filter.
struct alignas(16) WideState {
    Pair search_bound;
    unsigned long long most_key, least_key_inverted; // of the candidates
    uint32_t search_above; // elements known to lie above the part still being searched
    uint32_t search_ended;
    uint32_t blocks_done;
    uint32_t guessed;   // the first round's bound was above the floor
    uint32_t passed[2]; // elements that passed the filter in each round, whether or not they fitted
    uint32_t histogram[1 << WIDE_SEARCH_BITS];
};
static_assert(sizeof(WideState) <= WIDE_STATE_BYTES);

struct WideRow : Row {
    const wide_plan &wide;
    WideState &state;

    DEVICE explicit WideRow(const wave &wave)
        : Row(wave.task, wave.first_row + blockIdx.y), wide(wave.wide),
          state(*reinterpret_cast<WideState *>(part<char>(wide.states, WIDE_STATE_BYTES)))
    {
    }

    template <class T>
    DEVICE T *part(size_t array, size_t size) const
    {
        return reinterpret_cast<T *>(owner.scratch + array) + blockIdx.y * size;
    }

    DEVICE Pair *buffer(uint32_t which) const { return part<Pair>(wide.buffers[which], wide.candidates); }

    // Whether the first round of the filter left too many candidates, or too few.
    DEVICE bool guess_failed() const
    {
        return state.passed[0] > wide.candidates || (state.guessed && state.passed[0] < k);
    }

    // Only input that changes between the rounds makes the second overflow. Then there are none.
    DEVICE uint32_t candidates() const
    {
        uint32_t passed = state.passed[guess_failed()];
        return passed <= wide.candidates ? passed : 0;
    }
};

// How each kernel begins. Most are short, so the parameter is fetched while the one before still runs.
DEVICE WideRow await_row(const wave &wave)
{
    prefetch_parameter(wave);
    await_previous_kernel();
    return WideRow(wave);
}

} // namespace
