"""A client's handle on one collection."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import _dtypes, _pool, _vectors
from ._channel import Channel
from ._compiler import untraced
from ._errors import InvalidArgument, NotFound
from ._options import SearchOptions
from ._regions import Regions
from ._steps import Steps
from ._vectors import Fetched, Matches, Search, Upsert

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._client import AsyncClient, Client

C = TypeVar("C", "Client", "AsyncClient")


class _Handle(Generic[C]):
    """It holds no connection, and may be shared and pickled as its client may."""

    def __init__(self, client: C, description: Mapping[str, Any]) -> None:
        self._client: C = client
        self.name: str = description["name"]
        self.dimension: int = description["dimension"]
        self.metric: str = description["metric"]
        self.dtype: str = description["dtype"]
        self.attributes: list[str] = description["attributes"]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}: {self.dimension} x {self.dtype}, {self.metric}>"

    def _search(self, queries: Any, k: int, options: Mapping[str, Any]) -> _pool.Action[Matches]:
        return self._client._sending(Search(self.name, self.dimension, queries, k, options).run)


class Collection(_Handle["Client"]):
    """Vectors that a daemon keeps, each under an id. `Client.create` and `Client.collection` give one."""

    @untraced
    def upsert(
        self,
        ids: Any,
        vectors: Any,
        attributes: Mapping[str, Any] | None = None,
        *,
        atomic: bool = False,
        timeout: float | None = None,
    ) -> dict[str, int]:
        """Adds the vectors, or replaces those that have these ids. Returns the new `count` and `version`.

        attributes: for each that the collection declares, one integer, or one for each vector.
        atomic: send one write whatever its size. Otherwise more than 256 MiB, or than the daemon takes in a
            request, goes in parts, each of which is a write of its own.
        """
        upsert = Upsert(self.name, self.dimension, ids, vectors, attributes, atomic)
        with upsert.telling_progress():
            return self._client._run(self._client._sending(upsert.run), timeout)

    @untraced
    def search(self, queries: Any, k: int, **options: Unpack[SearchOptions]) -> Matches:
        """Exactly the best k vectors for each query, as `(scores, ids)`. Queries lie along the last axis."""
        return self._client._run(self._search(queries, k, options), options.get("timeout"))

    @untraced
    def delete(self, ids: Any, *, timeout: float | None = None) -> dict[str, int]:
        """Returns how many were `deleted`, and the new `count` and `version`. An unknown id is no error."""
        return dict(self._client._run(_pool.call("delete", _vectors.delete(self.name, ids)), timeout))

    @untraced
    def fetch(
        self,
        ids: Any = None,
        *,
        limit: int | None = None,
        after: int | None = None,
        timeout: float | None = None,
    ) -> Fetched:
        """Those of `ids` that exist, in that order; or the first `limit` by rising id above `after`."""
        action = _pool.call("fetch", _vectors.fetch(self.name, ids, limit, after))
        return _vectors.fetched(self._client._run(action, timeout), self.dimension)

    @untraced
    def describe(self) -> dict[str, Any]:
        """Its entry in `Client.collections`, with its `count` and `version` of now."""
        return self._client._run(lookup(self.name))


class AsyncCollection(_Handle["AsyncClient"]):
    """`Collection` for asyncio. A write that is cancelled may have been applied."""

    async def upsert(
        self,
        ids: Any,
        vectors: Any,
        attributes: Mapping[str, Any] | None = None,
        *,
        atomic: bool = False,
        timeout: float | None = None,
    ) -> dict[str, int]:
        """As `Collection.upsert`."""
        upsert = Upsert(self.name, self.dimension, ids, vectors, attributes, atomic)
        with upsert.telling_progress():
            return await self._client._run(self._client._sending(upsert.run), timeout)

    async def search(self, queries: Any, k: int, **options: Unpack[SearchOptions]) -> Matches:
        """As `Collection.search`."""
        return await self._client._run(self._search(queries, k, options), options.get("timeout"))

    async def delete(self, ids: Any, *, timeout: float | None = None) -> dict[str, int]:
        """As `Collection.delete`."""
        return dict(await self._client._run(_pool.call("delete", _vectors.delete(self.name, ids)), timeout))

    async def fetch(
        self,
        ids: Any = None,
        *,
        limit: int | None = None,
        after: int | None = None,
        timeout: float | None = None,
    ) -> Fetched:
        """As `Collection.fetch`."""
        action = _pool.call("fetch", _vectors.fetch(self.name, ids, limit, after))
        return _vectors.fetched(await self._client._run(action, timeout), self.dimension)

    async def describe(self) -> dict[str, Any]:
        """As `Collection.describe`."""
        return await self._client._run(lookup(self.name))


def creation(
    name: str, dimension: int, metric: str, dtype: Any, attributes: Iterable[str]
) -> _pool.Action[Any]:
    if isinstance(attributes, str | set | frozenset) or not isinstance(attributes, Iterable):
        raise InvalidArgument(f"attributes: must be a list of names, in an order, got {attributes!r}")
    settings = {"dimension": dimension, "metric": metric, "dtype": _dtypes.name_of(dtype, "dtype")}
    return _pool.call("create", {"collection": name, **settings, "attributes": list(attributes)})


def lookup(name: str) -> _pool.Action[dict[str, Any]]:
    def describe(channel: Channel, _: Regions) -> Steps[dict[str, Any]]:
        for description in (yield from channel.call("collections", {})):
            if description["name"] == name:
                return dict(description)
        # The daemon says why there is none, as when the collection's file is damaged.
        yield from channel.call("fetch", _vectors.fetch(name, [], None, None))
        raise NotFound(f"collection: there is none called {name!r}")

    return describe
