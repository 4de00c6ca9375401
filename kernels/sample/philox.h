/* The counter-based generator Philox4x32-10, of Salmon, Moraes, Dror and Shaw. */
#ifndef KERNELS_SAMPLE_PHILOX_H
#define KERNELS_SAMPLE_PHILOX_H

#include "kernels/common/portable.h"

#include <stdint.h>

/* Output words 0 and 1, for a counter whose words 2 and 3 are 0. Each argument has its first word low. */
HOST_DEVICE uint64_t philox(uint64_t key, uint64_t counter)
{
    uint32_t keys[2] = {(uint32_t)key, (uint32_t)(key >> 32)};
    uint32_t words[4] = {(uint32_t)counter, (uint32_t)(counter >> 32), 0, 0};
    for (int round = 0; round < 10; round++) {
        uint64_t first = (uint64_t)words[0] * 0xd2511f53;
        uint64_t second = (uint64_t)words[2] * 0xcd9e8d57;
        words[0] = (uint32_t)(second >> 32) ^ words[1] ^ keys[0];
        words[1] = (uint32_t)second;
        words[2] = (uint32_t)(first >> 32) ^ words[3] ^ keys[1];
        words[3] = (uint32_t)first;
        keys[0] += 0x9e3779b9;
        keys[1] += 0xbb67ae85;
    }
    return (uint64_t)words[1] << 32 | words[0];
}

#endif
