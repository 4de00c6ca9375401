"""Keeps the benchmark working. It judges no speed."""

import subprocess
import sys

from daemons import ROOT


def test_it_runs():
    flags = ["--folder=.", "--hashed", "--count=250", "--batch=100", "--dimension=8", "--seconds=0.02"]
    output = subprocess.check_output([sys.executable, ROOT / "tests/bench/durable.py", *flags], text=True)
    assert all(part in output for part in ("bulk load", "ready after", "new ids", "random old ids"))
