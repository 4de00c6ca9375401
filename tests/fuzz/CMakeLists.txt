# libFuzzer targets, bin/fuzz-NAME. They need clang and GPUTOPK_SANITIZE=fuzzer-no-link,address,undefined.
# Other builds only compile their sources, so that the compiler and clang-tidy keep them up to date.
set(GPUTOPK_FUZZ_SECONDS 5 CACHE STRING "How long each fuzz test runs")
set(corpus ${CMAKE_CURRENT_BINARY_DIR}/corpus)

if(GPUTOPK_SANITIZE MATCHES fuzzer)
  add_custom_target(fuzzers COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/seeds.py ${corpus})
endif()

# add_fuzzer(NAME LIBRARY...): NAME.c, and the test fuzz-NAME, which grows its corpus in the build tree.
function(add_fuzzer name)
  if(GPUTOPK_SANITIZE MATCHES fuzzer)
    add_executable(fuzz-${name} ${name}.c)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz-${name})
    add_test(NAME fuzz-${name} COMMAND fuzz-${name} ${corpus}/${name} -max_total_time=${GPUTOPK_FUZZ_SECONDS}
             -timeout=60 -malloc_limit_mb=64 -verbosity=0 -print_final_stats=1)
  else()
    add_library(fuzz-${name} OBJECT ${name}.c)
  endif()
  target_link_libraries(fuzz-${name} PRIVATE ${ARGN})
endfunction()

add_fuzzer(frame proto)
add_fuzzer(request proto kernels-static)
add_fuzzer(collection proto)
add_fuzzer(reply client-static)
add_fuzzer(http server-core)
add_fuzzer(npy cli-input)
add_fuzzer(sheet cli-input)
