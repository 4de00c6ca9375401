# The oracle and the seeded cases that the tests of every backend share. It uses none of the product's code.
add_library(test-support STATIC arithmetic.c case.c check.c draw_case.c draw_oracle.c element.c oracle.c pattern.c rng.c)
target_compile_options(test-support PRIVATE -ffp-contract=off)
target_link_libraries(test-support PUBLIC gputopk::types m)
