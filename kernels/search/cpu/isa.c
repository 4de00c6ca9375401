#include "kernels/search/cpu/isa.h"

const struct search_isa *search_isa_at(unsigned rank)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") && rank-- == 0) {
        return &search_isa_avx512;
    }
    if (__builtin_cpu_supports("avx2") && rank-- == 0) {
        return &search_isa_avx2;
    }
#endif
    return rank == 0 ? &search_isa_portable : NULL;
}
