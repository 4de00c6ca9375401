// The logits of a block's part of a row that may yet be kept. At first that is all of them. Once those of
// interest fit in shared memory, they are *listed* there, in no order, and passes read only that
// shortlist until restore().
//
// Every thread of the block makes each call.
#pragma once

#include "kernels/topk/cuda/logit_row.cuh"

namespace
{

class Candidates
{
    const LogitRow &row;
    const logit_plan &plan;
    uint32_t size = ~0U; // of the shortlist; more than it has room for if there is none

public:
    DEVICE Candidates(const LogitRow &row, const logit_plan &plan) : row(row), plan(plan) {}

    DEVICE bool are_listed() const { return size <= plan.shortlist; }

    // Makes all logits candidates again.
    DEVICE void restore() { size = ~0U; }

    // The shared memory that is left, for Reducer::add_arrays().
    DEVICE uint64_t *inbox() const { return reinterpret_cast<uint64_t *>(positions() + plan.shortlist); }

    // Calls visit(quad) for this thread's share of the candidates, and of some -inf.
    template <class Visit>
    DEVICE void for_each(Visit visit) const
    {
        if (are_listed()) {
            for_each_listed_quad(visit);
        } else {
            row.for_each([&](const Quad &quad, int32_t) { visit(quad); });
        }
    }

    // Calls visit(logit, position) for this thread's share of a shortlist.
    template <class Visit>
    DEVICE void for_each_listed(Visit visit) const
    {
#pragma unroll 1
        for (uint32_t slot = threadIdx.x; slot < size; slot += blockDim.x) {
            visit(logits()[slot], positions()[slot]);
        }
    }

    // Calls visit(logit) likewise. If there is no shortlist, it tries to make one of the logits that reach()
    // a floor and do not pass `ceiling`. A barrier must come between two of these.
    template <class Reaches, class Visit>
    DEVICE void shorten(Reaches reaches, Visit visit, float ceiling = INFINITY)
    {
        auto stays = [&](float logit) { return reaches(logit) & !(logit > ceiling); };
        auto visit_each = [&](const Quad &quad) {
#pragma unroll
            for (float logit : quad.at) {
                visit(logit);
            }
        };
        if (are_listed()) {
            for_each_listed_quad(visit_each);
            return;
        }
        if (threadIdx.x == 0) {
            offered() = 0;
        }
        __syncthreads();
        bool has_room = true;
        row.for_each([&](const Quad &quad, int32_t position) {
            visit_each(quad);
            if (has_room & reaches(greatest_of(quad))) {
                has_room = offer(quad, position, stays);
            }
        });
        __syncthreads();
        size = offered();
    }

private:
    DEVICE float *logits() const
    {
        return static_cast<float *>(row.after_quads());
    }
    DEVICE int32_t *positions() const
    {
        return reinterpret_cast<int32_t *>(logits() + plan.shortlist);
    }

    static DEVICE uint32_t &offered()
    {
        __shared__ uint32_t count;
        return count;
    }

    template <class Stays>
    DEVICE bool offer(const Quad &quad, int32_t position, Stays stays) const
    {
        const uint32_t count = stays(quad.at[0]) + stays(quad.at[1]) + stays(quad.at[2]) + stays(quad.at[3]);
        uint32_t slot = add_shared_if(true, shared_address(&offered()), count);
        const bool fits = slot + count <= plan.shortlist;
#pragma unroll
        for (int i = 0; i < QUAD_SIZE; i++) {
            if (fits & stays(quad.at[i])) {
                logits()[slot] = quad.at[i];
                positions()[slot++] = position + i;
            }
        }
        return fits;
    }

    template <class Visit>
    DEVICE void for_each_listed_quad(Visit visit) const
    {
#pragma unroll 1
        for (uint32_t slot = threadIdx.x * QUAD_SIZE; slot < size; slot += blockDim.x * QUAD_SIZE) {
            Quad quad = *reinterpret_cast<const Quad *>(logits() + slot);
#pragma unroll
            for (uint32_t i = 1; i < QUAD_SIZE; i++) {
                quad.at[i] = slot + i < size ? quad.at[i] : -INFINITY;
            }
            visit(quad);
        }
    }
};

} // namespace
