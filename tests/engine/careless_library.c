/* Linked into gpu-topkd-fake, where it stands for a library that changes the floating-point mode as it loads.
 */
#include <fenv.h>

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

__attribute__((constructor)) static void change_mode(void)
{
    fesetround(FE_UPWARD);
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#endif
}
