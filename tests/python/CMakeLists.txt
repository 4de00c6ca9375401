gputopk_add_pytest(python tests/python)
