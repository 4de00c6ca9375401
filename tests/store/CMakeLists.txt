gputopk_add_test(store SOURCES test_id_map.c LIBRARIES fake-device server-core test-support)

gputopk_add_pytest(store-daemon tests/store)
