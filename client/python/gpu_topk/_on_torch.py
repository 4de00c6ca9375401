"""Selects and samples from PyTorch tensors: through an operator, or straight away where nothing is watching.

PyTorch's dispatcher and the reading of arguments each take longer than a small selection on a GPU.
"""

import functools
from collections.abc import Mapping
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.utils import _pytree

from . import _direct, _draw, _gradients, _job, _operator, _result, _sample_operator, _settings
from ._arguments import is_pair
from ._draw import Draw, Sample
from ._dtypes import STORAGE
from ._errors import InvalidArgument
from ._kinds import TorchKind
from ._result import IN_PROCESS, Deferred, TopK
from ._rows import Operand
from ._selection import Selection
from ._views import LibraryView

_internals: Any = torch._C
_is_jit_tracing = getattr(_internals, "_is_tracing", lambda: False)  # PyTorch is dropping TorchScript
_HAS_CUDA = not torch.version.hip
_SIMPLE = _settings.SIMPLE | {"logsumexp"}
_LOGITS = frozenset(getattr(torch, name) for name in _draw.LOGITS)

_pytree.register_pytree_node(TopK, _result.flatten, _result.unflatten, serialized_type_name="gpu_topk.TopK")
_pytree.register_pytree_node(
    Sample, _result.flatten, _result.unflatten_sample, serialized_type_name="gpu_topk.Sample"
)


def takes(x: torch.Tensor, backend: str | None) -> bool:
    """Other tensors go by the host."""
    return _HAS_CUDA and backend != "cpu" if x.is_cuda else (x.is_cpu or x.is_meta) and backend != "gpu"


def topk(
    x: torch.Tensor, k: Any, axis: int | None, largest: bool, sorted: bool, options: Mapping[str, Any]
) -> TopK:
    if not is_dynamo_compiling() and type(k) is int and _holds_data(x) and _is_unwatched():
        simple = _settings.simple_call(axis, largest, sorted, options, _SIMPLE)
        if simple and x.ndim and simple[0] in (-1, x.ndim - 1):
            values, indices, *sums = _direct.select(x, k, simple[1])
            if x.requires_grad and torch.is_grad_enabled() and not sums:
                values = _gradients.attach(x, -1, values, indices, None, padded=False)
            counts, backend = Deferred(functools.partial(_all_won, indices)), "gpu" if x.is_cuda else "cpu"
            return _result.assemble(values, indices, None, counts, backend, IN_PROCESS, *sums)
    out = options.get("out")
    if out is not None and (not is_pair(out) or options.get("packed")):
        raise InvalidArgument("out: must be a pair (values, indices), and cannot go with packed")
    others = {name: value for name, value in options.items() if name != "out"}
    if is_dynamo_compiling():
        import gpu_topk._traced  # noqa: F401
    values, indices, ids, counts, sums = general_topk(x, k, axis, largest, sorted, **others)
    if out is not None:
        values, indices = _result.store(out, values, indices)
    return _result.assemble(values, indices, ids, counts, "gpu" if x.is_cuda else "cpu", IN_PROCESS, sums)


def sample(x: torch.Tensor, options: Mapping[str, Any]) -> Sample:
    results = None
    if is_dynamo_compiling():
        import gpu_topk._traced  # noqa: F401
    elif _holds_data(x) and x.ndim and x.dtype in _LOGITS and _is_unwatched():
        results = _sample_simply(x, options)
    indices, values, logprobs, counts, *sums = results or general_sample(x, **options)
    return Sample(
        indices=indices,
        values=values,
        logprobs=logprobs,
        counts=counts,
        logsumexp=sums[0] if sums else None,
        backend="gpu" if x.is_cuda else "cpu",
        transport=IN_PROCESS,
    )


def _sample_simply(x: torch.Tensor, options: Mapping[str, Any]) -> list[torch.Tensor] | None:
    """The operator's results, if every option is a plain scalar, or a setting that lies ready on x's GPU."""
    operands, counters, scalars = {}, {}, {}
    for name, item in options.items():
        if name in ("seed", "step") and type(item) is int and 0 <= item < 2**64:
            counters[name] = item
        elif item is None or (type(item) in (int, float, bool, str) and not name.startswith("mask")):
            scalars[name] = item
        elif name in _draw.SETTINGS and _holds_data(item) and _is_column_for(x, item):
            operands[name] = item
        else:
            return None
    settings, numbers, needs_seeds = _draw.read_simply(*operands, *counters, **scalars)
    if needs_seeds:
        operands["seed"] = _fresh_seeds(x)
    return _direct.sample(x, settings, numbers | counters, operands)


def _is_column_for(x: torch.Tensor, column: torch.Tensor) -> bool:
    return column.is_cuda and column.get_device() == x.get_device() and column.shape in (x.shape[:-1], ())


def _fresh_seeds(x: torch.Tensor) -> torch.Tensor:
    """From PyTorch's generator, which a CUDA graph advances at each replay."""
    return torch.randint(2**63 - 1, x.shape[:-1], device=x.device)


def _holds_data(x: Any) -> bool:
    """Whether a tensor's numbers are those in its memory."""
    return (
        type(x) is torch.Tensor
        and _internals._has_storage(x)
        and not (x.is_meta or x.is_nested or x.is_neg())
    )


def _is_unwatched() -> bool:
    """Whether no transform, tracer or mode needs to see this thread's operators."""
    return not (
        _internals._are_functorch_transforms_active()
        or _internals._len_torch_dispatch_stack()
        or _is_jit_tracing()
        or forward_ad._current_level >= 0
        or (
            _internals._is_torch_function_mode_enabled()
            and _internals._dispatch_tls_is_dispatch_key_included(_internals.DispatchKey.PreDispatch)
        )
    )


class _Tensors(TorchKind):
    """Keeps every tensor that the host could read only by waiting, or not at all."""

    def keeps(self, array: Any) -> bool:
        return isinstance(array, torch.Tensor)

    def keeps_column(self, array: Any) -> bool:
        if not isinstance(array, torch.Tensor):
            return self.is_symbol(array)
        return not (array.is_cpu and _holds_data(array) and _is_unwatched())

    def keep(self, array: Any, field: str) -> LibraryView:
        if self.is_symbol(array):
            array = torch.full((), array, device=self.device)
        return super().keep(array, field)

    def is_symbol(self, k: Any) -> bool:
        return isinstance(k, torch.SymInt)

    def is_real_symbol(self, number: Any) -> bool:
        return isinstance(number, torch.SymInt | torch.SymFloat)

    def place(self, operand: Operand, name: str) -> torch.Tensor:
        """Brings an operand to the data's device, without waiting for its stream."""
        tensor: torch.Tensor = operand.array  # type: ignore[assignment]
        if not isinstance(operand, LibraryView):
            tensor = torch.tensor(operand.array.astype(STORAGE[operand.dtype], "C"), device="cpu")
        elif tensor.device == self.device:
            return tensor
        if not (tensor.is_cpu and self.on_gpu and _holds_data(tensor) and _is_unwatched()):
            return tensor.to(self.device)
        if torch.cuda.is_current_stream_capturing():
            raise InvalidArgument(f"{name}: must lie on the GPU while a CUDA graph is captured")
        pinned = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=True)
        return pinned.copy_(tensor).to(self.device, non_blocking=True)


def general_topk(
    x: torch.Tensor, k: Any, axis: int | None, largest: bool, sorted: bool, **options: Any
) -> Any:
    """The arrays of a `TopK`. The compiler runs this on stand-ins, and records its operators."""
    kind = _Tensors(x.device)
    selection = Selection(x, k, axis, largest, sorted, options, kind)
    assert isinstance(selection.data, LibraryView)
    data = selection.data.array
    operands = {name: kind.place(operand, name) for name, operand in selection.operands.items()}
    longest = selection.n if "offsets" in operands else None
    settings = selection.settings
    if (
        _is_unwatched()
        and not _gradients.are_wanted(data)
        and all(map(_holds_data, (data, *operands.values())))
    ):
        tensors = _direct.select(data, selection.k, settings, operands, longest)
    else:
        tensors = _operator.topk(data, *_operator.arguments(selection.k, operands, longest, settings))

    results = dict(zip(_job.topk_results(settings, operands), tensors, strict=True))
    counts = results.pop("counts") if "counts" in results else _all_won(results["indices"])
    sums = results.pop("logsumexp", None)
    if selection.axis != results["indices"].ndim - 1 and not settings.packed:
        results = {name: tensor.movedim(-1, selection.axis).contiguous() for name, tensor in results.items()}
    arrays = [results.get(name) for name in ("values", "indices", "winner_ids")]
    return *(arrays if x.ndim or settings.packed else _result.without_axis(*arrays)), counts, sums


def general_sample(x: torch.Tensor, **options: Any) -> list[torch.Tensor]:
    """The operator's results. The compiler runs this too on stand-ins."""
    draw = Draw(x, options, kind := _Tensors(x.device))
    assert isinstance(draw.data, LibraryView)
    data, settings = draw.data.array, draw.settings()
    operands = {name: kind.place(operand, name) for name, operand in draw.operands.items()}
    if draw.needs_seeds:
        operands["seed"] = _fresh_seeds(data)
    if _is_unwatched() and all(map(_holds_data, (data, *operands.values()))):
        return _direct.sample(data, settings, draw.numbers, operands)
    operands = {name: tensor.detach() for name, tensor in operands.items()}
    return list(
        _sample_operator.sample(data.detach(), *_sample_operator.arguments(settings, draw.numbers, operands))
    )


def _all_won(indices: torch.Tensor) -> torch.Tensor:
    """The counts, where no row is padded."""
    return indices.new_full(indices.shape[:-1], indices.shape[-1])
