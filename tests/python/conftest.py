"""Fixtures. The tests use the package in the checkout, and the daemon in $GPUTOPK_BIN."""

import os
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2] / "client/python"
sys.path.insert(0, str(SOURCE))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(SOURCE), os.environ.get("PYTHONPATH")]))
for variable in ("GPU_TOPK_ADDRESS", "GPU_TOPK_TOKEN"):
    os.environ.pop(variable, None)
pytest.register_assert_rewrite("oracle")

from daemons import Daemon  # noqa: E402

import gpu_topk  # noqa: E402


@pytest.fixture(scope="session")
def daemon():
    """Shared by the tests that neither disturb it nor count its connections."""
    with Daemon() as running:
        yield running


@pytest.fixture
def own_daemon():
    with Daemon() as running:
        yield running


@pytest.fixture
def client(daemon):
    return gpu_topk.Client(daemon.unix, timeout=60)


@pytest.fixture(params=["unix", "tcp"])
def any_client(daemon, request):
    return gpu_topk.Client(getattr(daemon, request.param), timeout=60)


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="session")
def ml_dtypes():
    return pytest.importorskip("ml_dtypes")
