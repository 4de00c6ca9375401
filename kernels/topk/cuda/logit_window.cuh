// Reading a row's window as logits: float32, with -inf in place of a NaN and of what the mask rules out.
//
// The row is cut into *quads* of four logits, aligned in memory. A warp reads a run of them, 32 at a time.
#pragma once

#include "kernels/common/cuda/team.cuh"
#include "kernels/common/weight.h"
#include "kernels/topk/cuda/logit_plan.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace
{

template <class Element>
struct alignas(sizeof(Element) < 4 ? 8 : 16) QuadOf {
    Element at[QUAD_SIZE];
};
using Quad = QuadOf<float>;

DEVICE float greatest_of(const Quad &quad)
{
    return fmaxf(fmaxf(quad.at[0], quad.at[1]), fmaxf(quad.at[2], quad.at[3]));
}

DEVICE float greatest_or_nan(const Quad &quad)
{
    return greater_or_nan(greater_or_nan(quad.at[0], quad.at[1]), greater_or_nan(quad.at[2], quad.at[3]));
}

// Each thread's lie a block's worth apart, and no other thread reads them.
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
//
// Every lane of a warp calls peak(), hold() or weigh(), for `count` quads of its own: the first at
// `position`, and the others a warp's worth apart.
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

    // The greatest key, or NAN_KEY for a NaN that is kept.
    static __device__ __noinline__ uint32_t peak(int32_t position, uint32_t count)
    {
        float top = -INFINITY;
        float top_or_nan = -INFINITY;
        read<PEAK_LOAD>(position, count, [&](uint32_t, const Quad &quad) {
            top = fmaxf(top, greatest_of(quad));
            top_or_nan = greater_or_nan(top_or_nan, greatest_or_nan(quad));
        });
        return isnan(top_or_nan) && shared().keeps_nan ? NAN_KEY : logit_key(top);
    }

    // The same, and puts the quads in `held_quads`.
    static __device__ __noinline__ uint32_t hold(int32_t position, uint32_t count)
    {
        float top = -INFINITY;
        read<LOGIT_LOAD>(position, count, [&](uint32_t slot, const Quad &quad) {
            top = greater_or_nan(top, greatest_or_nan(quad));
            held(slot) = quad;
        });
        if (!isnan(top)) {
            return logit_key(top);
        }
        top = -INFINITY;
#pragma unroll 1
        for (uint32_t slot = 0; slot < count; slot++) {
#pragma unroll
            for (float &logit : held(slot).at) {
                logit = without_nan(logit);
                top = fmaxf(top, logit);
            }
        }
        return shared().keeps_nan ? NAN_KEY : logit_key(top);
    }

    // The total weight at temperature 1.
    static __device__ __noinline__ uint64_t weigh(int32_t position, uint32_t count, float top)
    {
        const weigher weigher = weigher_of(top, 1);
        uint64_t total = 0;
        read<LOGIT_LOAD>(position, count, [&](uint32_t, const Quad &quad) {
#pragma unroll
            for (float logit : quad.at) {
                total += weight_of(&weigher, without_nan(logit));
            }
        });
        return total;
    }

private:
    static constexpr int32_t STRIDE = WARP * QUAD_SIZE;

    static DEVICE Quad &held(uint32_t slot)
    {
        return held_quads[slot * blockDim.x + threadIdx.x];
    }

    static DEVICE float without_nan(float logit)
    {
        return fmaxf(logit, -INFINITY);
    }

    // Calls take(slot, quad) for slots 0 to count - 1, in any order, with up to `most` quads in flight. The
    // NaNs are still in them.
    template <uint32_t most, class Take>
    static DEVICE void read(int32_t position, uint32_t count, Take take)
    {
        const LogitWindow window = shared();
        with_logit_type(window.dtype, [&](auto element) {
            window.read_as<decltype(element), most>(position, count, take);
        });
    }

    template <class Element, uint32_t most, class Take>
    DEVICE void read_as(int32_t position, uint32_t count, Take take) const
    {
        uint32_t first = 0;
#pragma unroll 1
        while (first < count) { // only a quad at either end is not whole
            const uint32_t slot = is_whole(position + first * STRIDE) ? count - 1 : first;
            if (is_whole(position + slot * STRIDE)) {
                break;
            }
            take(slot, load_singly<Element>(position + slot * STRIDE));
            slot == first ? first++ : count--;
        }
        constexpr uint32_t FEWER = 3; // for quads that take more registers
        if (first < count && mask) {
            read_whole<Element, FEWER, true>(position, first, count - 1, take);
        } else if (first < count) {
            read_whole<Element, sizeof(Element) == 8 ? FEWER : most, false>(position, first, count - 1, take);
        }
    }

    // Quads `first` to `last` are whole. The loads are unconditional, so that they are in flight together.
    template <class Element, uint32_t in_flight, bool masked, class Take>
    DEVICE void read_whole(int32_t position, uint32_t first, uint32_t last, Take take) const
    {
#pragma unroll 1
        for (; first <= last; first += in_flight) {
            QuadOf<Element> loaded[in_flight];
            uint2 mask_words[in_flight];
#pragma unroll
            for (uint32_t i = 0; i < in_flight; i++) {
                const uint32_t at = position + min(first + i, last) * STRIDE;
                loaded[i] = load<Element>(at);
                if (masked) {
                    mask_words[i] = {mask[at / 32], mask[(at + QUAD_SIZE - 1) / 32]};
                }
            }
            __syncwarp(); // or the compiler puts each load off until the one before it has arrived
#pragma unroll
            for (uint32_t i = 0; i < in_flight && first + i <= last; i++) {
                const uint32_t allowed =
                    masked ? __funnelshift_r(mask_words[i].x, mask_words[i].y, position) : ~0U;
                Quad quad;
#pragma unroll
                for (int j = 0; j < QUAD_SIZE; j++) {
                    quad.at[j] = allowed >> j & 1 ? float(loaded[i].at[j]) : -INFINITY;
                }
                take(first + i, quad);
            }
        }
    }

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
};

} // namespace
