"""Times whole calls of `gpu_topk.topk` and `sample` beside PyTorch and NumPy. Our results are verified.

It uses the installed packages, or else the checkout's and build/python. It exits 1 if a target is missed.
"""

import argparse
import contextlib
import functools
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

sys.path.append(str(Path(__file__).resolve().parents[2] / "client/python"))
sys.path.append(str(Path(__file__).resolve().parents[2] / "build/python"))

import gpu_topk
import gpu_topk.torch
from python_client import argpartition_and_sort

Call = Callable[[], Any]
Shape = tuple[int, int, int]
"""Rows, n and k."""

# The most microseconds that we allow ourselves; None for torch.topk's time.
ON_GPU: list[tuple[Shape, torch.dtype, float | None]] = [
    ((1, 128256, 50), torch.float32, 30),
    ((64, 151936, 50), torch.bfloat16, 35),
    ((128, 256, 8), torch.float32, None),
    ((16384, 256, 8), torch.float32, 35),
    ((4096, 32768, 2048), torch.float32, 290),
]
DECODING = [((1, 128256, 50), torch.float32), ((64, 151936, 50), torch.bfloat16)]
AGAINST_NUMPY, OVER_NUMPY = [(1, 128256, 50), (64, 151936, 50)], 5.0
ON_CPU = [*AGAINST_NUMPY, (64, 131072, 2048), (16384, 256, 8), (128, 256, 8), (4096, 64, 8), (1024, 32, 4)]
ON_CPU += [(512, 128, 1), (512, 64, 1), (512, 32, 1), (16384, 8, 1)]
ON_CPU += [(65536, 8, 2), (8192, 8, 2), (512, 16, 2), (512, 8, 1), (512, 8, 2), (512, 8, 4), (512, 8, 8)]
OF_TORCH = 1.5
ROUNDS = 3
SETTLE_S = 0.02  # PyTorch's threads spin for a while after its call, and would slow the next contender


def medians(calls: Mapping[str, Call], seconds: float, finish: Call) -> dict[str, float]:
    """In microseconds. The contenders take turns, so that a change in load falls on all of them."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            time.sleep(SETTLE_S)
            with gpu_topk.torch.drop_in() if name == "drop_in" else contextlib.nullcontext():
                end = time.perf_counter() + seconds / ROUNDS
                while (start := time.perf_counter()) < end:
                    call()
                    finish()
                    times[name].append((time.perf_counter() - start) * 1e6)
    return {name: statistics.median(each) for name, each in times.items()}


def scores(shape: Shape, dtype: torch.dtype, device: str) -> torch.Tensor:
    return torch.randn(shape[:2], generator=torch.Generator(device).manual_seed(0), device=device).to(dtype)


def contenders(x: torch.Tensor, k: int) -> dict[str, Call]:
    values, indices = (part[:, :k] for part in x.sort(descending=True, stable=True))
    with gpu_topk.torch.drop_in():
        results: list[Any] = [x.topk(k), gpu_topk.topk(x, k)]
    if x.is_cpu:
        results.append(map(torch.from_numpy, gpu_topk.topk(x.numpy(), k)))
    if not all(all(map(torch.equal, result, (values, indices))) for result in results):
        sys.exit(f"wrong result for {tuple(x.shape)}, k {k}")
    theirs = functools.partial(torch.topk, x, k)
    return {"torch.topk": theirs, "gpu_topk.topk": functools.partial(gpu_topk.topk, x, k), "drop_in": theirs}


def decoders(x: torch.Tensor, k: int) -> dict[str, Call]:
    """A draw from the best k with a top_p of 0.9, and their log-probabilities."""

    def draw() -> torch.Tensor:
        values, indices = x.topk(k)
        shares = values.float().softmax(-1)
        return indices.gather(-1, torch.multinomial(shares * (shares.cumsum(-1) - shares < 0.9), 1))

    seeds = torch.arange(len(x), device=x.device)
    columns: dict[str, Any] = {"k": seeds * 0 + k, "top_p": seeds * 0 + 0.9, "seed": seeds}
    calls: dict[str, Call] = {
        "PyTorch's draw": draw,
        "sample": lambda: gpu_topk.sample(x, k=k, top_p=0.9, seed=1),
        "with three tensors": lambda: gpu_topk.sample(x, **columns),
        "log_softmax, topk": lambda: x.log_softmax(-1, dtype=torch.float32).topk(k),
        "with logsumexp": lambda: gpu_topk.topk(x, k, logsumexp=True),
    }
    drawn = gpu_topk.sample(x, **columns, logsumexp=True, backend="cpu")
    if not (
        torch.equal(calls["with three tensors"]().indices, drawn.indices)
        and calls["sample"]().indices[0] == gpu_topk.sample(x[0].cpu(), k=k, top_p=0.9, seed=1).indices
        and torch.equal(calls["with logsumexp"]().logsumexp, drawn.logsumexp)
    ):
        sys.exit(f"the GPU and the CPU sample {tuple(x.shape)} differently")
    return calls


def report(x: torch.Tensor, k: int, times: Mapping[str, float], met: bool, is_first: bool) -> None:
    if is_first:
        print(f"\n| {x.device.type}: shape, k | {' | '.join(times)} | target |\n|{'---|' * (len(times) + 2)}")
    shape = f"{x.shape[0]} x {x.shape[1]} {str(x.dtype).removeprefix('torch.')}, {k}"
    cells = " | ".join(f"{us:.1f}" for us in times.values())
    print(f"| {shape} | {cells} | {'met' if met else 'MISSED'} |", flush=True)


def on_gpu(seconds: float) -> list[bool]:
    outcomes: list[bool] = []
    for shape, dtype, target in ON_GPU:
        x, k = scores(shape, dtype, "cuda"), shape[2]
        times = medians(contenders(x, k), seconds, torch.cuda.synchronize)
        outcomes.append(times["gpu_topk.topk"] <= (target or times["torch.topk"]))
        report(x, k, times, outcomes[-1], len(outcomes) == 1)
    for place, (shape, dtype) in enumerate(DECODING):
        x, k = scores(shape, dtype, "cuda"), shape[2]
        times = medians(decoders(x, k), seconds, torch.cuda.synchronize)
        outcomes.append(times["sample"] <= times["PyTorch's draw"])
        report(x, k, times, outcomes[-1], place == 0)
    return outcomes


def on_cpu(seconds: float) -> list[bool]:
    outcomes: list[bool] = []
    for shape in ON_CPU:
        x, k = scores(shape, torch.float32, "cpu"), shape[2]
        calls = contenders(x, k)
        calls["NumPy"] = functools.partial(argpartition_and_sort, x.numpy(), k)
        calls["ours on its array"] = functools.partial(gpu_topk.topk, x.numpy(), k)
        times = medians(calls, seconds, lambda: None)
        ours = max(times["gpu_topk.topk"], times["ours on its array"])
        beats_numpy = shape not in AGAINST_NUMPY or ours * OVER_NUMPY <= times["NumPy"]
        outcomes.append(beats_numpy and ours <= OF_TORCH * times["torch.topk"])
        report(x, k, times, outcomes[-1], len(outcomes) == 1)
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--seconds", type=float, default=0.25, help="for each contender and shape")
    arguments = parser.parse_args()
    print(f"Python {sys.version.split()[0]}, NumPy {np.__version__}, PyTorch {torch.__version__}", end="")
    print(f" on {torch.get_num_threads()} threads; median microseconds")
    return 0 if all((on_gpu if arguments.device == "cuda" else on_cpu)(arguments.seconds)) else 1


if __name__ == "__main__":
    sys.exit(main())
