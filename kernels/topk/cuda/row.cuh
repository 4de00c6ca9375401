// Reading a row's window: a body of aligned 16-byte vectors, between a head and a tail of single elements
// (its *edges*). No address outside the window is formed.
#pragma once

#include "kernels/topk/cuda/ranker.cuh"
#include "kernels/topk/job.h"

namespace
{

constexpr int64_t NO_ID = -1;
constexpr uint32_t LINE_VECTORS = 8; // in a 128-byte cache line

struct Row {
    const gpu_task &owner;
    const bool plain; // a constant in each copy of the code, so that the plain one has no trace of any option
    const Ranker ranker;
    uint32_t number;
    const Bits *elements; // from the row's first element, as are mask(), ids() and every index
    uint32_t start;
    uint32_t length;
    uint32_t wanted; // winners to return
    uint32_t k;      // winners to find: `nan: raise` needs the best element even if none is wanted
    uint32_t head;
    uint32_t vectors;
    int32_t mask_number = -1;

    DEVICE Row(const gpu_task &task, uint32_t row, bool plain = false)
        : owner(task), plain(plain), ranker(task, plain), number(row)
    {
        const gputopk_job &job = task.job;
        const job_row place =
            plain ? job_row{row * job.row_stride, 0, 0, job.n, job.k} : job_row_at(&job, row);
        elements = static_cast<const Bits *>(job.data) + place.first;
        start = uint32_t(place.start);
        length = uint32_t(place.length);
        k = wanted = uint32_t(place.k);
        if (!plain) {
            mask_number = int32_t(job_mask_number(&job, row));
            wanted = uint32_t(lesser_of(place.k, out().size));
            k = raises() ? max(wanted, 1U) : wanted;
            length = k == 0 || task.order.nothing_wins ? 0 : length;
            k = min(k, length);
        }
        head = min(length, uint32_t(-uintptr_t(elements + start) % VECTOR_BYTES / WIDTH));
        vectors = (length - head) / VECTOR_SIZE;
    }

    // Worked out when needed, so that the plain loop spends no registers on them.
    DEVICE bool has_mask() const { return !plain && mask_number >= 0; }
    DEVICE bool has_ids() const { return !plain && owner.job.ids; }
    DEVICE bool raises() const { return !plain && owner.job.nan == GPUTOPK_NAN_RAISE; }
    DEVICE bool is_rearranged() const { return !plain && job_is_rearranged(&owner.job); }
    DEVICE const uint32_t *mask() const { return owner.job.mask + mask_number * owner.job.mask_stride; }
    DEVICE job_out out() const
    {
        return plain ? job_out{number * owner.job.out_stride, owner.job.k} : job_out_at(&owner.job, number);
    }
    DEVICE const int64_t *ids() const
    {
        const gputopk_job &job = owner.job;
        return job.ids +
               (job.offsets.data ? elements - static_cast<const Bits *>(job.data) : number * job.ids_stride);
    }

    DEVICE uint32_t index_of(uint32_t vector) const { return start + head + vector * VECTOR_SIZE; }
    DEVICE const uint4 *body() const { return reinterpret_cast<const uint4 *>(elements + start + head); }

    // There are fewer edges than a warp has lanes.
    DEVICE uint32_t edges() const { return length - vectors * VECTOR_SIZE; }
    DEVICE uint32_t edge_index(uint32_t edge) const
    {
        return start + edge + (edge < head ? 0 : vectors * VECTOR_SIZE);
    }

    // Reads, for the vectors position(0) and on, the mask's word that holds the vector's first bit, as it
    // would be if the body began at a whole number of vectors. Where it does, nothing here waits for the
    // loads.
    template <int size, class Position>
    DEVICE void read_mask(uint32_t (&words)[size], Position position) const
    {
        if (!has_mask()) {
            return;
        }
#pragma unroll
        for (int i = 0; i < size; i++) {
            words[i] = mask()[index_of(position(i)) / 32];
        }
        if (const uint32_t skew = index_of(0) % VECTOR_SIZE) {
#pragma unroll
            for (int i = 0; i < size; i++) {
                words[i] =
                    __funnelshift_r(words[i], mask()[(index_of(position(i)) + VECTOR_SIZE - 1) / 32], skew);
            }
        }
    }

    // Shifts such a word so that it begins with the bits of the vector at `index`.
    static DEVICE uint32_t mask_bits(uint32_t mask_word, uint32_t index)
    {
        return mask_word >> index % 32 / VECTOR_SIZE * VECTOR_SIZE;
    }

    DEVICE Pair pair_at(uint32_t index) const
    {
        return ranker.pair(elements[index], index);
    }

    // A NaN must raise whatever its label.
    DEVICE bool label_allows(uint32_t index) const
    {
        return ids()[index] != NO_ID || (raises() && order_is_nan(&ranker.ordering, key_of(pair_at(index))));
    }

    // Whether an element's mask bit and label let it win.
    DEVICE bool allows(uint32_t index) const
    {
        return (!has_mask() || mask()[index / 32] >> index % 32 & 1) && (!has_ids() || label_allows(index));
    }
};

} // namespace
