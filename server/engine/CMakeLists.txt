add_library(server-engine STATIC
  buffers.c cpu_pool.c crew.c engine.c gpu_worker.c hub.c lane.c memory.c merge.c route.c slice.c station.c
  task.c transfer.c tuning.c watchdog.c work.c)
target_link_libraries(server-engine PUBLIC server-device kernels-static Threads::Threads)
