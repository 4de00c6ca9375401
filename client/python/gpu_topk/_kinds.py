"""The array libraries: how to read their arrays, and how to make results of the same kind.

None is imported here. If the caller has one of its arrays, it is loaded already.
"""

import contextlib
import dataclasses
import sys
from typing import Any

import numpy as np

from . import _cuda, _dlpack, _dtypes
from ._errors import InvalidArgument, Unsupported
from ._views import DeviceView, HostView, View, dense_size, dense_strides, row_stride


class Kind:
    """NumPy, which also serves whatever `numpy.asarray` accepts."""

    def view(self, array: Any, field: str) -> View:
        try:
            host = np.asarray(array)
        except ValueError as error:
            raise InvalidArgument(f"{field}: {error}") from None
        dtype = _dtypes.name_of(host.dtype, field)
        storage = _dtypes.STORAGE[dtype]
        return HostView(host.view(storage if host.dtype.isnative else storage.newbyteorder(">")), dtype)

    def compact(self, rows: View, force: bool = False) -> View:
        """Copies rows on their GPU if the library can, and if they have no `row_stride` or `force` is set."""
        return rows

    def from_host(self, result: HostView) -> Any:
        """Takes over a contiguous, writable array."""
        return result.array.view(_dtypes.numpy_dtype(result.dtype))

    def from_device(self, result: DeviceView, axis: int) -> Any:
        """Copies a contiguous array, moving its last axis to `axis`. It is read until `stream` is done."""
        raise NotImplementedError

    def stream(self) -> int:
        return _cuda.LEGACY_STREAM


class TorchKind(Kind):
    def __init__(self, device: Any) -> None:
        self.torch, self.device = sys.modules["torch"], device
        self.on_gpu = device.type == "cuda" and not self.torch.version.hip

    def view(self, array: Any, field: str) -> View:
        if array.layout != self.torch.strided or array.is_nested or array.is_meta:
            raise InvalidArgument(f"{field}: must be a dense tensor that holds its data")
        dtype = _dtypes.name_of(array.dtype, field)
        storage = _dtypes.STORAGE[dtype]
        tensor = array.detach().resolve_neg()
        if not self.on_gpu:
            bits = getattr(self.torch, f"int{storage.itemsize * 8}")
            return HostView(tensor.cpu().view(bits).numpy().view(storage), dtype)
        gpu = _cuda.gpu(self.device.index)
        strides = tuple(stride * storage.itemsize for stride in tensor.stride())
        return DeviceView(gpu, tensor.data_ptr(), tuple(tensor.shape), strides, dtype, self.stream(), tensor)

    def compact(self, rows: View, force: bool = False) -> View:
        if isinstance(rows, HostView) or (row_stride(rows) and not force):
            return rows
        tensor: Any = rows.owner
        strides = [stride // tensor.element_size() for stride in rows.strides]
        return self.view(tensor.as_strided(rows.shape, strides).contiguous(), "x")

    def from_host(self, result: HostView) -> Any:
        bits = self.torch.from_numpy(result.array.view(f"i{result.array.itemsize}"))
        return bits.view(self._dtype(result.dtype)).to(self.device)

    def from_device(self, result: DeviceView, axis: int) -> Any:
        tensor = self.torch.empty(result.shape, dtype=self._dtype(result.dtype), device=self.device)
        result.gpu.copy(tensor.data_ptr(), result.address, dense_size(result), self.stream())
        return tensor if axis == len(result.shape) - 1 else tensor.movedim(-1, axis).contiguous()

    def stream(self) -> int:
        return int(self.torch.cuda.current_stream(self.device).cuda_stream)

    def _dtype(self, name: str) -> Any:
        if not hasattr(self.torch, name):
            raise Unsupported(f"this release of PyTorch has no {name}")
        return getattr(self.torch, name)


class DLPackKind(Kind):
    """Any other producer. Results go through its library's `from_dlpack`.

    Without such a function they are NumPy arrays, or bare DLPack producers where NumPy cannot hold them.
    """

    def __init__(self, array: Any) -> None:
        if hasattr(array, "__array_namespace__"):
            library = array.__array_namespace__()
        else:
            library = sys.modules.get(type(array).__module__.partition(".")[0])
        self._from_dlpack = getattr(library, "from_dlpack", None)
        self._gpu: _cuda.Gpu | None = None

    def view(self, array: Any, field: str) -> View:
        view = _dlpack.view(array, field)
        self._gpu = view.gpu if isinstance(view, DeviceView) else None
        return view

    def from_host(self, result: HostView) -> Any:
        if self._gpu:
            return self._export(self._copy(self._gpu, result.array.ctypes.data, result))
        if not self._from_dlpack:
            with contextlib.suppress(Unsupported):
                return super().from_host(result)
        return self._export(result)

    def from_device(self, result: DeviceView, axis: int) -> Any:
        copy = self._copy(result.gpu, result.address, result)
        shape, strides = ((*items[:axis], items[-1], *items[axis:-1]) for items in (copy.shape, copy.strides))
        return self._export(dataclasses.replace(copy, shape=shape, strides=strides))

    def _copy(self, gpu: _cuda.Gpu, address: int, source: View) -> DeviceView:
        buffer = _cuda.Buffer(gpu, max(dense_size(source), 1))
        gpu.copy(buffer.address, address, dense_size(source), self.stream())
        gpu.synchronize(self.stream())
        strides = dense_strides(source.shape, _dtypes.STORAGE[source.dtype].itemsize)
        return DeviceView(gpu, buffer.address, source.shape, strides, source.dtype, self.stream(), buffer)

    def _export(self, result: View) -> Any:
        exported = _dlpack.Exported(result)
        return self._from_dlpack(exported) if self._from_dlpack else exported


def kind_of(array: Any) -> Kind:
    if isinstance(array, np.ndarray):
        return Kind()
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor):
        return TorchKind(array.device)
    return DLPackKind(array) if hasattr(array, "__dlpack__") else Kind()


def host_view(array: Any, field: str) -> HostView:
    """An array of any kind, copied to the host if it lies elsewhere."""
    return kind_of(array).view(array, field).to_host()
