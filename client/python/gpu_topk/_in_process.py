"""`gpu_topk.topk` and `gpu_topk.sample`, which hand each array to the module for its library."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _on_host
from ._compiler import loaded_torch, untraced
from ._draw import Sample
from ._errors import Unsupported
from ._options import InProcessOptions, SampleOptions
from ._result import TopK

if TYPE_CHECKING:
    from typing_extensions import Unpack


def topk(
    x: Any,
    k: Any,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    **options: Unpack[InProcessOptions],
) -> TopK:
    """As `Client.topk`, but in this process, and where x lies. It needs the package gpu-topk-kernels.

    For a CUDA array of PyTorch, CuPy or JAX, it enqueues the work on that library's stream and returns.
    """
    backend = asked.lower() if options and isinstance(asked := options.get("backend"), str) else None
    torch = loaded_torch()
    if torch is not None and isinstance(x, torch.Tensor):
        import gpu_topk._on_torch as on_torch

        if on_torch.takes(x, backend):
            return on_torch.topk(x, k, axis, largest, sorted, options)
    return _topk(x, k, axis, largest, sorted, options, backend)


def sample(x: Any, **options: Unpack[SampleOptions]) -> Sample:
    """As `Client.sample`, but in this process, and where x lies. It needs the package gpu-topk-kernels.

    For a CUDA array of PyTorch or CuPy, it enqueues the work on that library's stream and returns.
    """
    backend = asked.lower() if isinstance(asked := options.get("backend"), str) else None
    torch = loaded_torch()
    if torch is not None and isinstance(x, torch.Tensor):
        import gpu_topk._on_torch as on_torch

        if on_torch.takes(x, backend):
            return on_torch.sample(x, options)
    return _sample(x, options, backend)


@untraced
def _sample(x: Any, options: Any, backend: Any) -> Sample:
    if type(x).__module__.partition(".")[0] == "cupy" and backend != "cpu":
        from . import _on_cupy

        return _on_cupy.sample(x, options)
    if backend == "gpu":
        raise Unsupported(
            "backend: in this process, only a CUDA array of PyTorch or CuPy is sampled on a GPU"
        )
    return _on_host.sample(x, options)


@untraced
def _topk(x: Any, k: Any, axis: int | None, largest: bool, sorted: bool, options: Any, backend: Any) -> TopK:
    library = type(x).__module__.partition(".")[0]
    if library == "cupy" and backend != "cpu":
        from . import _on_cupy

        return _on_cupy.topk(x, k, axis, largest, sorted, options)
    if library in ("jax", "jaxlib"):
        from . import _on_jax

        if _on_jax.takes(x, backend):
            return _on_jax.topk(x, k, axis, largest, sorted, options)
    if backend == "gpu":
        raise Unsupported("backend: in this process, only a CUDA array of PyTorch, CuPy or JAX runs on a GPU")
    return _on_host.topk(x, k, axis, largest, sorted, options)
