"""Selects and samples on the CPU, from NumPy arrays, lists, and whatever else can be brought to the host."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _dtypes, _job, _kernels, _result, _settings
from ._draw import Draw, Sample
from ._errors import InvalidArgument
from ._job import Job, SampleJob
from ._result import IN_PROCESS, Deferred, TopK
from ._rows import Rows, is_nested
from ._selection import Selection
from ._views import HostView, LibraryView, View, row_stride

_NUMBERS = {
    np.dtype(name): number for name, number in _settings.DTYPE_NUMBERS.items() if name in _dtypes.IN_NUMPY
}


def topk(x: Any, k: Any, axis: int | None, largest: bool, sorted: bool, options: Mapping[str, Any]) -> TopK:
    if type(x) is np.ndarray and type(k) is int and k >= 0 and x.size and x.dtype in _NUMBERS:
        simple, flags = _settings.simple_call(axis, largest, sorted, options), x.flags
        if simple and x.ndim and simple[0] in (-1, x.ndim - 1) and flags.c_contiguous and flags.aligned:
            return _simple_topk(x, k, _settings.fields_of(simple[1]))
    selection = Selection(x, k, axis, largest, sorted, options)
    if selection.data is None:
        return _topk_of_lists(selection)
    results = _select(selection, _to_host(selection, selection.data))
    for name in () if selection.settings.packed else results.keys() & {"values", "indices", "ids"}:
        view = results[name].with_last_at(selection.axis)
        results[name] = HostView(np.ascontiguousarray(view.array), view.dtype)
    return _result.deliver(selection, results, "cpu", IN_PROCESS)


def sample(x: Any, options: Mapping[str, Any]) -> Sample:
    draw = Draw(x, options)
    if draw.needs_seeds:
        draw.seed_afresh()
    assert draw.data
    data, operands = _to_host(draw, draw.data), _operands(draw)
    job = SampleJob(draw.settings(), data.dtype, data.shape, draw.numbers, operands)
    arrays = {
        name: draw.kind.from_host(HostView(array, job.results[name][1]))
        for name, array in _launch(data, job, operands).items()
    }
    return Sample(**arrays, backend="cpu", transport=IN_PROCESS)


def _simple_topk(x: NDArray[Any], k: int, fields: _kernels.Fields) -> TopK:
    *leading, n = x.shape
    k = min(k, n)
    values, indices = np.empty((*leading, k), x.dtype), np.empty((*leading, k), np.int64)
    job = {"data": x.ctypes.data, "dtype": _NUMBERS[x.dtype], "rows": x.size // n, "n": n, "k": k}
    job |= {"values": values.ctypes.data, "indices": indices.ctypes.data, **fields}
    _kernels.run_on_cpu("topk", job, 0)
    counts = Deferred(functools.partial(np.full, leading, k))
    return _result.assemble(values, indices, None, counts, "cpu", IN_PROCESS)


def _select(selection: Selection, data: HostView) -> dict[str, HostView]:
    """The results, with the axis last."""
    settings, sizes = selection.settings, (data.dtype, data.shape, selection.k, selection.n)
    arrays = _job.run_topk(settings, sizes, _operands(selection), functools.partial(_launch, data), np)
    if "counts" not in arrays:
        *leading, width = arrays["indices"].shape
        arrays["counts"] = np.full(leading, width, settings.index_dtype)
    dtypes = {"values": settings.value_dtype or data.dtype}
    return {
        name.removeprefix("winner_"): HostView(array, dtypes.get(name) or _dtypes.name_of(array.dtype, name))
        for name, array in arrays.items()
    }


def _launch(data: HostView, job: Job, operands: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    in_place = data.array.flags.aligned and data.array.dtype.isnative and row_stride(data)
    results = {name: np.empty(shape, _dtypes.STORAGE[dtype]) for name, (shape, dtype) in job.results.items()}
    arrays = {"data": data.array if in_place else _dense(data), **operands, **results}
    addresses = {name: array.ctypes.data for name, array in arrays.items()}
    _kernels.run_on_cpu(job.method, job.fields(addresses, in_place or 0), 0)
    if "nan_row" in results:
        _job.raise_nan(results.pop("nan_row"))
    return results


def _operands(rows: Rows) -> dict[str, NDArray[Any]]:
    return {name: _dense(_to_host(rows, view)) for name, view in rows.operands.items()}


def _to_host(rows: Rows, view: View | LibraryView) -> HostView:
    return (rows.kind.view(view.array, "x") if isinstance(view, LibraryView) else view).to_host()


def _dense(view: HostView) -> NDArray[Any]:
    return np.require(view.array, _dtypes.STORAGE[view.dtype], ["C", "A"])


def _topk_of_lists(selection: Selection) -> TopK:
    rows = selection.x if is_nested(selection.x) else [selection.x]
    data = _numbers(list(itertools.chain.from_iterable(rows)))
    data, sums = HostView(data.array.reshape(selection.shape), data.dtype), None
    if selection.settings.logsumexp:  # a job of its own, since integers are ranked as they are
        floats = HostView(data.array.astype("float64"), "float64")
        sums = _select(selection, floats)["logsumexp"].array.reshape(-1).tolist()
        selection.settings = selection.settings._replace(logsumexp=False)
    results = _select(selection, data)
    counts = results.pop("counts").array.reshape(-1).tolist()
    lists: dict[str, Any] = {}
    for name, view in results.items():
        padded = view.array.reshape(len(counts), view.shape[-1]).tolist()
        lists[name] = [row[:count] for row, count in zip(padded, counts, strict=True)]
    if rows is not selection.x:
        lists = {name: row for name, (row,) in lists.items()}
    return _result.assemble(
        lists.get("values"), lists["indices"], lists.get("ids"), counts, "cpu", IN_PROCESS, sums
    )


def _numbers(items: list[Any]) -> HostView:
    """As the protocol reads plain data: int64 if all fit, else uint64 if all fit, and otherwise float64."""
    numbers = [item.tolist() if hasattr(item, "tolist") else item for item in items]
    for number in numbers:
        is_integer = isinstance(number, int) and not isinstance(number, bool)
        if not (-(2**63) <= number < 2**64 if is_integer else isinstance(number, float)):
            raise InvalidArgument(f"data: each item must be a number of at most 64 bits, got {number!r:.40}")
    dtype = "float64"
    if not any(isinstance(number, float) for number in numbers):
        fits_int64 = max(numbers, default=0) < 2**63
        dtype = "int64" if fits_int64 else "uint64" if min(numbers) >= 0 else dtype
    return HostView(np.array(numbers, dtype), dtype)
