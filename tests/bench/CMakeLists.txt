gputopk_add_pytest(bench tests/bench --ignore=tests/bench/service)
