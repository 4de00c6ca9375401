"""The calls of libgputopk with which the search benchmark fills collections, through ctypes."""

import contextlib
import ctypes
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_int64, c_size_t, c_uint32, c_uint64, c_void_p, sizeof
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rig import BenchError

FLOAT32 = 3
METRICS = {"dot": 1, "cosine": 2, "l2": 3}
ATTRIBUTE = "rank"  # the one that every collection has
TIMEOUT_MS = 30_000


class Config(ctypes.Structure):
    _fields_ = (("address", c_char_p), ("token", c_char_p), ("timeout_ms", c_uint32), ("rest", c_uint32 * 5))


class Settings(ctypes.Structure):
    _fields_ = (
        ("dimension", c_int64),
        ("metric", c_uint32),
        ("dtype", c_uint32),
        ("attributes", POINTER(c_char_p)),
        ("attribute_count", c_int64),
    )


class Attribute(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("values", c_void_p))


class Vectors(ctypes.Structure):
    _fields_ = (
        ("count", c_int64),
        ("dimension", c_int64),
        ("ids", c_void_p),
        ("data", c_void_p),
        ("attributes", POINTER(Attribute)),
        ("attribute_count", c_uint32),
        ("dtype", c_uint32),
    )


def sized(struct: ctypes.Structure) -> tuple[Any, c_size_t]:
    return byref(struct), c_size_t(sizeof(struct))


def describe(ids: NDArray[np.int64], data: NDArray[np.float32], ranks: NDArray[np.int64]) -> Vectors:
    """It borrows the arrays, which are contiguous."""
    attribute = ctypes.pointer(Attribute(ATTRIBUTE.encode(), ranks.ctypes.data))
    return Vectors(*data.shape, ids.ctypes.data, data.ctypes.data, attribute, 1, FLOAT32)


class Client:
    def __init__(self, library: Path, address: str) -> None:
        self.library = ctypes.CDLL(str(library.resolve()))
        self.library.gputopk_last_error.restype = c_char_p
        self.library.gputopk_pending.restype = c_size_t
        self.handle = c_void_p()
        config = Config(address.encode(), None, TIMEOUT_MS)
        self.check(self.library.gputopk_connect_sized(*sized(config), byref(self.handle)))

    def check(self, status: int) -> None:
        if status:
            raise BenchError(self.library.gputopk_last_error().decode())

    def call(self, name: str, *arguments: object) -> None:
        self.check(getattr(self.library, f"gputopk_{name}")(self.handle, *arguments))

    def close(self) -> None:
        self.library.gputopk_close(self.handle)

    @contextlib.contextmanager
    def buffer(self, rows: int, dimension: int) -> Iterator[NDArray[np.float32]]:
        """Shared memory. After a failure it lasts as long as the client."""
        address = c_void_p()
        self.call("buffer_alloc", c_size_t(rows * dimension * 4), byref(address))
        yield np.ctypeslib.as_array(ctypes.cast(address, POINTER(ctypes.c_float)), (rows, dimension))
        self.call("buffer_free", address)

    def create(self, name: str, dimension: int, metric: str) -> None:
        settings = Settings(dimension, METRICS[metric], FLOAT32, (c_char_p * 1)(ATTRIBUTE.encode()), 1)
        self.call("create_sized", name.encode(), *sized(settings), None)

    def drop(self, name: str) -> None:
        self.call("drop", name.encode(), None)

    def upsert(self, name: str, vectors: Vectors) -> None:
        self.call("upsert_sized", name.encode(), *sized(vectors), None)

    def submit_upsert(self, name: str, vectors: Vectors) -> None:
        self.call("submit_upsert_sized", name.encode(), *sized(vectors), c_uint64())

    def collect_until(self, pending: int) -> None:
        while self.library.gputopk_pending(self.handle) > pending:
            self.call("collect", None, None)

    def search_once(self, name: str, query: NDArray[np.float32]) -> None:
        sizes = c_int64(1), c_int64(query.size), c_int64(1)
        self.call(
            "search_sized",
            name.encode(),
            c_void_p(query.ctypes.data),
            FLOAT32,
            *sizes,
            None,
            c_size_t(),
            None,
        )
