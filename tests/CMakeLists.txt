pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)

# gputopk_add_test(NAME SOURCES ... LIBRARIES ...): a Criterion program, bin/test-NAME, that CTest runs.
function(gputopk_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(test-${name} ${arg_SOURCES})
  target_link_libraries(test-${name} PRIVATE ${arg_LIBRARIES} PkgConfig::CRITERION m)
  add_test(NAME ${name} COMMAND test-${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

foreach(room support kernels proto server engine client cli e2e fuzz bench python deploy)
  add_subdirectory(${room})
endforeach()
