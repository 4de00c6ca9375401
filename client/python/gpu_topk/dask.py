"""Exact top-k of a Dask array, with each worker asking its own daemon; and collections in shards.

For `topk`, every chunk is reduced to its winners, and neighbours are joined and reduced again until one
chunk is left. Until that last step winners are kept in index order, so a tie among them falls exactly as it
would in the whole array, under either tie-break.
"""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any

import dask.array
import numpy as np
from numpy.typing import NDArray

from . import _dtypes
from ._client import Client
from ._errors import InvalidArgument
from ._kinds import host_view
from ._shards import ShardedCollection, Shards

__all__ = ["ShardedCollection", "Shards", "topk"]

da: Any = dask.array  # mostly untyped

_FOR_EVERY_STEP = {
    "smallest",
    "tie_break",
    "determinism",
    "nan",
    "magnitude",
    "threshold",
    "backend",
    "timeout_ms",
}
_FOR_THE_LAST_STEP = {"output_ordering", "value_dtype", "value_scale", "pad"}


def topk(
    array: Any,
    k: int,
    axis: int = -1,
    largest: bool = True,
    *,
    client: Client | Callable[[], Client] = Client,
    split_every: int = 16,
    **options: Any,
) -> tuple[Any, Any]:
    """Lazy `(values, indices)`, equal to `Client.topk` of the whole array. Compute the two together.

    client: a `Client`, or a function that a worker calls to get one. By default each worker finds its daemon
        from its own environment.
    split_every: how many chunks' winners are merged at a time.
    options: smallest, tie_break, determinism, output_ordering, nan, magnitude, threshold, value_dtype,
        value_scale, pad, backend and timeout_ms, as for `Client.topk`.
    """
    array = da.asanyarray(array)
    if unknown := options.keys() - _FOR_EVERY_STEP - _FOR_THE_LAST_STEP:
        raise TypeError(f"gpu_topk.dask.topk() got an unexpected keyword argument {min(unknown)!r}")
    k, axis = operator.index(k), operator.index(axis)
    _check(array, k, axis, split_every)
    axis %= array.ndim
    dtype = _dtypes.name_of(array.dtype, "array")
    result_dtype = _dtypes.name_of(options.get("value_dtype") or dtype, "value_dtype")
    value_dtype = _dtypes.numpy_dtype(result_dtype)
    if not (k and array.size):  # Dask does not rechunk an empty array
        shape = (*array.shape[:axis], min(k, array.shape[axis]), *array.shape[axis + 1 :])
        return da.from_array(np.empty(shape, value_dtype)), da.from_array(np.empty(shape, np.int64))
    inner = {name: options[name] for name in options.keys() & _FOR_EVERY_STEP} | {
        "output_ordering": "by_index"
    }
    step = _Step(client, k, axis, largest, inner, dtype, dtype)
    last_step = dataclasses.replace(step, options=options, result_dtype=result_dtype)

    firsts = np.cumsum((0, *array.chunks[axis][:-1]))
    firsts = firsts.reshape([-1 if i == axis else 1 for i in range(array.ndim)])
    first_step = last_step if firsts.size == 1 else step
    winners = first_step.apply(first_step.select, array, da.from_array(firsts, chunks=1))
    while len(sizes := winners.chunks[axis]) > 1:
        joined = tuple(sum(sizes[i : i + split_every]) for i in range(0, len(sizes), split_every))
        merging = last_step if len(joined) == 1 else step
        winners = merging.apply(merging.merge, winners.rechunk({axis: joined}, method="tasks"))
    return _field(winners, "value", value_dtype), _field(winners, "index", np.dtype("i8"))


def _check(array: Any, k: int, axis: int, split_every: int) -> None:
    if k < 0:
        raise InvalidArgument(f"k: must be 0 or more, got {k}")
    if not -array.ndim <= axis < array.ndim:
        raise InvalidArgument(f"axis: an array of {array.ndim} axes has no axis {axis}")
    if split_every < 2:
        raise InvalidArgument(f"split_every: must be 2 or more, got {split_every}")
    if np.isnan(array.shape).any():
        raise InvalidArgument("array: its chunk sizes are unknown; call compute_chunk_sizes() first")


def _field(winners: Any, name: str, dtype: np.dtype[Any]) -> Any:
    return winners.map_blocks(_take_field, name, dtype, meta=np.empty((0,) * winners.ndim, dtype))


def _take_field(winners: NDArray[Any], name: str, dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(winners[name]).view(dtype)


@dataclasses.dataclass(frozen=True)
class _Step:
    """One level of the reduction. It gives records of a value's bits and its index in the whole array."""

    client: Client | Callable[[], Client]
    k: int
    axis: int
    largest: bool
    options: dict[str, Any]
    dtype: str
    result_dtype: str

    def apply(self, function: Callable[..., NDArray[Any]], array: Any, *others: Any) -> Any:
        chunks = list(array.chunks)
        chunks[self.axis] = tuple(min(size, self.k) for size in chunks[self.axis])
        meta = np.empty((0,) * array.ndim, self._record())
        return da.map_blocks(function, array, *others, chunks=tuple(chunks), meta=meta, token="gpu-topk")

    def select(self, chunk: Any, first: NDArray[np.int64]) -> NDArray[Any]:
        values, indices = self._topk(chunk)
        positions = host_view(indices, "indices").array
        return self._records(values, np.where(positions < 0, -1, positions + first.item()))

    def merge(self, winners: NDArray[Any]) -> NDArray[Any]:
        result = self._topk(winners["value"].view(_dtypes.numpy_dtype(self.dtype)), ids=winners["index"])
        return self._records(result.values, result.ids)

    def _topk(self, x: Any, ids: Any = None) -> Any:
        client = self.client if isinstance(self.client, Client) else self.client()
        return client.topk(x, self.k, self.axis, self.largest, ids=ids, **self.options)

    def _record(self) -> np.dtype[Any]:
        return np.dtype([("value", _dtypes.STORAGE[self.result_dtype]), ("index", np.int64)])

    def _records(self, values: Any, indices: NDArray[np.int64]) -> NDArray[Any]:
        records = np.empty(indices.shape, self._record())
        records["value"], records["index"] = host_view(values, "values").array, indices
        return records
