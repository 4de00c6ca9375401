"""What a user would do in place of calling the service. Prints a median in microseconds.

peers.py numpy|torch ROWS N K
"""

import statistics
import sys
import time
from collections.abc import Callable

NOT_INSTALLED = 3  # exit status
WARM_UP_CALLS = 5
MEASURING_SECONDS = 0.3


def median_us(call: Callable[[], object]) -> float:
    for _ in range(WARM_UP_CALLS):
        call()
    times: list[float] = []
    end = time.perf_counter() + MEASURING_SECONDS
    while (start := time.perf_counter()) < end:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def numpy_in_process(rows: int, n: int, k: int) -> Callable[[], object]:
    import numpy as np

    scores = np.random.default_rng(0).standard_normal((rows, n), dtype=np.float32)

    def call() -> object:
        winners = np.argpartition(scores, n - k)[:, n - k :]
        order = np.argsort(-np.take_along_axis(scores, winners, 1), kind="stable")
        return np.take_along_axis(winners, order, 1)

    return call


def torch_from_pinned(rows: int, n: int, k: int) -> Callable[[], object]:
    import torch

    if not torch.cuda.is_available():
        raise ImportError("torch has no GPU")
    scores = torch.randn(rows, n).pin_memory()

    def call() -> object:
        values, indices = torch.topk(scores.cuda(non_blocking=True), k)
        return values.cpu(), indices.cpu()

    return call


def main() -> int:
    peer = {"numpy": numpy_in_process, "torch": torch_from_pinned}[sys.argv[1]]
    try:
        call = peer(*map(int, sys.argv[2:]))
    except ImportError:
        return NOT_INSTALLED
    print(f"{median_us(call):.2f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
