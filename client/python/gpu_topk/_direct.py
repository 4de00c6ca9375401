"""Runs the kernels on PyTorch tensors that hold their data, with no word to the dispatcher.

A small selection on a GPU takes less time than working out its sizes, so those are kept for each shape.
"""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from . import _draw, _dtypes, _job, _kernels
from ._errors import InvalidArgument
from ._job import Job, SampleJob, TopKJob
from ._settings import Settings
from ._views import dense_strides, stride_of_rows

DTYPE_NAMES = {getattr(torch, name): name for name in _dtypes.RANKED if hasattr(torch, name)}

_EACH_CALL = ("seed", "step", "uniform")  # no plan depends on their values
_internals: Any = torch._C
# What Inductor's code allocates with. It takes half the time of torch.empty, and uses the current device.
_empty_on_cpu = _internals._dynamo.guards._empty_strided_cpu
_empty_on_gpu = _internals._dynamo.guards._empty_strided_cuda


class _Size(NamedTuple):
    shape: tuple[int, ...]
    itemsize: int


_Sizes = tuple[tuple[str, _Size], ...]


class _Plan(NamedTuple):
    job: Job
    fields: _kernels.Fields
    """All but the addresses."""
    results: list[tuple[str, tuple[Any, ...]]]
    """Each one's field, and the arguments that allocate it."""
    copies: bool
    """Whether the rows must first be made contiguous."""
    scratch_size: int


def select(
    x: torch.Tensor,
    k: int,
    settings: Settings,
    operands: Mapping[str, torch.Tensor] | None = None,
    longest: int | None = None,
) -> list[torch.Tensor]:
    """The operator's results, along the last axis: on the current stream, or on PyTorch's thread count."""
    ordinal = x.get_device()
    if ordinal >= 0 and ordinal != _internals._cuda_getDevice():
        with torch.cuda.device(ordinal):
            return select(x, k, settings, operands, longest)
    sizes: _Sizes = ()
    if operands:
        sizes = _sizes(operands := readable(x, operands))
    plan = _topk_plan(x.shape, x.stride(), x.dtype, ordinal, k, settings, longest, sizes)
    results = _launch(plan, x, ordinal, operands)
    if not settings.packed:
        return results
    edges = torch.nn.functional.pad(results[0].flatten().cumsum(0), (1, 0))
    operands = {**(operands or {}), "out_offsets": edges}
    job = topk_job(x.shape, x.dtype, k, settings, longest, operands, int(edges[-1]))
    return _launch(_plan(job, x.shape, x.stride(), ordinal), x, ordinal, operands)


def sample(
    x: torch.Tensor, settings: Settings, numbers: Mapping[str, Any], operands: Mapping[str, torch.Tensor]
) -> list[torch.Tensor]:
    """As `select`. `numbers` has the settings that are not operands."""
    ordinal = x.get_device()
    if ordinal >= 0 and ordinal != _internals._cuda_getDevice():
        with torch.cuda.device(ordinal):
            return sample(x, settings, numbers, operands)
    operands = readable(x, operands)
    lasting = tuple((name, 0 if name in _EACH_CALL else number) for name, number in numbers.items())
    plan = _sample_plan(x.shape, x.stride(), x.dtype, ordinal, settings, lasting, _sizes(operands))
    return _launch(plan, x, ordinal, operands, numbers)


def _launch(
    plan: _Plan,
    x: torch.Tensor,
    ordinal: int,
    operands: Mapping[str, torch.Tensor] | None,
    numbers: Mapping[str, Any] | None = None,
) -> list[torch.Tensor]:
    if plan.copies:
        x = x.contiguous()
    job, fields = plan.job, {**plan.fields, "data": x.data_ptr()}
    if numbers:
        fields |= numbers
    if operands:
        fields |= {job.address_field(name): tensor.data_ptr() for name, tensor in operands.items()}
    empty, results = _empty_on_cpu if ordinal < 0 else _empty_on_gpu, []
    for field, layout in plan.results:
        results.append(tensor := empty(*layout))
        fields[field] = tensor.data_ptr()

    if ordinal < 0:
        _kernels.run_on_cpu(job.method, fields, torch.get_num_threads())
    else:
        size = plan.scratch_size
        scratch = empty((size,), (1,), torch.uint8) if size else None
        stream = _internals._cuda_getCurrentRawStream(ordinal)
        _kernels.run_on_gpu(
            job.method, fields, ordinal, stream, 0 if scratch is None else scratch.data_ptr(), size
        )
    if "nan_row" in fields:
        _job.raise_nan(results.pop())
    return results


def readable(x: torch.Tensor, operands: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """The operands in the types and the layout that the kernels read."""
    converted, device = {}, x.device
    for name, tensor in operands.items():
        dtype, is_real = DTYPE_NAMES.get(tensor.dtype, ""), name in _draw.REALS
        if tensor.device != device or not ("int" in dtype or (dtype and is_real)):
            wanted = "numbers" if is_real else "integers"
            raise InvalidArgument(
                f"{name}: must be {wanted} on {device}, got {tensor.dtype} on {tensor.device}"
            )
        if (wanted := _job.readable_dtype(name, dtype)) != dtype:
            tensor = tensor.to(getattr(torch, wanted))
        converted[name] = tensor.contiguous()
    return converted


def topk_job(
    shape: tuple[int, ...],
    dtype: torch.dtype,
    k: int,
    settings: Settings,
    longest: int | None,
    operands: Any,
    total: int | None = None,
) -> Job:
    edges = operands["offsets"].shape if "offsets" in operands else None
    if not shape or (edges is not None and (len(shape) != 1 or len(edges) != 1 or not edges[0])):
        raise InvalidArgument("x: must have an axis; and with offsets, both must be flat")
    longest = shape[-1] if longest is None else longest
    return TopKJob(settings, _name_of(dtype), tuple(shape), k, longest, operands, total)


def sample_job(
    shape: tuple[int, ...], dtype: torch.dtype, settings: Settings, numbers: Any, operands: Any
) -> Job:
    if not shape:
        raise InvalidArgument("x: must have an axis")
    return SampleJob(settings, _name_of(dtype), tuple(shape), numbers, operands)


def _name_of(dtype: torch.dtype) -> str:
    if dtype not in DTYPE_NAMES:
        raise _dtypes.unranked(str(dtype).removeprefix("torch."), "x")
    return DTYPE_NAMES[dtype]


def _sizes(operands: Mapping[str, torch.Tensor]) -> _Sizes:
    return tuple((name, _Size(tensor.shape, tensor.itemsize)) for name, tensor in operands.items())


@functools.lru_cache(maxsize=1024)
def _topk_plan(
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    dtype: torch.dtype,
    ordinal: int,
    k: int,
    settings: Settings,
    longest: int | None,
    sizes: _Sizes,
) -> _Plan:
    return _plan(topk_job(shape, dtype, k, settings, longest, dict(sizes)), shape, strides, ordinal)


@functools.lru_cache(maxsize=1024)
def _sample_plan(
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    dtype: torch.dtype,
    ordinal: int,
    settings: Settings,
    numbers: tuple[tuple[str, Any], ...],
    sizes: _Sizes,
) -> _Plan:
    return _plan(sample_job(shape, dtype, settings, dict(numbers), dict(sizes)), shape, strides, ordinal)


def _plan(job: Job, shape: tuple[int, ...], strides: tuple[int, ...], ordinal: int) -> _Plan:
    stride = stride_of_rows(shape, strides, 1)
    results = [
        (field, (size, dense_strides([max(n, 1) for n in size], 1), getattr(torch, name)))
        for field, (size, name) in job.results.items()
    ]
    scratch_size = job.scratch_size(ordinal, stride or 0) if ordinal >= 0 else 0
    return _Plan(job, job.fields({}, stride or 0), results, not stride, scratch_size)
