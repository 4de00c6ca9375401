add_library(server-log STATIC log.c)
target_link_libraries(server-log PUBLIC Threads::Threads)

add_subdirectory(device)
add_subdirectory(engine)

add_library(server-core STATIC
  lifecycle.c mailbox.c options.c server.c
  memory/block.c memory/budget.c memory/mapping.c
  monitor/counters.c monitor/http.c monitor/http_request.c monitor/metrics.c monitor/readings.c
  net/bind.c net/connection.c net/descriptors.c net/roster.c net/inbox.c net/listener.c net/outbox.c
  net/pressure.c net/socket.c
  rpc/call.c rpc/describe.c rpc/dispatch.c rpc/keyring.c rpc/region.c rpc/selection.c rpc/tokens.c
  system/cgroup.c system/systemd.c)
target_link_libraries(server-core PUBLIC server-engine server-log proto PkgConfig::LIBUV PkgConfig::MSGPACK)

add_executable(gpu-topkd main.c)
target_link_libraries(gpu-topkd PRIVATE server-core)
