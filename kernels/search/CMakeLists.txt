# Only the daemon searches, so none of this goes into the installed library.
add_library(kernels-search OBJECT centre.c codes.c)
target_link_libraries(kernels-search PRIVATE gputopk::types)
target_sources(kernels-static PRIVATE $<TARGET_OBJECTS:kernels-search>)

# A fused multiply-add would change a score. The second option enables `#pragma omp simd`, and no threads.
target_compile_options(kernels-search PRIVATE "$<$<COMPILE_LANGUAGE:C>:-ffp-contract=off;-fopenmp-simd>")
# Clang warns of each such loop that a sanitizer keeps it from vectorising.
target_compile_options(kernels-search PRIVATE $<$<COMPILE_LANG_AND_ID:C,Clang>:-Wno-pass-failed>)

add_subdirectory(cpu)
add_subdirectory(cuda)
