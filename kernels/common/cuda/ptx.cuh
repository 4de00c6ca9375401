// What depends on the architecture, and the instructions that CUDA C++ has no name for.
#pragma once

#include <cstdint>

#define DEVICE __device__ __forceinline__

// For __launch_bounds__: as many of `blocks` blocks as a multiprocessor has threads for.
constexpr uint32_t blocks_that_fit(uint32_t blocks, uint32_t threads)
{
#if __CUDA_ARCH__ < 800
    return blocks * threads > 1024 ? 1024 / threads : blocks;
#else
    return blocks * threads > 1536 ? 1536 / threads : blocks;
#endif
}

// Every kernel starts with this. The host may let a kernel be set up while the one before it still runs; this
// waits until that one has ended, and then allows the same for the next.
static DEVICE void await_previous_kernel()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Brings a kernel parameter into the constant cache, where its lines would otherwise miss one after another.
// The pause, which next to never happens, keeps the compiler from dropping the reads.
template <class Parameter>
static DEVICE void prefetch_parameter(const Parameter &parameter)
{
    const uint32_t *words = reinterpret_cast<const uint32_t *>(&parameter);
    uint32_t mixed = words[sizeof parameter / 4 - 1];
#pragma unroll
    for (uint32_t i = 0; i < sizeof parameter / 4; i += 16) {
        mixed ^= words[i];
    }
    if (mixed == 0x9e3779b1U) {
        __nanosleep(0);
    }
}

// Where a vector that is loaded should stay for a second reading.
enum class Caching { NOWHERE, IN_L2, EVERYWHERE };

template <Caching caching>
static DEVICE uint4 load_vector(const uint4 *address)
{
    return caching == Caching::NOWHERE ? __ldcs(address)
           : caching == Caching::IN_L2 ? __ldcg(address)
                                       : __ldca(address);
}

static DEVICE uint32_t shared_address(const void *object)
{
    return uint32_t(__cvta_generic_to_shared(object));
}

static DEVICE void prefetch_line(const void *address)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// The number of the highest bit that is set; of a power of two, its logarithm.
[[maybe_unused]] static DEVICE uint32_t top_bit(uint32_t value)
{
    asm("bfind.u32 %0, %0;" : "+r"(value));
    return value;
}

// Like fmaxf(), but a NaN wins.
[[maybe_unused]] static DEVICE float greater_or_nan(float a, float b)
{
#if __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return isnan(a) || a > b ? a : b;
#endif
}

// Sets `bit` in `bits` if value >= least, in two instructions where the compiler would take more.
[[maybe_unused]] static DEVICE void mark_if_at_least(uint32_t &bits, uint32_t bit, uint32_t value,
                                                     uint32_t least)
{
    asm("{ .reg .pred p; setp.ge.u32 p, %2, %3; @p or.b32 %0, %0, %1; }"
        : "+r"(bits)
        : "r"(bit), "r"(value), "r"(least));
}

[[maybe_unused]] static DEVICE void mark_if_at_least(uint32_t &bits, uint32_t bit, uint64_t value,
                                                     uint64_t least)
{
    bits |= value >= least ? bit : 0;
}

// Likewise, adds one to `count` if value > other.
[[maybe_unused]] static DEVICE void count_if_greater(uint32_t &count, uint64_t value, uint64_t other)
{
    asm("{ .reg .pred p; setp.gt.u64 p, %1, %2; @p add.u32 %0, %0, 1; }"
        : "+r"(count)
        : "l"(value), "l"(other));
}

[[maybe_unused]] static DEVICE void count_if_greater(uint32_t &count, unsigned __int128 value,
                                                     unsigned __int128 other)
{
    count += value > other;
}

// Likewise, value = value * factor + addend if `condition` holds.
[[maybe_unused]] static DEVICE void multiply_add_if(bool condition, uint32_t &value, uint32_t factor,
                                                    uint32_t addend)
{
    asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p mad.lo.u32 %0, %0, %2, %3; }"
        : "+r"(value)
        : "r"(uint32_t(condition)), "r"(factor), "r"(addend));
}

[[maybe_unused]] static DEVICE void multiply_add_if(bool condition, uint64_t &value, uint64_t factor,
                                                    uint64_t addend)
{
    value = condition ? value * factor + addend : value;
}

// Adds the value of the lane `distance` before this one, if there is one.
[[maybe_unused]] static DEVICE uint32_t add_from_before(uint32_t value, uint32_t distance)
{
    asm volatile("{ .reg .pred p; .reg .u32 t; shfl.sync.up.b32 t|p, %0, %1, 0, -1; @p add.u32 %0, %0, t; }"
                 : "+r"(value)
                 : "r"(distance));
    return value;
}

// Stores word `index` of an object in shared memory, by an instruction of its own.
[[maybe_unused]] static DEVICE void store_shared_word(void *object, uint32_t index, uint32_t word)
{
    const uint32_t address = shared_address(object) + 4 * index;
    asm volatile("st.volatile.shared.u32 [%0], %1;" ::"r"(address), "r"(word) : "memory");
}

// An atomic addition to a word of shared memory, without the branch that the compiler would put around it.
// Returns what the word held, or 0 unless `condition` holds.
[[maybe_unused]] static DEVICE uint32_t add_shared_if(bool condition, uint32_t address, uint32_t amount)
{
    uint32_t old = 0;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p atom.shared.add.u32 %0, [%2], %3; }"
                 : "+r"(old)
                 : "r"(uint32_t(condition)), "r"(address), "r"(amount)
                 : "memory");
    return old;
}

// Fills each element of `bytes` bytes in a word with its sign bit.
template <int bytes>
static DEVICE uint32_t spread_signs(uint32_t word)
{
    constexpr uint32_t selector = bytes == 1 ? 0xba98 : bytes == 2 ? 0xbb99 : 0xbbbb;
    uint32_t signs;
    asm("prmt.b32 %0, %1, 0, %2;" : "=r"(signs) : "r"(word), "n"(selector));
    return signs;
}

template <int bytes>
static DEVICE uint64_t spread_signs(uint64_t word)
{
    return uint64_t(int64_t(word) >> 63);
}
