gputopk_add_test(cli-input SOURCES element_test.c npy_test.c sheet_test.c LIBRARIES cli-input)

gputopk_add_pytest(cli tests/cli --ignore=tests/cli/test_haproxy.py --ignore=tests/cli/test_languages.py)
gputopk_add_pytest(cli-languages tests/cli/test_languages.py)
gputopk_add_pytest(cli-haproxy tests/cli/test_haproxy.py)
