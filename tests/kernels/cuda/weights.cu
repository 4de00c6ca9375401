#include "tests/kernels/cuda/weights.h"

#include "kernels/common/weight.h"

static __global__ void compare(struct weigher weigher, unsigned long long *wrong)
{
    const uint64_t threads = uint64_t(gridDim.x) * blockDim.x;
    for (uint64_t bits = blockIdx.x * blockDim.x + threadIdx.x; bits <= UINT32_MAX; bits += threads) {
        const float logit = float_of_bits(uint32_t(bits));
        if (weight_of(&weigher, logit) != weight_of_exponent(weight_exponent(&weigher, logit))) {
            atomicAdd(wrong, 1);
        }
    }
}

void count_wrong_weights(float top, float temperature, unsigned long long *wrong)
{
    compare<<<1024, 256>>>(weigher_of(top, temperature), wrong);
}
