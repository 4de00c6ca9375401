"""PyTorch's own `topk`, served by our kernels.

Importing this also registers the operators in `torch.ops.gpu_topk`, which loading an exported program needs.
"""

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

import torch

from . import _direct, _kernels, _on_torch
from ._compiler import untraced
from ._settings import Settings

__all__ = ["drop_in"]

_DTYPES = {torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.uint8}
_DTYPES |= {torch.int8, torch.int16, torch.int32, torch.int64}
_SETTINGS = {largest: Settings(smallest=not largest) for largest in (True, False)}

# Our kernels sit at the dispatcher's last stop before the device's own. Autograd, vmap and tracing come
# first and so stay PyTorch's, whatever we pass on meets PyTorch's checks, and no other operator is slowed.
_internals: Any = torch._C
_STOP = "BackendSelect"
_AFTER = _internals._dispatch_keyset_full_after(_internals.DispatchKey.BackendSelect)

_lock = threading.Lock()
_open_blocks = 0
_library: Any = None


@contextlib.contextmanager
def drop_in() -> Iterator[None]:
    """Within the block, `torch.topk` and `Tensor.topk` use our kernels, on every thread.

    Errors, result types and gradients stay PyTorch's. Winners are always sorted, and of equal elements the
    one with the smaller index comes first.
    """
    global _open_blocks, _library
    _kernels.require()
    with _lock:
        _library = _library or _register()
        _open_blocks += 1
    try:
        yield
    finally:
        with _lock:
            _open_blocks -= 1
            # Removing a kernel breaks any call on its way to it. So while there are other threads, ours stay
            # and pass every call on.
            if not _open_blocks and len(sys._current_frames()) == 1:
                _library._destroy()
                _library = None


def _register() -> Any:
    library: Any = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]
    library.impl("topk", _topk, _STOP, with_keyset=True)
    library.impl("topk.values", _topk_into, _STOP, with_keyset=True)
    return library


def _is_ours(x: torch.Tensor, k: int, dim: int) -> bool:
    if not _open_blocks:
        return False
    is_dense = x.layout == torch.strided and not x.is_nested and not x.is_meta
    return (
        is_dense and x.dtype in _DTYPES and _on_torch.takes(x, None) and -x.ndim <= dim < x.ndim
    ) and 0 < k <= x.shape[dim]


def _select(x: torch.Tensor, k: int, dim: int, largest: bool) -> tuple[torch.Tensor, ...]:
    if dim in (-1, x.ndim - 1):
        return tuple(_direct.select(x, k, _SETTINGS[largest]))
    results = _direct.select(x.movedim(dim, -1), k, _SETTINGS[largest])
    return tuple(result.movedim(-1, dim).contiguous() for result in results)


@untraced
def _topk(
    keys: Any, x: torch.Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Any:
    if _is_ours(x, k, dim):
        return _select(x, k, dim, largest)
    return torch.ops.aten.topk.default.redispatch(keys & _AFTER, x, k, dim, largest, sorted)


@untraced
def _topk_into(
    keys: Any,
    x: torch.Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    values: torch.Tensor,
    indices: torch.Tensor,
) -> Any:
    out = values, indices
    if _is_ours(x, k, dim) and all(target.device == x.device for target in out):
        pairs = list(zip(out, _select(x, k, dim, largest), strict=True))
        if all(to.dtype == ours.dtype and (to.shape == ours.shape or not to.numel()) for to, ours in pairs):
            return tuple(to.resize_(ours.shape).copy_(ours) for to, ours in pairs)
    theirs = torch.ops.aten.topk.values
    return theirs.redispatch(keys & _AFTER, x, k, dim, largest, sorted, values=values, indices=indices)
