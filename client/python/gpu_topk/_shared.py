"""Memory that the daemon can map: sealed memfds, and arrays that lie in them."""

import contextlib
import ctypes
import fcntl
import itertools
import math
import mmap
import operator
import os
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _dtypes
from ._errors import InvalidArgument

# Linux's values. Some Pythons are built without these names and without os.memfd_create.
_MFD_CLOEXEC, _MFD_ALLOW_SEALING = 1, 2
_F_ADD_SEALS = 1033
_F_SEAL_SEAL, _F_SEAL_SHRINK, _F_SEAL_GROW = 1, 2, 4

_serials = itertools.count()
_lent: dict[int, "weakref.ref[Segment]"] = {}  # the segments behind callers' arrays, by serial


def _memfd_create(name: str, flags: int) -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create(name, flags)
    fd: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), flags)
    if fd < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return fd


class Segment(mmap.mmap):
    """A mapped memfd. It lasts as long as any array in it, and its pages as long as any process maps them."""

    fd: int
    address: int
    serial: int

    @classmethod
    def create(cls, size: int) -> "Segment":
        size = max(1, -(-size // mmap.PAGESIZE)) * mmap.PAGESIZE
        fd = _memfd_create("gpu-topk", _MFD_CLOEXEC | _MFD_ALLOW_SEALING)
        try:
            os.ftruncate(fd, size)
            fcntl.fcntl(fd, _F_ADD_SEALS, _F_SEAL_SEAL | _F_SEAL_SHRINK | _F_SEAL_GROW)
            segment = cls(fd, size)
        except BaseException:
            os.close(fd)
            raise
        weakref.finalize(segment, os.close, fd)
        segment.fd, segment.serial = fd, next(_serials)
        segment.address = np.frombuffer(segment, np.uint8).ctypes.data
        return segment

    def array(self, offset: int, shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray[Any]:
        return np.frombuffer(self, dtype, math.prod(shape), offset).reshape(shape)


def find(array: NDArray[Any]) -> Segment | None:
    """The segment from `shared_empty` in which the array starts, if any."""
    if _lent:
        address = array.ctypes.data
        for reference in _lent.copy().values():
            segment = reference()
            if segment is not None and 0 <= address - segment.address < len(segment):
                return segment
    return None


def shared_empty(shape: int | Sequence[int], dtype: Any = "float32") -> NDArray[Any]:
    """A NumPy array that a local daemon reads where it lies, with no copy.

    So are its slices and `torch.from_numpy` of it. It works with any client, and is freed like any array.
    After a fork, parent and child see each other's writes to it.
    """
    sizes = [operator.index(size) for size in np.atleast_1d(shape)]
    if any(size < 0 for size in sizes):
        raise InvalidArgument(f"shape: sizes must be 0 or more, got {shape}")
    with contextlib.suppress(TypeError):
        dtype = np.dtype(dtype)
    element = _dtypes.numpy_dtype(_dtypes.name_of(dtype, "dtype"))
    segment = Segment.create(math.prod(sizes) * element.itemsize)
    serial, lent = segment.serial, _lent
    lent[serial] = weakref.ref(segment, lambda _: lent.pop(serial))
    return segment.array(0, sizes, element)


def shared_copy(array: ArrayLike) -> NDArray[Any]:
    """A copy of the array, made with `shared_empty`."""
    if isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array):
        raise InvalidArgument(
            "array: a copy would lose which elements are masked; copy its .data and pass mask="
        )
    source = np.asarray(array)
    copy = shared_empty(source.shape, source.dtype)
    copy[...] = source
    return copy
