"""Where an array's elements lie, whichever library owns them."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._cuda import Gpu
from ._dtypes import STORAGE


@dataclasses.dataclass(slots=True)
class HostView:
    array: NDArray[Any]
    """Of the storage type for `dtype`, in either byte order."""
    dtype: str

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def strides(self) -> tuple[int, ...]:
        return self.array.strides

    def with_last(self, axis: int) -> "HostView":
        if axis == self.array.ndim - 1:
            return self
        return HostView(self.array.transpose(_moved_last(range(self.array.ndim), axis)), self.dtype)

    def with_last_at(self, axis: int) -> "HostView":
        """The reverse of `with_last`."""
        return (
            self if axis == self.array.ndim - 1 else HostView(np.moveaxis(self.array, -1, axis), self.dtype)
        )

    def broadcast_to(self, shape: tuple[int, ...]) -> "HostView":
        return HostView(np.broadcast_to(self.array, shape), self.dtype)

    def first_row(self) -> "HostView":
        return HostView(self.array[(0,) * (self.array.ndim - 1)], self.dtype)

    def part(self, start: int, end: int) -> "HostView":
        """A range of the first axis."""
        return HostView(self.array[start:end], self.dtype)

    def to_host(self) -> "HostView":
        return self

    def to_bytes(self) -> memoryview:
        """Row-major and little-endian; a copy only if the array is not that already."""
        return np.ascontiguousarray(self.array, STORAGE[self.dtype]).reshape(-1).view(np.uint8).data


@dataclasses.dataclass(slots=True)
class DeviceView:
    gpu: Gpu
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""
    dtype: str
    stream: int
    """The elements are valid once the work on this stream is done."""
    owner: object
    """Keeps the memory allocated."""

    def with_last(self, axis: int) -> "DeviceView":
        shape, strides = _moved_last(self.shape, axis), _moved_last(self.strides, axis)
        return dataclasses.replace(self, shape=shape, strides=strides)

    def part(self, start: int, end: int) -> "DeviceView":
        address = self.address + start * self.strides[0]
        return dataclasses.replace(self, address=address, shape=(end - start, *self.shape[1:]))

    def to_host(self) -> HostView:
        """Blocks until the elements, and any gaps between them, have been copied."""
        storage = STORAGE[self.dtype]
        low, high = extent(self.shape, self.strides, storage.itemsize)
        memory = np.empty(high - low, np.uint8)
        self.gpu.copy(memory.ctypes.data, self.address + low, high - low, self.stream)
        self.gpu.synchronize(self.stream)
        return HostView(np.ndarray(self.shape, storage, memory, -low, self.strides), self.dtype)


View = HostView | DeviceView


@dataclasses.dataclass(slots=True)
class LibraryView:
    """An array that stays with its library, which alone rearranges it. It may be a compiler's stand-in."""

    library: Any
    """A module with NumPy's functions."""
    array: Any
    dtype: str

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def strides(self) -> tuple[int, ...]:
        """In the library's own unit: bytes for CuPy, elements for PyTorch. JAX has none."""
        if hasattr(self.array, "stride"):
            return tuple(self.array.stride())
        return tuple(getattr(self.array, "strides", (1,) * self.array.ndim))

    def with_last(self, axis: int) -> "LibraryView":
        if axis == self.array.ndim - 1:
            return self
        move = getattr(self.library, "movedim", self.library.moveaxis)  # torch.vmap refuses the latter
        return LibraryView(self.library, move(self.array, axis, -1), self.dtype)

    def broadcast_to(self, shape: tuple[int, ...]) -> "LibraryView":
        return LibraryView(self.library, self.library.broadcast_to(self.array, shape), self.dtype)

    def first_row(self) -> "LibraryView":
        return LibraryView(self.library, self.array[(0,) * (self.array.ndim - 1)], self.dtype)


def _moved_last(items: Sequence[int], axis: int) -> tuple[int, ...]:
    return (*items[:axis], *items[axis + 1 :], items[axis])


def dense_strides(shape: Sequence[int], itemsize: int) -> tuple[int, ...]:
    return tuple(math.prod(shape[i + 1 :]) * itemsize for i in range(len(shape)))


def extent(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> tuple[int, int]:
    """The first byte that an array touches and the one past its last, counted from its first element."""
    if 0 in shape:
        return 0, 0
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches) + itemsize


def dense_size(view: View) -> int:
    return math.prod(view.shape) * STORAGE[view.dtype].itemsize


def row_stride(view: View | LibraryView) -> int | None:
    """Elements from row to row, if the rows are contiguous, evenly spaced and rising; else None."""
    return stride_of_rows(view.shape, view.strides, STORAGE[view.dtype].itemsize)


def stride_of_rows(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> int | None:
    n = shape[-1]
    if n > 1 and strides[-1] != itemsize:
        return None
    leading = [axis for axis in zip(shape[:-1], strides[:-1], strict=True) if axis[0] > 1]
    step = expected = leading[-1][1] if leading else n * itemsize
    for size, stride in reversed(leading):
        if stride != expected:
            return None
        expected *= size
    return step // itemsize if step % itemsize == 0 and step >= n * itemsize else None
