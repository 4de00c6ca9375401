"""The benchmark of sampling runs, and notices a wrong draw."""

import pytest
import torch

from binding import Library
from cases import Method
from sampling import Bench
from timing import HostClock
from verify import WrongResultError


def test_a_draw_that_is_not_the_cpus_fails():
    bench = Bench(HostClock(), Method(replays=1), Library(), [], None)
    data = torch.randn((2, 3, 500), generator=torch.Generator().manual_seed(0))
    assert bench.measure(data)["p 0.95"] > 0
    with pytest.raises(WrongResultError, match="not the CPU's"):
        bench.our_sample(data, data.flip(-1), 0, 0.95)
