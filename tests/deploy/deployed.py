"""Running the programs that the deployment tests need."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUTOPK_BUILD", ROOT / "build"))


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def run(*command, stdin="", **environment):
    """The output of a command that must succeed."""
    ended = subprocess.run(
        command, input=stdin, env=os.environ | environment, text=True, capture_output=True, timeout=600
    )
    assert ended.returncode == 0, f"{command}:\n{ended.stdout}{ended.stderr}"
    return ended.stdout


@contextmanager
def running(*command, until="ready"):
    """Runs a daemon, giving its log up to the line that holds `until`. It must exit 0 on SIGTERM."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            log = ""
            while until not in log:
                line = daemon.stderr.readline()
                assert line, f"the daemon ended:\n{log}"
                log += line
            yield log
            daemon.terminate()
            assert daemon.wait(timeout=60) == 0, daemon.stderr.read()
        finally:
            daemon.kill()


def assert_serves(prefix, address, **environment):
    output = run(
        prefix / "bin/gpu-topk", "-k", "1", stdin="3 41.5 7\n", GPU_TOPK_ADDRESS=address, **environment
    )
    assert "41.5" in output
