// A cluster's passes over a row of logits, of which each warp takes a run.
//
// A block that has room for all its quads *holds* them in shared memory from the first pass on. Otherwise
// every pass reads them again, as the one for `logsumexp` always does.
#pragma once

#include "kernels/common/cuda/reducer.cuh"
#include "kernels/topk/cuda/logit_window.cuh"
#include "kernels/topk/job.h"

namespace
{

struct Span {
    int32_t first;
    uint32_t size;
};

// Every thread of the block makes it, and every lane of a warp makes each call.
class LogitRow
{
    int32_t position;    // of this thread's first quad
    uint32_t quads;      // of each lane of this warp
    const uint32_t room; // for so many
    bool has_room;       // for those of every warp

public:
    // `room` is the plan's `held_quads`. A constant 0 leaves out the code that holds them.
    DEVICE LogitRow(const gputopk_job &job, uint32_t number, const logit_plan &plan, uint32_t room)
        : room(room)
    {
        const job_row place = job_row_at(&job, number);
        const uint32_t size = with_logit_type(job.dtype, [](auto element) { return sizeof element; });
        const LogitWindow window = {static_cast<const char *>(job.data) + place.first * size,
                                    job_mask_at(&job, number),
                                    int32_t(place.start),
                                    int32_t(place.start + place.length),
                                    job.dtype,
                                    job.nan != GPUTOPK_NAN_OMIT};
        const int32_t origin =
            window.start -
            ((uint32_t(uintptr_t(window.elements)) >> top_bit(size)) + window.start) % QUAD_SIZE;
        const uint32_t warps = plan.blocks * blockDim.x / WARP;
        const uint32_t first_warp = (blockIdx.x & (plan.blocks - 1)) * blockDim.x / WARP;
        const uint32_t warp = first_warp + Team<WARP>::number_in_block();
        const uint32_t steps = (window.end - origin + WARP * QUAD_SIZE - 1) / (WARP * QUAD_SIZE);
        const uint32_t each = steps / warps;
        const uint32_t longer = steps % warps; // so many warps take one more
        quads = each + (warp < longer);
        has_room = room && each + (longer > 0) <= room;
        position = origin + ((warp * each + min(warp, longer)) * WARP + lane_id()) * QUAD_SIZE;
        if (threadIdx.x == 0) {
            LogitWindow::shared() = window;
            block_span() = {position, (each + 1) * blockDim.x * QUAD_SIZE};
        }
        __syncthreads();
    }

    // Positions among which all of this block's lie.
    static DEVICE Span &block_span()
    {
        __shared__ Span span;
        return span;
    }

    DEVICE bool is_held() const { return has_room; }

    // Where the kernel's other shared memory begins.
    DEVICE void *after_quads() const { return held_quads + room * blockDim.x; }

    // The first pass, which the whole cluster makes. Returns the greatest logit, or a NaN if the job keeps
    // one.
    DEVICE float find_top(Reducer &reducer) const
    {
        const uint32_t key =
            is_held() ? LogitWindow::hold(position, quads) : LogitWindow::peak(position, quads);
        return logit_of_key(reducer.reduce(Greatest{key}).all.value);
    }

    // Calls visit(quad, its position) for each of this thread's quads, by rising position. It needs room for
    // at least one.
    template <class Visit>
    DEVICE void for_each(Visit visit) const
    {
#pragma unroll 1
        for (uint32_t first = 0; first < quads; first += room) {
            if (!is_held()) {
                LogitWindow::hold(position + first * WARP * QUAD_SIZE, min(quads - first, room));
            }
            const Quad *held = held_quads + threadIdx.x;
            const uint32_t end = min(quads, first + room);
#pragma unroll 1
            for (uint32_t i = first; i < end; i++, held += blockDim.x) {
                visit(Quad(*held), position + int32_t(i * WARP * QUAD_SIZE));
            }
        }
    }

    // The whole cluster calls it.
    DEVICE void write_logsumexp(float *result, float top, Reducer &reducer) const
    {
        const uint64_t total = reducer.reduce(Sum{LogitWindow::weigh(position, quads, top)}).all.value;
        if (reducer.block() == 0 && threadIdx.x == 0) {
            *result = weight_logsumexp(total || isnan(top) ? top : -INFINITY, total);
        }
    }
};

} // namespace
