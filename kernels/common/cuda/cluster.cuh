// Blocks that work together and write to each other's shared memory, which GPUs allow from sm_90 on. Every
// thread of every block makes each of these calls. For older GPUs they are empty, and a cluster is one block.
//
// A message travels through a *gate*, a barrier in the receiving block that opens once the expected bytes
// have arrived. That costs much less than a barrier of the whole cluster. A gate may serve again, in
// its next *phase*, once every thread of the block has passed it.
#pragma once

#include "kernels/common/cuda/team.cuh"

namespace
{

template <uint32_t gate_count>
class Cluster
{
public:
    const uint32_t blocks; // a power of two
    const uint32_t block;  // this one's number

    // Waits until all blocks have their gates ready.
    DEVICE explicit Cluster(uint32_t blocks) : blocks(blocks), block(blockIdx.x & (blocks - 1))
    {
#if __CUDA_ARCH__ >= 900
        if (blocks > 1) {
            if (threadIdx.x < gate_count) {
                asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(gate_address(threadIdx.x)));
                asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
            }
            __syncwarp();
            asm volatile("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::
                             : "memory");
        }
#endif
    }

    // Stores `value` in block `to`, at the address that `place` has in this block's shared memory. Any thread
    // may call it by itself.
    template <class T>
    DEVICE void send([[maybe_unused]] uint32_t gate, [[maybe_unused]] uint32_t to, [[maybe_unused]] T *place,
                     [[maybe_unused]] T value) const
    {
#if __CUDA_ARCH__ >= 900
        const uint32_t target = in_block(to, shared_address(place));
        const uint32_t barrier = in_block(to, gate_address(gate));
#define STORE "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes"
        if constexpr (sizeof(T) == 4) {
            asm volatile(STORE ".b32 [%0], %2, [%1];" ::"r"(target), "r"(barrier), "r"(value) : "memory");
        } else if constexpr (sizeof(T) == 8) {
            asm volatile(STORE ".b64 [%0], %2, [%1];" ::"r"(target), "r"(barrier), "l"(value) : "memory");
        } else {
            asm volatile(STORE ".v2.b64 [%0], {%2, %3}, [%1];" ::"r"(target), "r"(barrier),
                         "l"(uint64_t(value)), "l"(uint64_t(value >> 64))
                         : "memory");
        }
#undef STORE
#endif
    }

    // Waits until `bytes` have come through a gate. All threads then see them, and whatever thread 0 wrote
    // before. A block must not end while something is on its way to it.
    DEVICE void receive([[maybe_unused]] uint32_t gate, [[maybe_unused]] uint32_t bytes,
                        [[maybe_unused]] uint32_t phase = 0) const
    {
#if __CUDA_ARCH__ >= 900
        if (threadIdx.x == 0) {
            asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(gate_address(gate)),
                         "r"(bytes)
                         : "memory");
        }
        for (uint32_t open = 0; !open;) {
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, "
                         "1, 0, p; }"
                         : "=r"(open)
                         : "r"(gate_address(gate)), "r"(phase % 2)
                         : "memory");
        }
        __syncwarp();
#endif
    }

    // Gives lane i of every warp the value of block i's first warp, and the lanes beyond `filler`.
    template <uint32_t gate, class T>
    DEVICE T exchange(T block_value, T filler) const
    {
        __shared__ T values[MAX_CLUSTER_BLOCKS];
        if (threadIdx.x < blocks) {
            send(gate, threadIdx.x, values + block, block_value);
        }
        receive(gate, blocks * sizeof(T));
        return lane_id() < blocks ? values[lane_id()] : filler;
    }

private:
#if __CUDA_ARCH__ >= 900
    static DEVICE uint32_t gate_address(uint32_t gate)
    {
        __shared__ uint64_t gates[gate_count];
        return shared_address(gates + gate);
    }

    static DEVICE uint32_t in_block(uint32_t block, uint32_t address)
    {
        asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
        return address;
    }
#endif
};

} // namespace
