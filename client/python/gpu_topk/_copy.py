"""Copies large arrays on several cores, since one core copies more slowly than the daemon selects."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LEAST_BYTES_PER_THREAD = 4 << 20
_MAX_THREADS = 4


def copy_array(target: NDArray[Any], source: NDArray[Any]) -> None:
    """Both have one shape. It takes at most half the cores, since a thread that waits for one delays all.

    The threads last only for this call, so that a fork finds none.
    """
    threads = min(target.nbytes // _LEAST_BYTES_PER_THREAD, _MAX_THREADS)
    if threads < 2 or (threads := min(threads, len(os.sched_getaffinity(0)) // 2)) < 2:
        np.copyto(target, source)
        return
    axis = next((i for i, size in enumerate(target.shape) if size >= threads), 0)
    targets, sources = (np.array_split(array, threads, axis) for array in (target, source))
    try:
        with ThreadPoolExecutor(threads - 1, "gpu-topk-copy") as pool:
            others = pool.map(np.copyto, targets[1:], sources[1:])
            np.copyto(targets[0], sources[0])
            list(others)
    except RuntimeError:  # no thread can be started, as at exit
        np.copyto(target, source)
