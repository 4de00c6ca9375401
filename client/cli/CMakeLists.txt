add_subdirectory(input)

# All of gpu-topk but its main(), so that the tests and benchmarks can link it.
add_library(cli STATIC
  command.c connection.c dialect_flags.c field_flags.c file.c notes.c npy_writer.c numbers.c print.c progress.c
  query.c rank.c report.c settings.c status.c tree.c watch.c
  bench/client.c bench/data.c bench/gpu.c bench/histogram.c bench/load.c bench/run.c bench/search.c bench/topk.c
  collection/attributes.c collection/catalog.c collection/description.c collection/export.c collection/load.c
  collection/request.c collection/search.c collection/vectors.c)
target_link_libraries(cli PUBLIC cli-input client-static m Threads::Threads)

add_executable(gpu-topk main.c)
target_link_libraries(gpu-topk PRIVATE cli)
