"""Times search on the CPU, as the whole call from Python through the daemon, beside FAISS in process.

It needs `pip install faiss-cpu`, and starts its own daemons, from $GPUTOPK_BIN or build/bin. Every result is
verified. It exits 1 if a target is missed.
"""

import argparse
import functools
import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "client/python"))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))

from daemons import Daemon

import gpu_topk

Floats = NDArray[np.float32]
Answer = tuple[Floats, NDArray[np.int64]]
"""Scores and ids."""

CASES = [(1, 10), (1, 100), (16, 10), (256, 10), (256, 100)]
TARGETS = {1: 3.0, 256: 1.5}
"""The speed-up, by the number of queries."""
BURST_SECONDS = 0.1
REST_SECONDS = 0.03
"""OpenMP's threads spin for a while after a call."""


def load_faiss(dimension: int) -> Any:
    """FAISS at its best. As installed, it is far slower on batches, for two reasons."""
    # Its OpenBLAS falls back on SSE3 where it does not know the processor.
    has_avx512 = "avx512bw" in Path("/proc/cpuinfo").read_text()
    os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX" if has_avx512 else "Haswell")
    import faiss

    # It takes queries one at a time until they hold this many elements.
    faiss.cvar.distance_compute_blas_threshold = 4 * dimension
    return faiss


def unit_vectors(rng: np.random.Generator, count: int, dimension: int) -> Floats:
    vectors = rng.standard_normal((count, dimension), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def exact_answer(vectors: Floats, queries: Floats, k: int) -> Answer:
    """Ranks in float64 all that come near the k-th best in float32."""
    scores, ids = [], []
    for query, rough in zip(queries, queries @ vectors.T, strict=True):
        near = np.flatnonzero(rough >= np.partition(rough, -k)[-k] - 1e-4)
        exact = (vectors[near] @ query.astype(np.float64)).astype(np.float32)
        best = np.argsort(-exact, kind="stable")[:k]
        scores.append(exact[best])
        ids.append(near[best])
    return np.array(scores), np.array(ids)


def is_right(name: str, result: Any, answer: Answer) -> bool:
    """FAISS sums in float32, so it may swap neighbours whose scores are close."""
    scores, ids = result
    if name == "FAISS":
        return np.allclose(scores, answer[0], rtol=0, atol=1e-5)
    return np.array_equal(scores, answer[0]) and np.array_equal(ids, answer[1])


def race(contenders: Mapping[str, Callable[[], Any]], answer: Answer, rounds: int) -> list[float]:
    """Returns the medians in milliseconds. They take turns, so that a change in load falls on all of them."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, call in contenders.items():
            time.sleep(REST_SECONDS)
            end = time.perf_counter() + BURST_SECONDS
            while (start := time.perf_counter()) < end:
                result = call()
                times[name].append((time.perf_counter() - start) * 1e3)
                if not is_right(name, result, answer):
                    sys.exit(f"{name} gave a wrong result")
    return [statistics.median(each) for each in times.values()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vectors", type=int, default=200_000)
    parser.add_argument("--dimension", type=int, default=384)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, len(os.sched_getaffinity(0))])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    rng = np.random.default_rng(arguments.seed)
    vectors = unit_vectors(rng, arguments.vectors, arguments.dimension)
    queries = unit_vectors(rng, max(count for count, _ in CASES), arguments.dimension)
    scores, ids = exact_answer(vectors, queries, max(k for _, k in CASES))
    faiss = load_faiss(arguments.dimension)
    index = faiss.IndexFlatIP(arguments.dimension)
    index.add(vectors)

    met = True
    print(f"FAISS {faiss.__version__}, on {len(vectors)} x {arguments.dimension}\n")
    print("| threads | queries | k | FAISS, ms | ours, ms | speed-up |\n|---|---|---|---|---|---|")
    for threads in arguments.threads:
        faiss.omp_set_num_threads(threads)
        with Daemon("--threads", str(threads)) as daemon:
            collection = gpu_topk.Client(daemon.unix).create("bench", arguments.dimension, "dot")
            collection.upsert(np.arange(len(vectors)), vectors)
            for count, k in CASES:
                contenders = {
                    "FAISS": functools.partial(index.search, queries[:count], k),
                    "gpu-topkd": functools.partial(collection.search, queries[:count], k),
                }
                theirs, ours = race(contenders, (scores[:count, :k], ids[:count, :k]), arguments.rounds)
                met &= theirs >= TARGETS.get(count, 0) * ours
                print(
                    f"| {threads} | {count} | {k} | {theirs:.1f} | {ours:.1f} | {theirs / ours:.1f} |",
                    flush=True,
                )
    print(f"\nThe targets are {'met' if met else 'MISSED'}.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
