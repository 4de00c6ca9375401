target_sources(kernels-objects PRIVATE logit_plan.c plan.c) # they have no CUDA in them, and are tested in every build

if(NOT GPUTOPK_HAVE_CUDA)
  target_sources(kernels-objects PRIVATE absent.c)
  return()
endif()

target_sources(kernels-objects PRIVATE launcher.c enqueue.c select.c)
target_link_libraries(kernels-objects PUBLIC CUDA::cudart_static)

macro(add_kernels name width)
  add_library(${name} OBJECT ${ARGN})
  target_compile_definitions(${name} PRIVATE ELEMENT_BYTES=${width})
  target_link_libraries(${name} PRIVATE gputopk::types)
  # Without these two, the launch stubs would need the C++ runtime.
  target_compile_options(${name} PRIVATE -Xcompiler=-fno-exceptions,-fno-threadsafe-statics)
  list(APPEND objects $<TARGET_OBJECTS:${name}>)
endmacro()

# The kernels that select, once for each element width.
foreach(width 1 2 4 8)
  add_kernels(kernels-cuda-${width} ${width} columns.cu rows.cu short_rows.cu slices.cu wide_filter.cu wide_sort.cu)
endforeach()

# Those that weigh logits do so in float32, whatever the dtype. The option keeps common/weight.h exact.
add_kernels(kernels-cuda-logits 4 logsumexp.cu)
target_compile_options(kernels-cuda-logits PRIVATE -fmad=false)

set(GPUTOPK_CUDA_OBJECTS ${objects} PARENT_SCOPE)
