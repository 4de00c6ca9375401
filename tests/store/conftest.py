"""Collections through the daemon, on the CPU, on the simulated GPU, and on a real one if there is one."""

import contextlib
import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tests/python")]
sys.path.insert(0, str(ROOT / "client/python"))
pytest.register_assert_rewrite("mirror")

from daemons import PROGRAM, Daemon  # noqa: E402

FAKE = PROGRAM.with_name("gpu-topkd-fake")


@pytest.fixture
def start():
    """Starts a daemon of a kind, "cpu", "fake" or "gpu", which must stop cleanly after the test."""
    with contextlib.ExitStack() as daemons:

        def start_one(kind, *flags, backend=None):
            if kind == "gpu" and os.environ.get("GPUTOPK_REQUIRE_GPU") != "1":
                pytest.skip("GPUTOPK_REQUIRE_GPU is not set")
            backend = backend or ("cpu" if kind == "cpu" else "gpu")
            program = FAKE if kind == "fake" else PROGRAM
            return daemons.enter_context(Daemon(*flags, backend=backend, program=[program]))

        yield start_one


@pytest.fixture(params=["cpu", "fake", "gpu"])
def kind(request):
    return request.param


@pytest.fixture(params=["fake", "gpu"])
def gpu(request):
    return request.param
