"""A collection that is spread by id over several daemons.

Each shard is an ordinary collection, called NAME-TAG-I-of-N. The tag is drawn when the whole is created. So a
daemon that has lost its shard, stands in another's place or belongs to another set has no collection of the
name that it is asked for, and the call fails.
"""

import re
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import dask
import dask.array
import numpy as np
from numpy.typing import NDArray

from . import _dtypes, _vectors
from ._client import Client
from ._collection import Collection
from ._errors import AlreadyExists, Error, InvalidArgument, NotFound
from ._rows import integers
from ._vectors import Ids, Matches, Upsert
from ._views import HostView

T = TypeVar("T")
da: Any = dask.array  # mostly untyped
delayed: Any = dask.delayed

_MAX_NAME = 40  # leaves room for the tag, and for 10^5 shards
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 / the golden ratio. Stored shards depend on it

_Piece = tuple[Ids, HostView, dict[str, Ids]]


class Shards:
    """Daemons, always in one order, that hold collections together. Each is an address or a `Client`."""

    def __init__(self, daemons: Iterable[str | Client]) -> None:
        self._clients = [] if isinstance(daemons, str) else [_client(daemon) for daemon in daemons]
        if not self._clients:
            raise InvalidArgument(f"daemons: must be a list of addresses or clients, got {daemons!r}")

    def create(
        self,
        name: str,
        dimension: int,
        metric: str,
        *,
        dtype: Any = "float32",
        attributes: Iterable[str] = (),
    ) -> "ShardedCollection":
        """As `Client.create`. If only some of its shards exist, that is an error, and none is made."""
        names = attributes if isinstance(attributes, str | set | frozenset) else list(attributes)

        def create(client: Client, part: str) -> Collection:
            return client.create(part, dimension, metric, dtype=dtype, attributes=names)

        if not any(self._find(name)):
            parts = self._names(name, secrets.token_hex(4))
            return ShardedCollection(name, _on_each(create, self._clients, parts))
        whole = self.collection(name)
        first, wanted = whole.shards[0], (dimension, metric.lower(), _dtypes.name_of(dtype, "dtype"), names)
        if (first.dimension, first.metric, first.dtype, first.attributes) != wanted:
            raise AlreadyExists(f"{name} has other settings: {first!r}, with attributes {first.attributes}")
        return whole

    def collection(self, name: str) -> "ShardedCollection":
        """One that exists, with every shard in its place."""
        parts = self._whole(name, self._find(name))
        return ShardedCollection(name, _on_each(Client.collection, self._clients, parts))

    def drop(self, name: str) -> bool:
        """Removes whatever shards of it these daemons have. Returns whether there were any."""
        found = self._find(name)
        _on_each(lambda client, parts: [client.drop(part) for part in parts], self._clients, found)
        return any(found)

    def _find(self, name: str) -> list[list[str]]:
        """The names of its shards on each daemon."""
        if not isinstance(name, str) or not re.fullmatch(f"[A-Za-z0-9_-]{{1,{_MAX_NAME}}}", name):
            raise InvalidArgument(f"name: must be 1 to {_MAX_NAME} of A-Z a-z 0-9 _ -, got {name!r}")
        is_shard = re.compile(rf"{name}-[0-9a-f]{{8}}-\d+-of-\d+").fullmatch
        listed = _on_each(Client.collections, self._clients)
        return [[entry["name"] for entry in entries if is_shard(entry["name"])] for entries in listed]

    def _names(self, name: str, tag: str) -> list[str]:
        return [f"{name}-{tag}-{i}-of-{len(self._clients)}" for i in range(len(self._clients))]

    def _whole(self, name: str, found: list[list[str]]) -> list[str]:
        tags = {part.removeprefix(f"{name}-")[:8] for parts in found for part in parts}
        if not tags:
            raise NotFound(f"none of these daemons has a shard of {name}")
        wanted = self._names(name, min(tags))
        for i, (client, part, parts) in enumerate(zip(self._clients, wanted, found, strict=True)):
            if part not in parts or len(tags) > 1:
                raise NotFound(
                    f"{name} is not whole: daemon {i} ({client.address}) should have {part}, and the daemons "
                    f"have {found}. Correct their list, restore what is lost, or drop it and load it again"
                )
        return wanted


class ShardedCollection:
    """`Collection` over several daemons. Every call asks every shard, and fails if any does."""

    def __init__(self, name: str, shards: list[Collection]) -> None:
        self.name, self.dimension, self.metric = name, shards[0].dimension, shards[0].metric
        self.shards = shards
        """One collection on each daemon, to describe or to fetch from."""

    def __repr__(self) -> str:
        return f"<ShardedCollection {self.name}: {len(self.shards)} shards>"

    def count(self) -> int:
        return sum(description["count"] for description in _on_each(Collection.describe, self.shards))

    def upsert(
        self, ids: Any, vectors: Any, attributes: Mapping[str, Any] | None = None, *, chunks_at_once: int = 32
    ) -> None:
        """As `Collection.upsert`, but never atomic. If `vectors` is a Dask array, the workers send it.

        Each shard takes the chunks in their order, so of two vectors with one id the later wins. To bound the
        workers' memory, only `chunks_at_once` are computed at a time.
        """
        if not isinstance(vectors, da.Array):
            pieces = self._split(ids, vectors, attributes)
            _on_each(_upsert, self.shards, pieces)
            return
        if chunks_at_once < 1:
            raise InvalidArgument(f"chunks_at_once: must be 1 or more, got {chunks_at_once}")
        vectors = self._by_rows(vectors, "vectors")
        columns = {
            name: _column(f"attributes: {name}", column, vectors)
            for name, column in _vectors.read_columns(attributes).items()
        }
        split = delayed(self._split, nout=len(self.shards))
        chunks = [
            split(own_ids, own_vectors, {name: column[i] for name, column in columns.items()})
            for i, (own_ids, own_vectors) in enumerate(
                zip(_column("ids", ids, vectors), vectors.to_delayed().ravel(), strict=True)
            )
        ]
        for first in range(0, len(chunks), chunks_at_once):
            wave = chunks[first : first + chunks_at_once]
            da.compute(
                *(delayed(self._write)(i, [chunk[i] for chunk in wave]) for i in range(len(self.shards)))
            )

    def delete(self, ids: Any) -> int:
        """Returns how many were deleted."""
        ids = _vectors.read_ids(ids, "ids")
        parts = [ids[rows] for rows in self._rows_by_shard(ids)]
        return sum(reply["deleted"] for reply in _on_each(Collection.delete, self.shards, parts))

    def search(self, queries: Any, k: int, **options: Any) -> Any:
        """As `Collection.search`, with the same bytes. Queries in a Dask array give lazy `(scores, ids)`."""
        if isinstance(queries, da.Array):
            return self._search_lazily(self._by_rows(queries, "queries"), k, options)
        kind, view = _vectors.read_vectors(queries, self.dimension, "queries")
        on_host = view.to_host()
        parts = _on_each(lambda shard: shard.search(on_host, k, **options), self.shards)
        scores, ids = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
        by_id = -ids if str(options.get("tie_break")).lower() == "prefer_larger_index" else ids
        order = np.lexsort((by_id, scores if self.metric == "l2" else -scores, ids < 0))[..., : int(k)]
        scores, ids = np.take_along_axis(scores, order, -1), np.take_along_axis(ids, order, -1)
        counts = np.array((ids >= 0).sum(-1), np.int64)
        arrays = HostView(scores, "float32"), HostView(ids, "int64"), HostView(counts, "int64")
        versions, backends = zip(*((part.version, part.backend) for part in parts), strict=True)
        return _vectors.matches(kind, *arrays, versions, backends)

    def _search_lazily(self, queries: Any, k: int, options: dict[str, Any]) -> tuple[Any, Any]:
        if k < 0:
            raise InvalidArgument(f"k: must be 0 or more, got {k}")
        for_each, width, start = _vectors.is_for_each(options.get("exclude")), min(k, self.count()), 0
        if for_each and len(options["exclude"]) != len(queries):
            raise InvalidArgument(f"exclude: must have a list for each of the {len(queries)} queries")
        scores, ids = [], []
        for block, rows in zip(queries.to_delayed().ravel(), queries.chunks[0], strict=True):
            own = options | {"exclude": options["exclude"][start : start + rows]} if for_each else options
            found = delayed(self._search_block)(block, width, delayed(own, traverse=False))
            scores.append(da.from_delayed(found[0], (rows, width), np.float32))
            ids.append(da.from_delayed(found[1], (rows, width), np.int64))
            start += rows
        return da.concatenate(scores), da.concatenate(ids)

    def _search_block(self, queries: Any, width: int, options: dict[str, Any]) -> list[NDArray[Any]]:
        """Padded to the width, in case the collection has shrunk since that was fixed."""
        found: Matches = self.search(queries, width, **options)
        padding, worst = [(0, 0), (0, width - found.ids.shape[1])], np.inf if self.metric == "l2" else -np.inf
        return [
            np.pad(array, padding, constant_values=fill)
            for array, fill in zip(found, (worst, -1), strict=True)
        ]

    def _by_rows(self, array: Any, field: str) -> Any:
        if np.isnan(array.shape).any():
            raise InvalidArgument(f"{field}: its chunk sizes are unknown; call compute_chunk_sizes() first")
        if array.shape[1:] != (self.dimension,):
            raise InvalidArgument(f"{field}: the shape must be (rows, {self.dimension}), got {array.shape}")
        return array.rechunk({1: -1})

    def _rows_by_shard(self, ids: Ids) -> list[NDArray[np.intp]]:
        """By a hash, since ids are often multiples of some number."""
        places = (ids.astype(np.uint64) * _GOLDEN >> np.uint64(32)) % np.uint64(len(self.shards))
        return [np.flatnonzero(places == i) for i in range(len(self.shards))]

    def _split(self, ids: Any, vectors: Any, attributes: Mapping[str, Any] | None) -> list[_Piece]:
        whole = Upsert(self.name, self.dimension, ids, vectors, attributes, atomic=False)
        host = whole.vectors.to_host()
        table = host.array.reshape(-1, self.dimension)
        return [
            (
                whole.ids[rows],
                HostView(table[rows], host.dtype),
                {name: column[rows] for name, column in whole.attributes.items()},
            )
            for rows in self._rows_by_shard(whole.ids)
        ]

    def _write(self, place: int, pieces: list[_Piece]) -> None:
        for piece in pieces:
            _on_shard(place, _upsert, self.shards[place], piece)


def _upsert(shard: Collection, piece: _Piece) -> None:
    try:
        shard.upsert(*piece)
    except Error as error:
        if re.search(r"\brow \d", str(error)):
            error.args = (f"{error} (rows are counted within this shard's share, from the id {piece[0][0]})",)
        raise


def _client(daemon: str | Client) -> Client:
    return daemon if isinstance(daemon, Client) else Client(daemon)


def _column(name: str, numbers: Any, vectors: Any) -> Any:
    """In chunks that match the vectors'. One number may stand for a whole attribute."""
    if not isinstance(numbers, da.Array):
        column = integers(numbers, name).array
        is_shared = not column.ndim and name != "ids"
        numbers = da.from_array(np.broadcast_to(column, len(vectors)) if is_shared else column, name=False)
    if numbers.shape != vectors.shape[:1]:
        raise InvalidArgument(f"{name}: the shape must be {vectors.shape[:1]}, got {numbers.shape}")
    return numbers.rechunk(vectors.chunks[:1]).to_delayed()


def _on_each(function: Callable[..., T], *arguments: Sequence[Any]) -> list[T]:
    """Calls it for all shards at once. Once all have ended, it raises the first one's failure."""
    with ThreadPoolExecutor(len(arguments[0]), "gpu-topk-shard") as pool:
        calls = [
            pool.submit(_on_shard, i, function, *own) for i, own in enumerate(zip(*arguments, strict=True))
        ]
    return [call.result() for call in calls]


def _on_shard(place: int, function: Callable[..., T], *arguments: Any) -> T:
    try:
        return function(*arguments)
    except Error as error:
        error.args = (f"shard {place}: {error}",)
        raise
