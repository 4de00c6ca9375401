# A program that links these objects gets their device_driver() instead of the one in server-device.
add_library(fake-device OBJECT fake_device.c fake_memory.c fake_search.c)
target_link_libraries(fake-device PUBLIC server-core)

add_library(engine-rig OBJECT rig.c test_properties.c test_sample.c)
target_link_libraries(engine-rig PUBLIC server-core test-support PkgConfig::CRITERION)

gputopk_add_test(engine SOURCES test_faults.c test_memory.c test_operation.c test_scheduling.c LIBRARIES engine-rig fake-device)
target_link_options(test-engine PRIVATE LINKER:--wrap=malloc,--wrap=calloc)

gputopk_add_test(engine-gpu SOURCES test_extremes.c LIBRARIES engine-rig)

add_executable(gpu-topkd-fake ${PROJECT_SOURCE_DIR}/server/main.c careless_library.c)
target_link_libraries(gpu-topkd-fake PRIVATE fake-device server-core)
