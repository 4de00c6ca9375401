"""The blocking client and the asyncio client."""

from __future__ import annotations

import asyncio
import math
import os
import random
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from . import _address, _pool, _simple_ipc, _steps
from ._arguments import checked_timeout
from ._channel import Channel
from ._collection import AsyncCollection, Collection, creation, lookup
from ._compiler import untraced
from ._draw import Sample
from ._errors import Error, InvalidArgument, TimedOut
from ._options import Options, SampleOptions
from ._regions import Regions
from ._request import SampleRequest, TopKRequest
from ._result import TopK

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

T = TypeVar("T")

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 1.0
_ASYNC_CALLS_AT_ONCE = 16
_jitter = random.SystemRandom()  # leaves the caller's seeded generator alone, and differs after a fork


class _Settings:
    def __init__(
        self,
        address: str | None = None,
        *,
        token: str | None = None,
        timeout: float | None = None,
        retries: int = 0,
        inline: bool = False,
    ) -> None:
        """Nothing is connected until the first call.

        address: `unix:PATH` or `tcp:HOST:PORT`; by default GPU_TOPK_ADDRESS, else the default sockets.
        token: for a daemon with a token file; by default GPU_TOPK_TOKEN.
        timeout: seconds for each call, retries included; by default there is no limit.
        retries: how many times to repeat a call whose failure is `retryable`, pausing longer each time.
        inline: send all data through the socket, and share no memory with the daemon.
        """
        if not isinstance(retries, int) or retries < 0:
            raise InvalidArgument(f"retries: must be an integer, 0 or more, got {retries!r}")
        token = os.environ.get("GPU_TOPK_TOKEN") if token is None else token
        self._endpoint = _pool.Endpoint(_address.candidates(address), token)
        self._timeout = checked_timeout(timeout, math.inf)
        self._retries, self._inline = retries, inline

    @property
    def address(self) -> str | None:
        """Where the daemon listens, or None if the client tries the default sockets."""
        first, *others = self._endpoint.addresses
        return None if others else first.text

    def __repr__(self) -> str:
        return f"<{type(self).__name__} for {self._endpoint!r}>"

    def _sending(self, run: Callable[[Channel, Regions, bool], _steps.Steps[T]]) -> _pool.Action[T]:
        return lambda channel, regions: run(channel, regions, self._inline)

    def _selection(
        self, x: Any, k: Any, axis: int | None, largest: bool, sorted: bool, options: Mapping[str, Any]
    ) -> _pool.Action[TopK]:
        if self._inline or not _simple_ipc.suits(x, k, axis, options):
            return self._sending(TopKRequest(x, k, axis, largest, sorted, options).run)

        def simply(channel: Channel, regions: Regions) -> _steps.Steps[TopK]:
            if result := (yield from _simple_ipc.select(channel, regions, x, k, largest, sorted, options)):
                return result
            request = TopKRequest(x, k, axis, largest, sorted, options)
            return (yield from request.run(channel, regions, inline=False))

        return simply

    def _attempts(self, action: _pool.Action[T], deadline: float) -> _steps.Steps[T]:
        longest = _FIRST_PAUSE_S
        for _ in range(self._retries):
            try:
                return (yield from _pool.use(self._endpoint, action))
            except Error as error:
                pause = _jitter.uniform(longest / 2, longest)
                if not error.retryable or time.monotonic() + pause >= deadline:
                    raise
            _pool.close_idle(self._endpoint)  # they may lead to the same failing replica
            yield _steps.Pause(pause)
            longest = min(2 * longest, _LONGEST_PAUSE_S)
        return (yield from _pool.use(self._endpoint, action))

    def _timed_out(self, seconds: float) -> TimedOut:
        return TimedOut(f"no reply from {self._endpoint!r} within {seconds:g} s")


class Client(_Settings):
    """A client of gpu-topkd. Threads may share it, and it may be pickled or used after a fork."""

    @untraced
    def topk(
        self,
        x: Any,
        k: Any,
        axis: int | None = None,
        largest: bool = True,
        sorted: bool = True,
        **options: Unpack[Options],
    ) -> TopK:
        """The k largest elements of x along an axis (by default the last), as `(values, indices)`.

        x is a NumPy array, a PyTorch tensor, any DLPack producer, or a list of numbers or of such lists. It
        must not change during the call. k is one integer or one for each row, and may exceed a row's length.
        The best comes first, and of equal elements the one with the smaller index. `Options` has the rest.
        """
        return self._run(self._selection(x, k, axis, largest, sorted, options), options.get("timeout"))

    @untraced
    def sample(self, x: Any, **options: Unpack[SampleOptions]) -> Sample:
        """Draws one element from each row of logits, along the last axis. `SampleOptions` has the settings.

        With a `seed`, the result is the same on every device and in any batch.
        """
        return self._run(self._sending(SampleRequest(x, options).run), options.get("timeout"))

    @untraced
    def create(
        self,
        name: str,
        dimension: int,
        metric: str,
        *,
        dtype: Any = "float32",
        attributes: Iterable[str] = (),
    ) -> Collection:
        """Makes a collection, or gives the one that has this name and these settings already.

        metric: "dot", "cosine", or "l2", which is the squared distance.
        dtype: what is stored: float32, float16 or bfloat16.
        attributes: names for integers that every vector has, and by which a search can filter.
        """
        return Collection(self, self._run(creation(name, dimension, metric, dtype, attributes)))

    @untraced
    def collection(self, name: str) -> Collection:
        """A collection that exists."""
        return Collection(self, self._run(lookup(name)))

    @untraced
    def collections(self) -> list[dict[str, Any]]:
        """A description of each collection, by name."""
        return list(self._run(_pool.call("collections")))

    @untraced
    def drop(self, name: str) -> bool:
        """Removes a collection with all its vectors. Returns whether there was one."""
        return bool(self._run(_pool.call("drop", {"collection": name})))

    @untraced
    def ping(self) -> None:
        """Returns if the daemon answers."""
        self._run(_pool.call("ping"))

    @untraced
    def info(self) -> dict[str, Any]:
        """The daemon's version, backends, devices and limits."""
        return dict(self._run(_pool.call("info")))

    @untraced
    def stats(self) -> dict[str, Any]:
        """The daemon's counters."""
        return dict(self._run(_pool.call("stats")))

    @untraced
    def close(self) -> None:
        """Frees the idle connections to this daemon, and their memory. A later call connects again."""
        _pool.close_idle(self._endpoint)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, action: _pool.Action[T], timeout: float | None = None) -> T:
        seconds = checked_timeout(timeout, self._timeout)
        deadline = time.monotonic() + seconds
        try:
            return _steps.run(self._attempts(action, deadline), deadline)
        except _steps.Expired:
            raise self._timed_out(seconds) from None


class AsyncClient(_Settings):
    """`Client` for asyncio. Up to 16 calls run at once and the rest wait. Any call may be cancelled."""

    _turns: tuple[asyncio.AbstractEventLoop, asyncio.Semaphore] | None = None

    async def topk(
        self,
        x: Any,
        k: Any,
        axis: int | None = None,
        largest: bool = True,
        sorted: bool = True,
        **options: Unpack[Options],
    ) -> TopK:
        """As `Client.topk`. Large copies, and waiting for a CUDA stream, are done off the event loop."""
        return await self._run(self._selection(x, k, axis, largest, sorted, options), options.get("timeout"))

    async def sample(self, x: Any, **options: Unpack[SampleOptions]) -> Sample:
        """As `Client.sample`."""
        return await self._run(self._sending(SampleRequest(x, options).run), options.get("timeout"))

    async def create(
        self,
        name: str,
        dimension: int,
        metric: str,
        *,
        dtype: Any = "float32",
        attributes: Iterable[str] = (),
    ) -> AsyncCollection:
        """As `Client.create`."""
        return AsyncCollection(self, await self._run(creation(name, dimension, metric, dtype, attributes)))

    async def collection(self, name: str) -> AsyncCollection:
        """As `Client.collection`."""
        return AsyncCollection(self, await self._run(lookup(name)))

    async def collections(self) -> list[dict[str, Any]]:
        """As `Client.collections`."""
        return list(await self._run(_pool.call("collections")))

    async def drop(self, name: str) -> bool:
        """As `Client.drop`."""
        return bool(await self._run(_pool.call("drop", {"collection": name})))

    async def ping(self) -> None:
        """As `Client.ping`."""
        await self._run(_pool.call("ping"))

    async def info(self) -> dict[str, Any]:
        """As `Client.info`."""
        return dict(await self._run(_pool.call("info")))

    async def stats(self) -> dict[str, Any]:
        """As `Client.stats`."""
        return dict(await self._run(_pool.call("stats")))

    async def close(self) -> None:
        """As `Client.close`."""
        _pool.close_idle(self._endpoint)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_turns": None}

    async def _run(self, action: _pool.Action[T], timeout: float | None = None) -> T:
        seconds = checked_timeout(timeout, self._timeout)
        call = self._run_in_turn(action, time.monotonic() + seconds)
        try:
            return await asyncio.wait_for(call, None if seconds == math.inf else seconds)
        except asyncio.TimeoutError:
            raise self._timed_out(seconds) from None

    async def _run_in_turn(self, action: _pool.Action[T], deadline: float) -> T:
        loop, turns = asyncio.get_running_loop(), self._turns
        if turns is None or turns[0] is not loop:  # a semaphore belongs to one loop
            turns = self._turns = loop, asyncio.Semaphore(_ASYNC_CALLS_AT_ONCE)
        async with turns[1]:
            return await _steps.run_async(self._attempts(action, deadline))
