"""A non-blocking socket to the daemon, with one request on it at a time."""

import errno
import os
import socket
import struct
from collections.abc import Mapping, Sequence
from typing import Any

from . import _wire
from ._address import Address
from ._errors import CannotConnect, ConnectionLost, ProtocolError, from_failure
from ._steps import Pause, Ready, Steps, Work

GPU_SPIN_S = 0.0005
"""A reply about memory on a GPU usually comes within this, and polling for it saves a wake-up."""

_RECEIVE_BYTES = 1 << 18
_BACKLOG_PAUSE_S = 0.005
_WRITES = frozenset({"create", "drop", "upsert", "delete"})
# A host that vanishes without a word is noticed after a minute, where the system's default takes two hours.
_KEEPALIVE = {socket.TCP_KEEPIDLE: 30, socket.TCP_KEEPINTVL: 10, socket.TCP_KEEPCNT: 3}


class Channel:
    """Used by one call at a time."""

    _sock: socket.socket | None = None

    def __init__(self) -> None:
        self._inbox = memoryview(bytearray(_RECEIVE_BYTES))
        self._last_id = 0
        self._peer = ""
        self._max_request_size = 0
        self.local = False
        """Whether this is a Unix socket, on which memory can be attached."""
        self.in_step = False
        """Whether every request has had its reply, so that the next may be sent."""

    def connect(self, addresses: Sequence[Address]) -> Steps[None]:
        causes = []
        for address in addresses:
            try:
                yield from self._connect_to(address)
            except (OSError, UnicodeError) as error:
                causes.append(f"{address.text} ({getattr(error, 'strerror', None) or error})")
            else:
                self._peer, self.local, self.in_step = address.text, bool(address.path), True
                return
        raise CannotConnect(
            f"cannot connect to {' or '.join(causes)}; start a daemon with `gpu-topkd`, "
            "or set GPU_TOPK_ADDRESS to where one listens"
        )

    def call(
        self, method: str, params: Mapping[str, Any], fd: int | None = None, spin_s: float = 0.0
    ) -> Steps[Any]:
        """Sends a request, with the descriptor if there is one, and returns its result."""
        self._last_id = (self._last_id + 1) % _wire.UNKNOWN_ID
        pieces = _wire.encode(self._last_id, method, params)
        self.in_step = False
        try:
            sent = yield from self._send(pieces, fd)
            reply = yield from self._receive(spin_s)
        except OSError as error:
            lost = ConnectionLost(f"lost the connection to {self._peer}: {error.strerror or error}")
            if method in _WRITES:  # a second one could undo what another client has written since
                lost.retryable, lost.args = False, (f"{lost}; the {method} may have been applied",)
            raise lost from None
        if reply.id != self._last_id and not (reply.id == _wire.UNKNOWN_ID and reply.failure):
            raise ProtocolError(f"got a reply to request {reply.id} in place of {self._last_id}")
        self.in_step = sent and reply.id == self._last_id
        if reply.failure is not None:
            raise from_failure(reply.failure)
        return reply.result

    def max_request_size(self) -> Steps[int]:
        if not self._max_request_size:
            self._max_request_size = (yield from self.call("info", {}))["limits"]["max_request_size"]
        return self._max_request_size

    def is_quiet(self) -> bool:
        """Whether an idle channel is still open, with nothing unasked-for to read."""
        try:
            self._socket.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def drain(self) -> None:
        """Blocks until the daemon has finished all that it was sent, and has closed its end."""
        try:
            self._socket.shutdown(socket.SHUT_WR)
            self._socket.setblocking(True)
            while self._socket.recv_into(self._inbox):
                pass
        except OSError:
            pass  # the daemon has gone already

    def close(self) -> None:
        self.in_step = False
        if self._sock:
            self._sock.close()

    __del__ = close

    @property
    def _socket(self) -> socket.socket:
        assert self._sock, "not connected"
        return self._sock

    def _connect_to(self, address: Address) -> Steps[None]:
        if address.path:
            yield from self._open(socket.AF_UNIX, address.path)
            return
        found = yield Work(lambda: socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM))
        for left, (family, _, _, _, target) in enumerate(found, 1 - len(found)):
            try:
                yield from self._open(family, target)
                break
            except OSError:
                if not left:
                    raise
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in _KEEPALIVE.items():
            self._socket.setsockopt(socket.IPPROTO_TCP, option, value)

    def _open(self, family: int, target: Any) -> Steps[None]:
        self.close()
        self._sock = sock = socket.socket(family, socket.SOCK_STREAM)
        sock.setblocking(False)
        while (code := sock.connect_ex(target)) == errno.EAGAIN:  # a Unix listener's backlog is full
            yield Pause(_BACKLOG_PAUSE_S)
        if code == errno.EINPROGRESS:
            yield Ready(sock, writing=True)
            code = sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        if code:
            raise OSError(code, os.strerror(code))

    def _send(self, pieces: list[memoryview], fd: int | None) -> Steps[bool]:
        """Returns False if the daemon closed its end early. It may have said why, so the caller reads on."""
        rights = [] if fd is None else [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", fd))]
        while pieces:
            try:
                sent = self._socket.sendmsg(pieces, rights, socket.MSG_NOSIGNAL)
            except BlockingIOError:
                yield Ready(self._socket, writing=True)
                continue
            except ConnectionError:
                return False
            rights = []
            while pieces and sent >= pieces[0].nbytes:
                sent -= pieces.pop(0).nbytes
            if pieces:
                pieces[0] = pieces[0][sent:]
        return True

    def _receive(self, spin_s: float) -> Steps[_wire.Reply]:
        reader = _wire.ReplyReader()
        while True:
            yield Ready(self._socket, spin_s=spin_s)
            try:
                size = self._socket.recv_into(self._inbox)
            except BlockingIOError:
                continue
            if not size:
                raise ConnectionError("it was closed before the reply came")
            if reply := reader.feed(self._inbox[:size]):
                return reply
