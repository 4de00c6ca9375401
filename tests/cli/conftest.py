"""Fixtures. The programs are those in $GPUTOPK_BIN, and daemons are run as the Python client's tests do."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tests/python")]
sys.path.insert(0, str(ROOT / "client/python"))

from daemons import PROGRAM, Daemon  # noqa: E402


@pytest.fixture(scope="session")
def daemon():
    with Daemon() as running:
        yield running


@pytest.fixture(autouse=True)
def environment(daemon, monkeypatch, tmp_path):
    """A user's shell: an empty folder, the programs on the PATH, and a daemon at GPU_TOPK_ADDRESS."""
    monkeypatch.setenv("PATH", os.pathsep.join([str(PROGRAM.parent), os.environ["PATH"], "/usr/sbin"]))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "client/python"), prepend=os.pathsep)
    monkeypatch.setenv("GPU_TOPK_ADDRESS", daemon.unix)
    monkeypatch.delenv("GPU_TOPK_TOKEN", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def token_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("secrets") / "tokens"
    path.write_bytes(b"correct-horse-battery-staple\r\n")
    path.chmod(0o600)
    return path


@pytest.fixture(scope="session")
def guarded_daemon(token_file):
    with Daemon("--token-file", str(token_file)) as running:
        yield running
