#ifndef TESTS_KERNELS_CUDA_WEIGHTS_H
#define TESTS_KERNELS_CUDA_WEIGHTS_H

#include "kernels/common/portable.h"

/* Adds to `wrong`, on the device, how many of all float32 logits the GPU's short way weighs otherwise than
 * the CPU's operations do. */
C_LINKAGE void count_wrong_weights(float top, float temperature, unsigned long long *wrong);

#endif
