# The oracle and the seeded cases that the tests of every backend share. It uses none of the product's code.
add_library(test-support STATIC case.c check.c element.c oracle.c pattern.c rng.c)
target_link_libraries(test-support PUBLIC gputopk::types m)
