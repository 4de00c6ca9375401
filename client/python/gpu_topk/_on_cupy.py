"""Selects and samples from CuPy arrays, on CuPy's current stream and with its allocator."""

import functools
import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _dtypes, _job, _kernels, _result
from ._draw import Draw, Sample
from ._job import Job, SampleJob
from ._kinds import Kind
from ._result import IN_PROCESS, Deferred, TopK
from ._rows import Operand
from ._selection import Selection
from ._views import LibraryView, row_stride

cupy: Any = importlib.import_module("cupy")


class _CuPy(Kind):
    """Keeps the arrays on the current device."""

    library = cupy

    def keeps(self, array: Any) -> bool:
        return isinstance(array, cupy.ndarray) and array.device == cupy.cuda.Device()

    keeps_column = keeps

    def pack(self, allowed: LibraryView) -> LibraryView:
        *leading, n = allowed.shape
        bits = cupy.zeros((*leading, n + -n % 32), bool)
        bits[..., :n] = allowed.array
        return LibraryView(cupy, cupy.packbits(bits.ravel(), bitorder="little"), "uint8")

    def place(self, operand: Operand, name: str) -> Any:
        dtype = _job.readable_dtype(name, operand.dtype)
        if isinstance(operand, LibraryView):
            return cupy.ascontiguousarray(operand.array, dtype)
        return cupy.asarray(np.array(operand.array, dtype, order="C"))


def _launch(data: LibraryView, job: Job, operands: Mapping[str, Any]) -> dict[str, Any]:
    stride, ordinal = row_stride(data) or 0, cupy.cuda.Device().id
    results = {
        name: cupy.empty(shape, _dtypes.numpy_dtype(dtype)) for name, (shape, dtype) in job.results.items()
    }
    arrays = {"data": data.array if stride else cupy.ascontiguousarray(data.array), **operands, **results}
    fields = job.fields({name: array.data.ptr for name, array in arrays.items()}, stride)
    scratch = cupy.cuda.alloc(size := job.scratch_size(ordinal, stride))
    _kernels.run_on_gpu(job.method, fields, ordinal, cupy.cuda.get_current_stream().ptr, scratch.ptr, size)
    if "nan_row" in results:
        _job.raise_nan(results.pop("nan_row"))
    return results


def topk(x: Any, k: Any, axis: int | None, largest: bool, sorted: bool, options: Mapping[str, Any]) -> TopK:
    with x.device:
        kind = _CuPy()
        selection = Selection(x, k, axis, largest, sorted, options, kind)
        data = selection.data
        assert isinstance(data, LibraryView)
        operands = {name: kind.place(operand, name) for name, operand in selection.operands.items()}
        sizes = data.dtype, data.shape, selection.k, selection.n
        results = _job.run_topk(selection.settings, sizes, operands, functools.partial(_launch, data), cupy)

        counts, sums = results.pop("counts", None), results.pop("logsumexp", None)
        if counts is None:
            counts = Deferred(functools.partial(_all_won, results["indices"]))
        if selection.axis != len(selection.leading) and not selection.settings.packed:
            for name, array in results.items():
                results[name] = cupy.ascontiguousarray(cupy.moveaxis(array, -1, selection.axis))
        values, indices = results.get("values"), results["indices"]
        if selection.out is not None:
            values, indices = _result.store(selection.out, values, indices)
    return _result.assemble(values, indices, results.get("winner_ids"), counts, "gpu", IN_PROCESS, sums)


def sample(x: Any, options: Mapping[str, Any]) -> Sample:
    with x.device:
        draw = Draw(x, options, kind := _CuPy())
        if draw.needs_seeds:
            draw.seed_afresh()
        assert isinstance(draw.data, LibraryView)
        operands = {name: kind.place(operand, name) for name, operand in draw.operands.items()}
        job = SampleJob(draw.settings(), draw.data.dtype, draw.shape, draw.numbers, operands)
        return Sample(**_launch(draw.data, job, operands), backend="gpu", transport=IN_PROCESS)


def _all_won(indices: Any) -> Any:
    with indices.device:
        return cupy.full(indices.shape[:-1], indices.shape[-1], indices.dtype)
