"""The methods of a collection as requests to the daemon, and their results out of the replies."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _dtypes, _missing, _transport
from ._channel import Channel
from ._errors import Error, InvalidArgument, Unsupported
from ._kinds import Kind, kind_of
from ._options import SearchOptions
from ._regions import Regions
from ._rows import INT64_MAX, given, integers, is_row
from ._steps import Steps, Work, copying
from ._transport import Message, decode
from ._views import HostView, View

Ids = NDArray[np.int64]

_SEARCH_OPTIONS = frozenset(SearchOptions.__annotations__)
_MAX_PART_BYTES = 256 << 20
_ENVELOPE_BYTES = 2048  # more than all of an upsert but its arrays, with the longest names
_STALE = "collection: it has been created again with another dimension; ask the client for it again"


class Matches(tuple[Any, Any]):
    """The pair (scores, ids), best first, with the rest of the result as attributes.

    Each array is of the queries' kind and on their device. A query with too few winners is padded at its end
    with id -1 and the worst score: -inf, or +inf for l2.
    """

    counts: Any
    """The number of winners for each query."""
    version: Any
    """The version of the collection that was searched; from shards, a tuple of theirs."""
    backend: Any
    """What ran the search, "gpu" or "cpu"; from shards, a tuple."""

    @property
    def scores(self) -> Any:
        return self[0]

    @property
    def ids(self) -> Any:
        return self[1]

    def __repr__(self) -> str:
        return f"Matches(scores={self.scores!r}, ids={self.ids!r})"


@dataclasses.dataclass(frozen=True, eq=False)
class Fetched:
    """Stored vectors, as NumPy arrays with a row for each."""

    ids: Ids
    vectors: NDArray[Any]
    attributes: dict[str, Ids]
    version: int


class Upsert:
    """Remembers which parts are written, so that another attempt repeats none of them."""

    def __init__(
        self, name: str, dimension: int, ids: Any, vectors: Any, attributes: Any, atomic: bool
    ) -> None:
        self._name, self._dimension, self._atomic, self._written = name, dimension, atomic, 0
        self.vectors = read_vectors(vectors, dimension, "vectors")[1]
        if isinstance(ids, set | frozenset):
            raise InvalidArgument("ids: a set has no order by which to pair it with the vectors")
        self.ids = read_ids(ids, "ids")
        if len(shape := self.vectors.shape) > 2 or math.prod(shape[:-1]) != len(self.ids):
            raise InvalidArgument(f"vectors: the shape must be {(len(self.ids), dimension)}, got {shape}")
        self.attributes = {key: self._column(key, column) for key, column in read_columns(attributes).items()}

    def run(self, channel: Channel, regions: Regions, inline: bool) -> Steps[dict[str, int]]:
        rows = len(self.ids)
        most = rows if self._atomic or rows < 2 else (yield from self._rows_in_a_part(channel))
        while True:
            start, end = self._written, min(self._written + most, rows)
            message = yield from self._message(start, end)
            reply = yield from _transport.send(channel, regions, message, inline)
            if end == rows:
                return reply.fields
            self._written = end

    @contextlib.contextmanager
    def telling_progress(self) -> Iterator[None]:
        """Goes around all the attempts, so that a timeout or a failure to connect tells it too."""
        try:
            yield
        except Error as error:
            if self._written:
                error.args = (
                    f"{error} (in the part from row {self._written}; the rows before it are written)",
                )
            raise

    def _column(self, name: str, numbers: Any) -> Ids:
        column = integers(numbers, f"attributes: {name}").array
        if column.shape not in ((), self.ids.shape):
            raise InvalidArgument(
                f"attributes: {name}: must be one integer or {len(self.ids)}, got the shape {column.shape}"
            )
        return np.broadcast_to(column, self.ids.shape)

    def _rows_in_a_part(self, channel: Channel) -> Steps[int]:
        room = min(_MAX_PART_BYTES, (yield from channel.max_request_size()) - _ENVELOPE_BYTES)
        itemsize = _dtypes.STORAGE[_sent_as(self.vectors.dtype)].itemsize
        return max(1, room // (self._dimension * itemsize + 8 + 8 * len(self.attributes)))

    def _message(self, start: int, end: int) -> Steps[Message]:
        whole = end - start == len(self.ids)
        vectors = yield from _floats(self.vectors if whole else self.vectors.part(start, end))
        fields: dict[str, Any] = {
            "collection": self._name,
            "ids": _bytes(self.ids[start:end]),
            "dtype": vectors.dtype,
        }
        if self.attributes:
            fields["attributes"] = {
                name: _bytes(column[start:end]) for name, column in self.attributes.items()
            }
        return Message("upsert", fields, {"vectors": vectors}, Kind())


class Search:
    def __init__(self, name: str, dimension: int, queries: Any, k: Any, options: Mapping[str, Any]) -> None:
        self._name = name
        self._kind, self._queries = read_vectors(queries, dimension, "queries")
        self._fields = fields = given(options, _SEARCH_OPTIONS, "search")
        fields.pop("timeout", None)
        fields |= {"collection": name, "k": min(k, INT64_MAX) if type(k) is int else k}
        if "allow" in fields:
            fields["allow"] = _bytes(read_ids(fields["allow"], "allow"))
        if is_for_each(excluded := fields.get("exclude")):
            fields["exclude"] = [_bytes(read_ids(ids, "exclude")) for ids in fields["exclude"]]
        elif excluded is not None:
            fields["exclude"] = _bytes(read_ids(excluded, "exclude"))
        if isinstance(fields.get("where"), Mapping):
            fields["where"] = {key: _condition(condition) for key, condition in fields["where"].items()}

    def run(self, channel: Channel, regions: Regions, inline: bool) -> Steps[Matches]:
        queries, leading = (yield from _floats(self._queries)), self._queries.shape[:-1]
        message = Message("search", self._fields | {"dtype": queries.dtype}, {"queries": queries}, self._kind)
        reply = (yield from _transport.send(channel, regions, message, inline)).fields
        rows, width = reply["shape"]
        if rows != math.prod(leading):
            raise InvalidArgument(_STALE)

        def collect() -> list[HostView]:
            return [
                decode(reply.get("scores"), "scores", (*leading, width), "float32"),
                decode(reply.get("ids"), "ids", (*leading, width), "int64"),
                decode(reply.get("counts"), "counts", leading, "int64"),
            ]

        scores, ids, counts = yield from copying(rows * width * 12, collect)
        return matches(self._kind, scores, ids, counts, reply["version"], reply["backend"])


def matches(
    kind: Kind, scores: HostView, ids: HostView, counts: HostView, version: Any, backend: Any
) -> Matches:
    result = Matches((kind.from_host(scores), kind.from_host(ids)))
    result.counts, result.version, result.backend = kind.from_host(counts), version, backend
    if getattr(result.ids, "itemsize", 8) < 8 and ids.array.max(initial=0) >= 2**31:
        raise Unsupported(
            "queries: their library cuts ids to 32 bits; set jax_enable_x64, or pass NumPy arrays"
        )
    return result


def delete(name: str, ids: Any) -> dict[str, Any]:
    """The request's fields."""
    return {"collection": name, "ids": _bytes(read_ids(ids, "ids"))}


def fetch(name: str, ids: Any, limit: int | None, after: int | None) -> dict[str, Any]:
    """The request's fields."""
    listed = None if ids is None else _bytes(read_ids(ids, "ids"))
    return {"collection": name, "ids": listed, "limit": limit, "after": after}


def fetched(reply: Mapping[str, Any], dimension: int) -> Fetched:
    rows = len(reply["ids"]) // 8
    if len(reply["vectors"]) != rows * dimension * _dtypes.STORAGE[reply["dtype"]].itemsize:
        raise InvalidArgument(_STALE)
    vectors = decode(reply["vectors"], "vectors", (rows, dimension), reply["dtype"])
    attributes = {
        name: decode(data, name, (rows,), "int64").array for name, data in reply["attributes"].items()
    }
    ids = decode(reply["ids"], "ids", (rows,), "int64").array
    return Fetched(ids, Kind().from_host(vectors), attributes, reply["version"])


def read_vectors(vectors: Any, dimension: int, field: str) -> tuple[Kind, View]:
    """Bytes are sent without a shape, so the daemon would take one vector of twice the dimension for two."""
    if isinstance(vectors, HostView):  # read already, for several shards
        return Kind(), vectors
    numbers = _missing.refuse(vectors, field)
    if type(numbers).__module__.partition(".")[0] in ("numpy", "pandas", "pyarrow", "polars"):
        numbers = np.asarray(numbers)
        if numbers.dtype == object and numbers.ndim == 1:  # a column with a list in each cell
            numbers = list(numbers)
    view = (kind := kind_of(numbers)).view(numbers, field)
    if view.shape == (0,):
        return kind, HostView(np.empty((0, dimension), "float32"), "float32")
    if view.shape[-1:] != (dimension,):
        raise InvalidArgument(f"{field}: the last size must be the dimension, {dimension}, got {view.shape}")
    return kind, view


def read_ids(ids: Any, field: str) -> Ids:
    view = integers(list(ids) if isinstance(ids, set | frozenset) else ids, field)
    if len(view.shape) > 1:
        raise InvalidArgument(f"{field}: must be flat, got the shape {view.shape}")
    return view.array.reshape(-1)


def read_columns(attributes: Any) -> dict[str, Any]:
    if attributes is not None and not hasattr(attributes, "items"):
        raise InvalidArgument(f"attributes: must be a dict from name to integers, got {attributes!r:.60}")
    return {} if attributes is None else dict(attributes.items())


def is_for_each(exclude: Any) -> bool:
    """Whether it has a list of ids for each query."""
    if isinstance(exclude, list | tuple):
        return bool(exclude) and (is_row(exclude[0]) or isinstance(exclude[0], set | frozenset | range))
    if getattr(exclude, "dtype", None) == np.dtype(object):  # a column of lists
        return is_for_each(list(exclude))
    return getattr(exclude, "ndim", 0) == 2


def _condition(condition: Any) -> Any:
    if isinstance(condition, range) and condition and condition.step == 1:
        return {"min": condition[0], "max": condition[-1]}
    return list(condition) if isinstance(condition, set | frozenset | range) else condition


def _sent_as(dtype: str) -> str:
    return "float32" if "int" in dtype else dtype


def _floats(view: View) -> Steps[View]:
    if (dtype := _sent_as(view.dtype)) == view.dtype:
        return view
    return HostView((yield Work(lambda: view.to_host().array.astype(dtype))), dtype)


def _bytes(column: Ids) -> memoryview:
    return HostView(column, "int64").to_bytes()
