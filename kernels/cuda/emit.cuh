// Writing a row's result.
#pragma once

#include "kernels/cast.h"
#include "kernels/cuda/row.cuh"

namespace
{

DEVICE void store_index(const gputopk_job &job, void *array, int64_t at, int64_t value)
{
    if (job.index_dtype == GPUTOPK_INT32) {
        static_cast<int32_t *>(array)[at] = int32_t(value);
    } else {
        static_cast<int64_t *>(array)[at] = value;
    }
}

// Stores `bits` as the job's value_dtype, or zero bits for padding. Out of line, since few jobs cast.
__device__ __noinline__ void store_cast(void *values, int64_t at, Bits bits, uint32_t dtype,
                                        uint32_t value_dtype, double scale, bool padding)
{
    uint64_t cast = padding ? 0 : cast_from_double(cast_to_double(bits, dtype) * scale, value_dtype);
    switch (value_dtype) {
    case GPUTOPK_INT8:
    case GPUTOPK_UINT8:
        static_cast<uint8_t *>(values)[at] = uint8_t(cast);
        break;
    case GPUTOPK_INT16:
    case GPUTOPK_UINT16:
        static_cast<uint16_t *>(values)[at] = uint16_t(cast);
        break;
    case GPUTOPK_INT32:
    case GPUTOPK_UINT32:
    case GPUTOPK_FLOAT32:
        static_cast<uint32_t *>(values)[at] = uint32_t(cast);
        break;
    default:
        static_cast<uint64_t *>(values)[at] = cast;
    }
}

// An element's bits. Its key gives them, but for the zeros, the NaNs and magnitudes, which are read again.
DEVICE Bits bits_of(const Row &row, Word key, uint32_t index)
{
    const order &order = row.ranker.ordering;
    if (row.owner.job.magnitude || order_is_nan(&order, key) || key + 1 == Word(order.upper_zero)) {
        return row.elements[index];
    }
    return Bits(order_bits(&order, key));
}

// Writes entry `place` of the row's result: winner(place) if it is one of the `found`, else padding.
template <class Winner>
DEVICE void emit_entry(const Row &row, uint32_t place, uint32_t found, Winner winner)
{
    const gputopk_job &job = row.owner.job;
    bool padding = place >= min(found, row.wanted);
    Pair pair = padding ? 0 : winner(place);
    uint32_t index = row.ranker.index(tie_of(pair));
    int64_t at = row.number * job.out_stride + place;
    if (job.indices) {
        store_index(job, job.indices, at, padding ? -1 : int64_t(index));
    }
    if (job.winner_ids) {
        job.winner_ids[at] = padding ? NO_ID : row.ids()[index];
    }
    if (job.values) {
        Bits bits = padding ? 0 : bits_of(row, key_of(pair), index);
        if (job.value_dtype) {
            store_cast(job.values, at, bits, job.dtype, job.value_dtype, job.value_scale, padding);
        } else {
            static_cast<Bits *>(job.values)[at] = bits;
        }
    }
}

// Writes a row's whole result from its `found` winners, of which winner(i) is the pair that goes in place i.
// This thread is number `member` of the `threads` that share the work.
template <class Winner>
DEVICE void emit_row(const Row &row, uint32_t found, uint32_t member, uint32_t threads, Winner winner)
{
    const gputopk_job &job = row.owner.job;
    uint32_t place = member;
    if (row.owner.plain_result) {
        const int64_t first = row.number * job.out_stride;
#pragma unroll 1
        for (; place < min(found, row.wanted); place += threads) {
            const Pair pair = winner(place);
            const uint32_t index = row.ranker.index(tie_of(pair));
            store_index(job, job.indices, first + place, index);
            static_cast<Bits *>(job.values)[first + place] = bits_of(row, key_of(pair), index);
        }
    }
#pragma unroll 1
    for (; place < uint32_t(job.k); place += threads) {
        emit_entry(row, place, found, winner);
    }
    if (member == 0 && job.counts) {
        store_index(job, job.counts, row.number, min(found, row.wanted));
    }
    if (job.nan == GPUTOPK_NAN_RAISE) {
#pragma unroll 1
        for (place = member; place < found; place += threads) {
            if (order_is_nan(&row.ranker.ordering, key_of(winner(place)))) {
                atomicMin(&reinterpret_cast<scratch_header *>(row.owner.scratch)->nan_row, row.number);
                break;
            }
        }
    }
}

} // namespace
