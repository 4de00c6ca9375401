"""The PyTorch operator `gpu_topk::topk`, which ranks along the last axis.

Exported programs name it, so its schema may only gain arguments with defaults, at its end. It returns the
values (unless `indices_only`), the indices, the ids (with `ids`), the counts (if a row can be padded, or
with `packed`), and `logsumexp` (if asked for).
"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from . import _direct, _gradients, _job
from ._compiler import untraced
from ._errors import InvalidArgument
from ._settings import Settings

_OPERANDS = ("k", "starts", "lengths", "offsets", "mask", "ids", "mask_rows")
_ARGUMENTS = (*_OPERANDS[:6], "longest", *Settings._fields, "mask_rows")  # as in the schema, after x and k

_SCHEMA = """topk(Tensor x, SymInt k,
    Tensor? ks=None, Tensor? starts=None, Tensor? lengths=None, Tensor? offsets=None,
    Tensor? mask_bits=None, Tensor? ids=None, SymInt? longest=None,
    bool smallest=False, bool magnitude=False, str tie_break="prefer_smaller_index",
    str output_ordering="stable_sorted", str nan="greatest", Scalar? threshold=None, bool indices_only=False,
    str index_dtype="int64", str? value_dtype=None, float? value_scale=None,
    str pad="zero", bool logsumexp=False, bool packed=False, Tensor? mask_rows=None) -> Tensor[]"""

_Batched = tuple[list[torch.Tensor], list[int]]
_internals: Any = torch._C


class _Call:
    """The operator's arguments after x, which come by position and without their trailing defaults."""

    def __init__(self, k: int, *rest: Any) -> None:
        given = {name: item for name, item in zip(_ARGUMENTS, rest, strict=False) if item is not None}
        self.k, self.longest = k, given.pop("longest", None)
        self.operands = {name: given.pop(name) for name in _OPERANDS if name in given}
        self.settings = Settings(**given)


def arguments(
    k: int, operands: Mapping[str, Any], longest: int | None, settings: Settings
) -> tuple[Any, ...]:
    return (k, *map({**operands, "longest": longest, **settings._asdict()}.get, _ARGUMENTS))


@untraced
def _run(x: torch.Tensor, *rest: Any) -> list[torch.Tensor]:
    call = _Call(*rest)
    return _direct.select(x, call.k, call.settings, call.operands, call.longest)


def _shapes_only(x: torch.Tensor, *rest: Any) -> list[torch.Tensor]:
    call = _Call(*rest)
    total: Any = torch.library.get_ctx().new_dynamic_size() if call.settings.packed else None
    operands = _direct.readable(x, call.operands)
    return stand_ins(
        x, _direct.topk_job(x.shape, x.dtype, call.k, call.settings, call.longest, operands, total)
    )


def stand_ins(x: torch.Tensor, job: _job.Job) -> list[torch.Tensor]:
    """The job's results, with nothing in them."""
    kept = (result for name, result in job.results.items() if name != "nan_row")
    return [x.new_empty(shape, dtype=getattr(torch, dtype)) for shape, dtype in kept]


@untraced
def _with_gradients(x: torch.Tensor, *rest: Any) -> list[torch.Tensor]:
    with _internals._AutoDispatchBelowAutograd():
        results: list[torch.Tensor] = topk(x, *rest)
    if _gradients.are_wanted(x):
        call = _Call(*rest)
        if _gradients.flow_with(call.settings._asdict()):
            padded = _job.may_pad(call.settings, call.operands)
            results[0] = _gradients.attach(
                x, -1, results[0], results[1], call.operands.get("offsets"), padded
            )
    return results


def _batch_first(size: int, item: Any, dim: int | None) -> Any:
    if not isinstance(item, torch.Tensor):
        return item
    return item.expand(size, *item.shape) if dim is None else item.movedim(dim, 0)


def in_turns(operator: Any, dims: Sequence[int | None], size: int, given: Sequence[Any]) -> _Batched:
    """Calls the operator for each member of a batch."""
    parts = [
        operator(
            *(item if dim is None else item.select(dim, i) for item, dim in zip(given, dims, strict=True))
        )
        for i in range(size)
    ]
    return [torch.stack(part) for part in zip(*parts, strict=True)], [0] * len(parts[0])


@untraced
def _batched(info: Any, dims: Sequence[int | None], *given: Any) -> _Batched:
    """The batch becomes the first axis of the rows. With offsets or mask_rows, its members take turns."""
    size = info.batch_size
    x, *rest = map(functools.partial(_batch_first, size), given, dims)
    call = _Call(*rest)
    if call.settings.packed:
        raise InvalidArgument("packed: the members of a batch would differ in size")
    if call.operands.keys() & {"offsets", "mask_rows"}:
        return in_turns(topk, dims, size, given)
    rows, n = math.prod(x.shape[1:-1]), x.shape[-1]
    for name in call.operands.keys() & {"mask", "ids"}:
        batch = call.operands[name]
        row = n if name == "ids" else (n + 31) // 32 * 4 // batch.itemsize
        if math.prod(batch.shape[1:]) == row:  # one row for all
            is_shared = size and not batch.stride(0)
            call.operands[name] = batch[0] if is_shared else batch.reshape(size, 1, row).expand(-1, rows, -1)
    results = topk(x, *arguments(call.k, call.operands, None, call.settings))
    return results, [0] * len(results)


library: Any = torch.library.Library("gpu_topk", "DEF")  # type: ignore[no-untyped-call]
library.define(" ".join(_SCHEMA.split()), tags=(torch.Tag.pt2_compliant_tag,))
library.impl("topk", _run, "CPU")
library.impl("topk", _run, "CUDA")
library.impl("topk", _with_gradients, "Autograd")
torch.library.register_fake("gpu_topk::topk", _shapes_only, lib=library)
torch.library.register_vmap("gpu_topk::topk", _batched, lib=library)
topk = torch.ops.gpu_topk.topk.default
