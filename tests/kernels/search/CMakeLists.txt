add_library(test-search-support STATIC oracle.c trial.c vectors.c)
target_link_libraries(test-search-support PUBLIC kernels-static test-support PkgConfig::CRITERION)

gputopk_add_test(search-cpu SOURCES test_bound.c test_codes.c test_cpu.c test_isa.c LIBRARIES test-search-support)
add_subdirectory(cuda)
