"""The process's connections, kept between calls so that their shared memory is reused.

A call has a connection to itself. Clients with the same address and token draw on one pool, so a client
that is made for a single call is as fast as one that is kept. There is no lock, which a fork could leave
held: every change to a pool is one atomic operation on a deque.
"""

import collections
import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from ._address import Address
from ._channel import Channel
from ._errors import Error
from ._regions import Regions
from ._steps import Steps

T = TypeVar("T")
Action = Callable[[Channel, Regions], Steps[T]]

_MAX_IDLE_S = 60.0
# After any other failure the daemon may be closing the connection, or another may do better.
_HARMLESS = frozenset(
    {"invalid_argument", "deadline_exceeded", "unsupported", "unknown_method"}
    | {"not_found", "already_exists", "permission_denied", "resource_exhausted"}
)


class Endpoint(NamedTuple):
    addresses: tuple[Address, ...]
    token: str | None

    def __repr__(self) -> str:
        return " or ".join(address.text for address in self.addresses)  # never the token


class _Connection:
    def __init__(self) -> None:
        self.channel = Channel()
        self.regions = Regions(self.channel)
        self.idle_since = 0.0
        self.pid = os.getpid()
        _everyone.add(self)

    def retire(self) -> None:
        """Ends the connection without blocking, whatever the daemon is doing with its memory.

        Shared memory needs no care, since the daemon's mapping keeps the pages from being reused. Device
        memory would go back to an allocator, so a thread holds it until the daemon has finished.
        """
        if self.regions.uses_gpu():
            threading.Thread(target=self._drain_and_close, name="gpu-topk-retire", daemon=True).start()
        else:
            self.close()

    def close(self) -> None:
        self.channel.close()
        self.regions.forget()

    def _drain_and_close(self) -> None:
        self.channel.drain()
        self.close()


_everyone: "weakref.WeakSet[_Connection]" = weakref.WeakSet()
_idle: dict[Endpoint, collections.deque[_Connection]] = {}


def call(method: str, params: Mapping[str, Any] | None = None) -> Action[Any]:
    """The action for a request that shares no memory."""
    return lambda channel, _: channel.call(method, params or {})


def use(endpoint: Endpoint, action: Action[T]) -> Steps[T]:
    """Runs the action on a connection, which is used again only if the action ends in a known state."""
    connection, reusable = _take(endpoint), False
    fresh = connection is None
    connection = connection or _Connection()
    try:
        if fresh:
            yield from connection.channel.connect(endpoint.addresses)
            if endpoint.token:
                yield from connection.channel.call("auth", {"token": endpoint.token})
        try:
            result = yield from action(connection.channel, connection.regions)
        except Error as error:
            reusable = error.code in _HARMLESS and connection.channel.in_step
            raise
        with contextlib.suppress(Error):  # the result stands even if the daemon goes now
            yield from connection.regions.tidy()
            reusable = True
        return result
    finally:
        if reusable:
            _put_back(endpoint, connection)
        else:
            connection.retire()


def close_idle(endpoint: Endpoint) -> None:
    while connection := _take(endpoint):
        connection.retire()


def _take(endpoint: Endpoint) -> _Connection | None:
    """The idle connection used last, passing over any that the daemon has closed."""
    with contextlib.suppress(KeyError, IndexError):
        while True:
            connection = _idle[endpoint].pop()
            if connection.pid != os.getpid():  # forked by C code, which skips Python's fork handlers
                connection.close()
            elif connection.channel.is_quiet():
                return connection
            else:
                connection.retire()
    return None


def _put_back(endpoint: Endpoint, connection: _Connection) -> None:
    connection.regions.on_gpu.clear()
    connection.idle_since = now = time.monotonic()
    idle = _idle.setdefault(endpoint, collections.deque())
    idle.append(connection)
    with contextlib.suppress(IndexError):
        if now - idle[0].idle_since > _MAX_IDLE_S:  # left over from a burst
            idle.popleft().retire()


def _after_fork() -> None:
    """The child lets go of its copies of the sockets, which leaves the parent's connections as they are."""
    _idle.clear()
    for connection in list(_everyone):
        connection.close()


os.register_at_fork(after_in_child=_after_fork)
