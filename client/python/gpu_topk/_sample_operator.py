"""The PyTorch operator `gpu_topk::sample`, which draws along the last axis.

Exported programs name it, so its schema may only gain arguments with defaults, at its end. Each setting comes
as a tensor, with one element or one for each row, or else as a number. A seed or a step counts modulo 2^64.
It returns the indices, the values, the logprobs, the counts, and `logsumexp` if that was asked for.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from . import _direct, _operator
from ._compiler import untraced
from ._draw import SETTINGS
from ._settings import Settings

_OPERANDS = (*SETTINGS, "mask", "mask_rows")
_SCALARS = ("tie_break", "index_dtype", "logsumexp")

_SCHEMA = """sample(Tensor x,
    Tensor? temperatures=None, Tensor? ks=None, Tensor? top_ps=None, Tensor? min_ps=None, Tensor? seeds=None,
    Tensor? steps=None, Tensor? uniforms=None, Tensor? mask_bits=None, Tensor? mask_rows=None,
    float? temperature=None, SymInt? k=None, float? top_p=None, float? min_p=None, SymInt? seed=None,
    SymInt? step=None, float? uniform=None,
    str tie_break="prefer_smaller_index", str index_dtype="int64", bool logsumexp=False) -> Tensor[]"""


def arguments(settings: Settings, numbers: Mapping[str, Any], operands: Mapping[str, Any]) -> tuple[Any, ...]:
    """Those after x."""
    signed = {name: n - 2**64 if type(n) is int and n >= 2**63 else n for name, n in numbers.items()}
    scalars = (getattr(settings, name) for name in _SCALARS)
    return (*map(operands.get, _OPERANDS), *map(signed.get, SETTINGS), *scalars)


def _read(rest: Sequence[Any]) -> tuple[Settings, dict[str, Any], dict[str, Any]]:
    """The reverse of `arguments`. Trailing defaults are left off."""
    items = iter(rest)
    operands, numbers, scalars = (
        {name: item for name, item in zip(names, items, strict=False) if item is not None}
        for names in (_OPERANDS, SETTINGS, _SCALARS)
    )
    return Settings(**scalars), numbers, operands


@untraced
def _run(x: torch.Tensor, *rest: Any) -> list[torch.Tensor]:
    settings, numbers, operands = _read(rest)
    for name in numbers.keys() & {"seed", "step"}:
        numbers[name] %= 2**64
    return _direct.sample(x, settings, numbers, operands)


def _shapes_only(x: torch.Tensor, *rest: Any) -> list[torch.Tensor]:
    settings, numbers, operands = _read(rest)
    job = _direct.sample_job(x.shape, x.dtype, settings, numbers, _direct.readable(x, operands))
    return _operator.stand_ins(x, job)


@untraced
def _batched(info: Any, dims: Sequence[int | None], *given: Any) -> Any:
    return _operator.in_turns(sample, dims, info.batch_size, given)


_library = _operator.library
_library.define(" ".join(_SCHEMA.split()), tags=(torch.Tag.pt2_compliant_tag,))
_library.impl("sample", _run, "CPU")
_library.impl("sample", _run, "CUDA")
_library.impl("sample", torch.library.fallthrough_kernel, "Autograd")  # a draw has no derivative
torch.library.register_fake("gpu_topk::sample", _shapes_only, lib=_library)
torch.library.register_vmap("gpu_topk::sample", _batched, lib=_library)
sample = torch.ops.gpu_topk.sample.default
