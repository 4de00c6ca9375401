"""Times `gpu_topk.sample` on one CPU thread beside transformers' logits processors, on real logits.

What each keeps is compared first. It uses the installed packages, or else the checkout's and build/python.
It exits 1 if the target is missed.
"""

import argparse
import functools
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "client/python"), str(ROOT / "build/python")]

import gpu_topk  # noqa: E402

PROCESSORS = {
    "temperature": transformers.TemperatureLogitsWarper,
    "k": transformers.TopKLogitsWarper,
    "top_p": transformers.TopPLogitsWarper,
    "min_p": transformers.MinPLogitsWarper,
}
SETTINGS: list[dict[str, Any]] = [
    {"temperature": 0.7, "k": 50, "top_p": 0.9, "min_p": 0.01},
    {"top_p": 0.95},
    {"temperature": 1.5, "top_p": 0.95},
    {"temperature": 0.7, "k": 50},
    {"temperature": 0.7, "min_p": 0.05},
]
ROWS, OVER_PROCESSORS, ROUNDS = (1, 32), 5.0, 15
SLACK = 2e-5  # weights may be off by 1e-5, and so may the edges that they set


def process(x: torch.Tensor, settings: dict[str, Any]) -> torch.Tensor:
    for name, number in settings.items():
        x = PROCESSORS[name](number)(None, x)
    return x


def process_and_draw(x: torch.Tensor, settings: dict[str, Any]) -> torch.Tensor:
    """As `generate` does."""
    return torch.multinomial(process(x, settings).softmax(-1), 1)


def verify(x: torch.Tensor, settings: dict[str, Any]) -> None:
    def kept(slack: float) -> torch.Tensor:
        factors = {"top_p": 1 + slack, "min_p": 1 - slack}
        moved = {name: number * factors.get(name, 1) for name, number in settings.items()}
        return process(x.double(), moved).isfinite()

    drawn, fewest, most = gpu_topk.sample(x, seed=range(len(x)), **settings), kept(-SLACK), kept(SLACK)
    fits = (fewest.sum(1) <= drawn.counts) & (drawn.counts <= most.sum(1))
    if not (fits.all() and most.gather(1, drawn.indices[:, None]).all()):
        sys.exit(f"the processors keep other tokens, with {settings}")


def medians(calls: list[Callable[[], Any]]) -> list[float]:
    """Microseconds of the process's CPU time. The calls take turns, each timed on its second run."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, own in zip(calls, times, strict=True):
            call()
            start = time.process_time()
            call()
            own.append((time.process_time() - start) * 1e6)
    return [statistics.median(own) for own in times]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    shipped = ROOT / "client/examples/data/logits.npy"
    parser.add_argument("--logits", type=Path, default=shipped, help="rows, which are repeated as needed")
    logits = torch.from_numpy(np.load(parser.parse_args().logits))
    torch.set_num_threads(1)
    print(f"transformers {transformers.__version__}, PyTorch {torch.__version__}; median microseconds\n")
    print(f"| rows | settings | processors | and their draw | `sample` | over processors |\n|{'---|' * 6}")
    gains = []
    for settings in SETTINGS:
        verify(logits, settings)
        for rows in ROWS:
            x = logits[torch.arange(rows) % len(logits)]
            theirs = [functools.partial(function, x, settings) for function in (process, process_and_draw)]
            alone, whole, ours = medians([*theirs, functools.partial(gpu_topk.sample, x, seed=1, **settings)])
            gains.append(alone / ours)
            named = ", ".join(f"{name} {number}" for name, number in settings.items())
            print(f"| {rows} | {named} | {alone:.0f} | {whole:.0f} | {ours:.0f} | {gains[-1]:.1f} |")
    return int(min(gains) < OVER_PROCESSORS)


if __name__ == "__main__":
    sys.exit(main())
