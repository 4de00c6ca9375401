// Writing a row's result.
#pragma once

#include "kernels/common/cast.h"
#include "kernels/topk/cuda/row.cuh"

namespace
{

// The winners may have to be listed in another order than the one that chose them. This turns their pairs
// into ones that sort in that order, and back.
struct Arrangement {
    const bool by_index;
    const uint32_t tie_flip;

    DEVICE explicit Arrangement(const Row &row)
        : by_index(row.is_rearranged() && row.owner.job.ordering == GPUTOPK_BY_INDEX),
          tie_flip(row.is_rearranged() && row.ranker.prefers_larger_index() ? ~0U : 0)
    {
    }

    DEVICE Pair apply(Pair pair) const
    {
        return by_index ? Pair(tie_of(pair) ^ tie_flip) << WORD_BITS | key_of(pair) : pair ^ tie_flip;
    }

    DEVICE Pair restore(Pair pair) const
    {
        return (by_index ? make_pair(Word(pair), uint32_t(pair >> WORD_BITS)) : pair) ^ tie_flip;
    }
};

// Stores `bits` as the job's value_dtype, or `pad_bits` for padding. Out of line, since few jobs cast.
__device__ __noinline__ void store_cast(void *values, int64_t at, Bits bits, uint32_t dtype,
                                        uint32_t value_dtype, double scale, bool padding, uint64_t pad_bits)
{
    uint64_t cast = padding ? pad_bits : cast_from_double(cast_to_double(bits, dtype) * scale, value_dtype);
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
    Bits bits = row.ranker.bits_of(key);
    if ((!row.plain && row.owner.job.magnitude) | order_is_nan(&order, key) |
        (key + 1 == Word(order.upper_zero))) {
        bits = row.elements[index];
    }
    return bits;
}

// Writes entry `place` of the row's result: the element with a key and an index, or padding.
DEVICE void emit_entry(const Row &row, int64_t place, Word key, uint32_t index, bool padding)
{
    const gputopk_job &job = row.owner.job;
    const int64_t at = row.out().first + place;
    if (row.plain || job.indices) {
        job_store_index(&job, job.indices, at, padding ? -1 : int64_t(index));
    }
    if (!row.plain && job.winner_ids) {
        job.winner_ids[at] = padding ? NO_ID : row.ids()[index];
    }
    if (job.values) {
        const Bits bits = padding ? Bits(row.plain ? 0 : row.owner.pad_bits) : bits_of(row, key, index);
        if (!row.plain && job.value_dtype) {
            store_cast(job.values, at, bits, job.dtype, job.value_dtype, job.value_scale, padding,
                       row.owner.pad_bits);
        } else {
            static_cast<Bits *>(job.values)[at] = bits;
        }
    }
}

// For each winner that was found.
DEVICE void emit_winner(const Row &row, uint32_t place, Pair pair)
{
    if (row.raises() && order_is_nan(&row.ranker.ordering, key_of(pair))) {
        atomicMin(&reinterpret_cast<scratch_header *>(row.owner.scratch)->nan_row, row.number);
    }
    if (row.plain || place < row.wanted) {
        emit_entry(row, place, key_of(pair), row.ranker.index(tie_of(pair)), false);
    }
}

// Writes the padding and the count of a row in which `found` winners were found. This thread is number
// `member` of the `threads` that share the work.
DEVICE void emit_rest(const Row &row, uint32_t found, uint32_t member, uint32_t threads)
{
    const gputopk_job &job = row.owner.job;
    const uint32_t count = min(found, row.wanted);
    const int64_t size = row.out().size;
#pragma unroll 1
    for (int64_t place = count + member; place < size; place += threads) {
        emit_entry(row, place, 0, 0, true);
    }
    if (member == 0 && job.counts) {
        job_store_index(&job, job.counts, row.number, count);
    }
}

} // namespace
