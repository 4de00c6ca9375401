// A row's window as logits: float32, with -inf in place of a NaN and of what the mask rules out.
//
// The row is cut into *quads* of four logits, aligned in memory, and each warp of the cluster takes a run of
// them, 32 at a time. A thread holds its quads in shared memory, where no other reads them. If they do not
// all fit, every pass reads them again, as many at a time as do.
#pragma once

#include "kernels/common/cuda/reducer.cuh"
#include "kernels/common/weight.h"
#include "kernels/topk/cuda/logit_plan.h"
#include "kernels/topk/job.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace
{

template <class Element>
struct alignas(sizeof(Element) < 4 ? 8 : 16) QuadOf {
    Element at[QUAD_SIZE];
};
using Quad = QuadOf<float>;

extern __shared__ Quad held_quads[];

constexpr uint32_t NAN_KEY = 0xffc00000; // above every logit's

// Calls run(element), where `element` has the type of a logit of `dtype`.
template <class Run>
DEVICE auto with_logit_type(uint32_t dtype, Run run)
{
    switch (dtype) {
    case GPUTOPK_FLOAT16:
        return run(__half());
    case GPUTOPK_BFLOAT16:
        return run(__nv_bfloat16());
    case GPUTOPK_FLOAT32:
        return run(float());
    default:
        return run(double());
    }
}

// Positions count from the row's first element. A quad's may be negative.
struct LogitWindow {
    const void *elements;
    const uint32_t *mask;
    int32_t start, end;
    uint32_t dtype;
    bool keeps_nan;

    // The block's, in shared memory, to spare the registers of its callers.
    static DEVICE LogitWindow &shared()
    {
        __shared__ LogitWindow window;
        return window;
    }

    // Holds `count` quads, the first at `position` and the others a warp's worth apart. Returns the greatest
    // key, or NAN_KEY for a NaN that is kept.
    static __device__ __noinline__ uint32_t hold(int32_t position, uint32_t count)
    {
        const LogitWindow window = shared();
        return with_logit_type(
            window.dtype, [&](auto element) { return window.hold_as<decltype(element)>(position, count); });
    }

private:
    static constexpr int32_t STRIDE = WARP * QUAD_SIZE;

    // Whether the quads of all lanes lie within the window.
    DEVICE bool is_whole(int32_t position) const
    {
        const int32_t first = position - lane_id() * QUAD_SIZE;
        return first >= start && first + STRIDE <= end;
    }

    template <class Element>
    DEVICE QuadOf<Element> load(int32_t position) const
    {
        using Part = std::conditional_t<sizeof(Element) < 4, uint2, uint4>;
        const Part *const address =
            reinterpret_cast<const Part *>(static_cast<const Element *>(elements) + position);
        Part parts[sizeof(QuadOf<Element>) / sizeof(Part)];
#pragma unroll
        for (uint32_t i = 0; i < sizeof parts / sizeof(Part); i++) {
            parts[i] = __ldca(address + i);
        }
        QuadOf<Element> quad;
        memcpy(static_cast<void *>(&quad), parts, sizeof quad);
        return quad;
    }

    // For a quad that may reach past the window, where no address may be formed.
    template <class Element>
    DEVICE Quad load_singly(int32_t position) const
    {
        Quad quad;
#pragma unroll
        for (int i = 0; i < QUAD_SIZE; i++) {
            const int32_t index = position + i;
            const bool counts =
                index >= start && index < end && (!mask || mask[index / 32] >> index % 32 & 1);
            quad.at[i] = counts ? float(static_cast<const Element *>(elements)[index]) : -INFINITY;
        }
        return quad;
    }

    struct Peak {
        float top = -INFINITY;
        bool has_nan = false;
    };

    static DEVICE void store(uint32_t slot, Quad quad, Peak &peak)
    {
#pragma unroll
        for (float &logit : quad.at) {
            peak.has_nan |= isnan(logit);
            logit = fmaxf(logit, -INFINITY);
            peak.top = fmaxf(peak.top, logit);
        }
        held_quads[slot * blockDim.x + threadIdx.x] = quad;
    }

    // Quads `first` to `last` are whole. The loads are unconditional, so that they are in flight together.
    template <class Element, bool masked>
    DEVICE void hold_whole(int32_t position, uint32_t first, uint32_t last, Peak &peak) const
    {
        constexpr uint32_t LOAD = sizeof(Element) == 8 || masked ? 3 : LOGIT_LOAD;
#pragma unroll 1
        for (; first <= last; first += LOAD) {
            QuadOf<Element> loaded[LOAD];
            uint2 mask_words[LOAD];
#pragma unroll
            for (uint32_t i = 0; i < LOAD; i++) {
                const uint32_t at = position + min(first + i, last) * STRIDE;
                loaded[i] = load<Element>(at);
                if (masked) {
                    mask_words[i] = {mask[at / 32], mask[(at + QUAD_SIZE - 1) / 32]};
                }
            }
            __syncwarp(); // or the compiler puts each load off until the one before it has arrived
#pragma unroll
            for (uint32_t i = 0; i < LOAD && first + i <= last; i++) {
                const uint32_t allowed =
                    masked ? __funnelshift_r(mask_words[i].x, mask_words[i].y, position) : ~0U;
                Quad quad;
#pragma unroll
                for (int j = 0; j < QUAD_SIZE; j++) {
                    quad.at[j] = allowed >> j & 1 ? float(loaded[i].at[j]) : -INFINITY;
                }
                store(first + i, quad, peak);
            }
        }
    }

    template <class Element>
    DEVICE uint32_t hold_as(int32_t position, uint32_t count) const
    {
        Peak peak;
        uint32_t first = 0;
#pragma unroll 1
        while (first < count) { // only a quad at either end is not whole
            const uint32_t slot = is_whole(position + first * STRIDE) ? count - 1 : first;
            if (is_whole(position + slot * STRIDE)) {
                break;
            }
            store(slot, load_singly<Element>(position + slot * STRIDE), peak);
            slot == first ? first++ : count--;
        }
        if (first < count && mask) {
            hold_whole<Element, true>(position, first, count - 1, peak);
        } else if (first < count) {
            hold_whole<Element, false>(position, first, count - 1, peak);
        }
        return peak.has_nan && keeps_nan ? NAN_KEY : logit_key(peak.top);
    }
};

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

public:
    DEVICE LogitRow(const gputopk_job &job, uint32_t number, const logit_plan &plan) : room(plan.held_quads)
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

    // Where the kernel's other shared memory begins.
    DEVICE void *after_quads() const { return held_quads + room * blockDim.x; }

    // The first pass, which the whole cluster makes. Returns the greatest logit, or a NaN if the job keeps
    // one.
    DEVICE float find_top(Reducer &reducer) const
    {
        uint32_t key = logit_key(-INFINITY);
#pragma unroll 1
        for (uint32_t first = 0; first < quads; first += room) {
            key = max(key, hold(first));
        }
        return logit_of_key(reducer.reduce(Greatest{key}).all.value);
    }

    // In place of find_top(), for a caller that knows it.
    DEVICE void begin() const
    {
        if (quads && quads <= room) {
            hold(0);
        }
    }

    // Calls visit(quad, its position) for each of this thread's quads, by rising position.
    template <class Visit>
    DEVICE void for_each(Visit visit) const
    {
#pragma unroll 1
        for (uint32_t first = 0; first < quads; first += room) {
            if (quads > room) {
                hold(first);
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
        const weigher weigher = weigher_of(top, 1);
        uint64_t total = 0;
        for_each([&](const Quad &quad, int32_t) {
#pragma unroll
            for (float logit : quad.at) {
                total += weight_of(&weigher, logit);
            }
        });
        total = reducer.reduce(Sum{total}).all.value;
        if (reducer.block() == 0 && threadIdx.x == 0) {
            *result = weight_logsumexp(total || isnan(top) ? top : -INFINITY, total);
        }
    }

private:
    DEVICE uint32_t hold(uint32_t first) const
    {
        return LogitWindow::hold(position + first * WARP * QUAD_SIZE, min(quads - first, room));
    }
};

} // namespace
