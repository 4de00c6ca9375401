add_subdirectory(device)

add_library(server-core STATIC
  commands.c daemon.c lifecycle.c
  monitor/http.c monitor/http_request.c monitor/metrics.c
  net/bind.c net/connection.c net/inbox.c net/listener.c net/outbox.c net/pressure.c net/roster.c net/socket.c
  rpc/array_call.c rpc/auth.c rpc/bindings.c rpc/call.c rpc/catalog.c rpc/collection_call.c rpc/describe.c
  rpc/descriptors.c rpc/fetch.c rpc/holes.c rpc/methods.c rpc/packing.c rpc/readings.c rpc/region.c rpc/sample.c
  rpc/search.c rpc/session.c rpc/task_call.c rpc/token_file.c rpc/topk.c rpc/turn.c rpc/write.c
  ops/search/gather.c ops/search/operation.c ops/search/scan.c ops/search/scatter.c ops/search/scheduler.c
  ops/rows.c ops/sample/cut.c ops/sample/operation.c
  ops/topk/cut.c ops/topk/merge.c ops/topk/operation.c ops/topk/piece.c
  store/disk_backup.c store/disk_copy.c store/disk_folder.c store/disk_format.c
  store/disk_gather.c store/disk_read.c store/disk_sql.c store/disk_write.c
  store/collection.c store/fetch.c store/id_map.c store/load.c store/order.c store/room.c store/segment.c
  store/snapshot.c store/storage.c store/store.c store/table.c store/upkeep.c
  engine/backend.c engine/cpu_backend.c engine/depot.c engine/engine.c engine/gpu_backend.c
  engine/gpu_stream.c engine/hub.c engine/memory.c engine/operation.c engine/route.c engine/splitter.c
  engine/task.c engine/transfer.c engine/tuning.c engine/watchdog.c
  memory/block.c memory/budget.c memory/mapping.c memory/slab.c
  base/cgroup.c base/counters.c base/log.c base/mailbox.c base/options.c base/thread_pool.c)
target_link_libraries(server-core PUBLIC
  server-device kernels-static proto PkgConfig::LIBUV PkgConfig::MSGPACK PkgConfig::SQLITE PkgConfig::SYSTEMD
  PkgConfig::XXHASH Threads::Threads)

add_executable(gpu-topkd main.c)
target_link_libraries(gpu-topkd PRIVATE server-core)
