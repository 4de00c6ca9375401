"""The search benchmark runs, and its check of an answer is one that can fail."""

import os
import subprocess
import sys
from pathlib import Path

import exact
import numpy as np
import pytest
import torch
from rig import BenchError

HERE = Path(__file__).parent
BIN = Path(os.environ.get("GPUTOPK_BIN", "build/bin"))
K = 5


def bench(*arguments):
    command = [sys.executable, HERE / "search.py", "--quick", "--bin", BIN, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def test_every_part_runs():
    done = bench("--embeddings", HERE.parents[2] / "client/examples/data/embeddings.npy")
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert done.stdout.count("PyTorch float32") == 10 and "skipped" not in done.stdout
    assert done.stdout.count("\n| ") >= 41


def test_a_failed_part_does_not_stop_the_next():
    done = bench("--daemon-flag=--max-collection-memory=12MiB", "large", "loading")
    assert done.returncode == 1
    assert "| large | FAILED: resource_exhausted" in done.stdout and "| loading 1,000 x 768" in done.stdout


def problem(metric, allowed):
    """Small integers, whose sums are exact in any order and often tie; and their answer by a stable sort."""
    rng = np.random.default_rng(1)
    x, q = rng.integers(1, 4, (300, 40)).astype(float), rng.integers(1, 4, (3, 40)).astype(float)
    scores = {
        "dot": q @ x.T,
        "l2": ((q[:, None] - x) ** 2).sum(2),
        "cosine": q @ x.T / np.sqrt(np.outer((q * q).sum(1), (x * x).sum(1))),
    }[metric].astype(np.float32)
    sign = 1 if metric == "l2" else -1
    scores[:, ~allowed] = sign * np.inf
    ids = np.argsort(sign * scores, kind="stable")[:, : K + 1]
    scores = np.take_along_axis(scores, ids, 1)
    arguments = metric, torch.tensor(x).float(), torch.tensor(q).float(), K, torch.tensor(allowed)
    return arguments, np.where(np.isinf(scores), -1, ids), scores


@pytest.mark.parametrize("count", [300, 150, 3])
@pytest.mark.parametrize("metric", ["dot", "cosine", "l2"])
def test_only_the_right_answer_passes(metric, count, monkeypatch):
    monkeypatch.setattr(exact, "CHUNK_ELEMENTS", 4000)
    arguments, ids, scores = problem(metric, np.arange(300) >= 300 - count)
    exact.verify(*arguments, ids[:, :K], scores[:, :K])

    nudged = scores[:, :K].copy()
    nudged[2, 1] = np.nextafter(nudged[2, 1], np.float32(0))
    wrong = [(ids[:, :K], nudged), (ids[:, :4], scores[:, :4])]
    wrong += [
        (ids[:, places], scores[:, places]) for places in ([1, 0, 2, 3, 4], [0, 1, 3, 4, 5], [0, 0, 2, 3, 4])
    ]
    if count > K:
        wrong.append((ids[:, [0, 1, 2, 3, 5]], scores[:, [0, 1, 2, 3, 5]]))
    for answer in wrong:
        with pytest.raises(BenchError, match="WRONG ANSWER"):
            exact.verify(*arguments, *answer)
