"""Calls the kernel library, which the distribution gpu-topk-kernels brings. A job is a dict of its fields."""

import functools
import importlib
from pathlib import Path
from typing import Any

from . import _cuda
from ._errors import Error, Unsupported, from_failure

Fields = dict[str, Any]


@functools.cache
def _native() -> Any:
    from . import __version__

    try:
        native = importlib.import_module("gpu_topk_kernels._native")
    except ImportError as error:
        raise Unsupported(f"this needs the package gpu-topk-kernels {__version__}: {error}") from None
    if native.version != __version__:
        raise Unsupported(f"gpu-topk is {__version__} and gpu-topk-kernels {native.version}; they must match")
    return native


def require() -> None:
    _native()


def daemon() -> Path:
    return Path(_native().__file__).parent / "bin/gpu-topkd"


def run_on_cpu(method: str, job: Fields, threads: int) -> None:
    """The method is "topk" or "sample". 0 threads stands for every core."""
    try:
        _native().run_cpu(method, job, threads)
    except RuntimeError as failure:
        raise _error(failure) from None


def scratch_size(method: str, job: Fields, ordinal: int) -> int:
    try:
        size: int = _native().scratch_size(method, job, _cuda.gpu(ordinal).context)
    except RuntimeError as failure:
        raise _error(failure) from None
    return size


def run_on_gpu(method: str, job: Fields, ordinal: int, stream: int, scratch: int, size: int) -> None:
    """Enqueues the job, with `size` bytes of scratch."""
    try:
        _native().run_gpu(method, job, _cuda.gpu(ordinal).context, stream, scratch, size)
    except RuntimeError as failure:
        raise _error(failure) from None


def _error(failure: RuntimeError) -> Error:
    return from_failure(str(failure).replace(" job 0:", "", 1))
