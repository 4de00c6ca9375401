"""Times the CPU backend against NumPy and PyTorch in one process, and verifies each of its results.

Prints a Markdown table of the median call, in microseconds, on float32 input in the strictest mode.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from binding import DTYPES, Job, Library
from inputs import GENERATORS
from tables import markdown, ratio_text, time_text
from verify import Verifier


class Shape(NamedTuple):
    rows: int
    n: int
    k: int


SHAPES = (
    Shape(1, 128256, 50),
    Shape(64, 151936, 50),
    Shape(64, 131072, 2048),
    Shape(16384, 256, 8),
    Shape(1, 2**26, 1000),
)
HARD_INPUTS = ("ascending", "descending", "all equal", "four values")


def median_us(call: Callable[[], object], seconds: float) -> float:
    """Repeats the call for about so long. The first one is a warm-up, unless it alone takes that long."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or not times:
        call()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times[1:] or times)


def numpy_topk(data: Tensor, k: int) -> tuple[object, object]:
    scores = data.numpy()
    indices = np.argpartition(scores, -k)[:, -k:]
    values = np.take_along_axis(scores, indices, -1)
    order = np.argsort(-values)
    return np.take_along_axis(values, order, -1), np.take_along_axis(indices, order, -1)


class Bench:
    """Measures one shape after another."""

    def __init__(self, library: Library, threads: int, seconds: float) -> None:
        self._library = library
        self._threads = threads
        self._seconds = seconds

    def header(self) -> list[str]:
        peers = ["NumPy", "torch.topk", "ours", "best peer / ours"]
        return ["rows x n, k", *peers, f"ours, {self._threads} threads", *HARD_INPUTS]

    def line(self, shape: Shape) -> list[str]:
        torch.manual_seed(0)
        data = torch.randn(shape.rows, shape.n)
        peers = (
            median_us(lambda: numpy_topk(data, shape.k), self._seconds),
            median_us(lambda: torch.topk(data, shape.k), self._seconds),
        )
        alone, together = self._ours_us(data, shape.k, 1, self._threads)
        hard = [self._ours_us(GENERATORS[name](data, shape.k), shape.k, 1)[0] for name in HARD_INPUTS]
        return [
            f"{shape.rows} x {shape.n}, {shape.k}",
            *map(time_text, (*peers, alone)),
            ratio_text(min(peers) / alone),
            *map(time_text, (together, *hard)),
        ]

    def _ours_us(self, data: Tensor, k: int, *thread_counts: int) -> list[float]:
        verifier = Verifier(data)
        return [self._verified_us(data, k, threads, verifier) for threads in thread_counts]

    def _verified_us(self, data: Tensor, k: int, threads: int, verifier: Verifier) -> float:
        rows, n = data.shape
        values, indices = torch.zeros(rows, k), torch.zeros(rows, k, dtype=torch.int64)
        job = Job(data=data.data_ptr(), rows=rows, n=n, k=k, dtype=DTYPES["float32"])
        job.values, job.indices = values.data_ptr(), indices.data_ptr()
        us = median_us(lambda: self._library.select_cpu(job, threads), self._seconds)
        verifier.check_strict(values, indices)
        return us


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    name = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), "a CPU")
    return f"{name} ({torch.backends.cpu.get_cpu_capability()})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, help="libgputopk-kernels.so (default: the build tree's)")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for one column")
    parser.add_argument("--seconds", type=float, default=1, help="to spend on each figure (default: 1)")
    parser.add_argument(
        "--shape", type=int, nargs=3, action="append", metavar=("ROWS", "N", "K"), help="repeatable"
    )
    arguments = parser.parse_args()
    shapes = [Shape(*shape) for shape in arguments.shape] if arguments.shape else SHAPES
    if not all(shape.rows > 0 and 0 < shape.k <= shape.n for shape in shapes):
        parser.error("a shape needs 1 or more rows, and a k from 1 to n")

    torch.set_num_threads(1)
    bench = Bench(Library(arguments.library), arguments.threads, arguments.seconds)
    print(f"{processor()}, NumPy {np.__version__}, PyTorch {torch.__version__}.")
    print("Microseconds a call, on one thread unless stated. The last columns are ours on harder input.\n")
    print(markdown(bench.header(), [bench.line(shape) for shape in shapes]))


if __name__ == "__main__":
    main()
