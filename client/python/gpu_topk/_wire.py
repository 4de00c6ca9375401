"""MessagePack-RPC messages to and from bytes. No I/O."""

import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgpack

from ._errors import InvalidArgument, ProtocolError, TooLarge

UNKNOWN_ID = 2**32 - 1  # the id of a failure that the daemon could not tie to a request
_MAX_BIN_BYTES = 2**32 - 1
_REQUEST, _REPLY = 0, 1
_BIN32 = 0xC6
_OWN_PIECE_BYTES = 4096


class Reply(NamedTuple):
    id: int
    failure: str | None
    result: Any


def _as_builtin(value: Any) -> Any:
    if isinstance(value, int):
        raise OverflowError(f"{value} does not fit in 64 bits")
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"cannot send a {type(value).__name__}")


def encode(request_id: int, method: str, params: Mapping[str, Any]) -> list[memoryview]:
    """The pieces of a request. A large memoryview among the params becomes a piece without being copied."""
    packer = msgpack.Packer(default=_as_builtin)
    head = bytearray(packer.pack_array_header(4))
    head += packer.pack(_REQUEST) + packer.pack(request_id) + packer.pack(method)
    head += packer.pack_array_header(1) + packer.pack_map_header(len(params))
    pieces = []
    for name, value in params.items():
        head += packer.pack(name)
        if isinstance(value, memoryview) and value.nbytes >= _OWN_PIECE_BYTES:
            if value.nbytes > _MAX_BIN_BYTES:
                raise TooLarge(f"{name}: {value.nbytes} bytes do not fit in a message; use a Unix socket")
            pieces += [memoryview(head + struct.pack(">BI", _BIN32, value.nbytes)), value]
            head = bytearray()
            continue
        try:
            head += packer.pack(value)
        except (TypeError, ValueError, OverflowError) as error:
            raise InvalidArgument(f"{name}: {error}") from None
    return [*pieces, memoryview(head)] if head else pieces


class ReplyReader:
    """Collects one reply, however its bytes are split."""

    def __init__(self) -> None:
        self._unpacker = msgpack.Unpacker(read_size=4096, max_buffer_size=0, unicode_errors="replace")

    def feed(self, data: memoryview) -> Reply | None:
        try:
            self._unpacker.feed(data)
            message = self._unpacker.unpack()
        except msgpack.OutOfData:
            return None
        except msgpack.BufferFull:
            raise TooLarge("the reply does not fit in a message; use a Unix socket") from None
        except (ValueError, TypeError, msgpack.UnpackException):
            message = None
        match message:
            case [kind, int(reply_id), None | str() as failure, result] if kind == _REPLY:
                return Reply(reply_id, failure, result)
        raise ProtocolError("the answer is not a MessagePack-RPC reply; is that address a gpu-topkd?")
