pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# gputopk_add_test(NAME SOURCES ... LIBRARIES ...): a Criterion program, bin/test-NAME, that CTest runs.
function(gputopk_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(test-${name} ${arg_SOURCES})
  target_link_libraries(test-${name} PRIVATE ${arg_LIBRARIES} PkgConfig::CRITERION m)
  add_test(NAME ${name} COMMAND test-${name} --verbose WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

# gputopk_add_pytest(NAME ARGUMENT...): a pytest run from the top of the source tree, labelled "python".
# GPUTOPK_BIN names the folder of the programs, and GPUTOPK_BUILD the build tree.
function(gputopk_add_pytest name)
  add_test(NAME ${name} COMMAND Python3::Interpreter -m pytest -q -rsfE -p no:cacheprovider ${ARGN}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 LABELS python ENVIRONMENT
                       "GPUTOPK_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};GPUTOPK_BUILD=${PROJECT_BINARY_DIR}")
endfunction()

foreach(room support kernels proto server store disk engine client cli e2e fuzz bench python deploy release)
  add_subdirectory(${room})
endforeach()
