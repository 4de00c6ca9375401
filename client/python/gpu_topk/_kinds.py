"""The array libraries: how to read their arrays, and how to make results of the same kind.

None is imported here. If the caller has one of its arrays, it is loaded already.
"""

import contextlib
import dataclasses
import sys
from typing import Any

import numpy as np

from . import _cuda, _dlpack, _dtypes, _missing
from ._compiler import loaded_torch
from ._errors import Error, InvalidArgument, Unsupported
from ._views import DeviceView, HostView, LibraryView, View, dense_size, dense_strides


class Kind:
    """NumPy, which also serves whatever `numpy.asarray` accepts.

    Another kind may *keep* its library's arrays: they are then rearranged by that library, where they lie.
    """

    library: Any = np

    def view(self, array: Any, field: str) -> View:
        try:
            host = np.asarray(array)
        except (ValueError, TypeError, RuntimeError) as error:
            raise InvalidArgument(f"{field}: {error}") from None
        dtype = _dtypes.name_of(host.dtype, field)
        storage = _dtypes.STORAGE[dtype]
        return HostView(host.view(storage if host.dtype.isnative else storage.newbyteorder(">")), dtype)

    def data(self, x: Any) -> View | LibraryView:
        return self.keep(x, "x") if self.keeps(x) else self.view(x, "x")

    def keeps(self, array: Any) -> bool:
        return False

    def keeps_column(self, array: Any) -> bool:
        """The same for an integer for each row, whose values then go unread and unchecked."""
        return False

    def keep(self, array: Any, field: str) -> LibraryView:
        return LibraryView(self.library, array, _dtypes.name_of(array.dtype, field))

    def pack(self, allowed: LibraryView) -> LibraryView:
        """Kept booleans as bits, with each row padded to 4 bytes."""
        raise NotImplementedError

    def is_symbol(self, k: Any) -> bool:
        """Whether this is a compiler's stand-in for an integer."""
        return False

    def is_real_symbol(self, number: Any) -> bool:
        """The same for any number."""
        return False

    def from_host(self, result: HostView) -> Any:
        """Takes over a contiguous, writable array."""
        return result.array.view(_dtypes.numpy_dtype(result.dtype))

    def from_device(self, result: DeviceView, axis: int) -> Any:
        """A contiguous array, with its last axis moved to `axis`. Scratch is read until `stream` is done."""
        raise NotImplementedError

    def stream(self) -> int:
        return _cuda.LEGACY_STREAM


class TorchKind(Kind):
    def __init__(self, device: Any) -> None:
        self.library = self.torch = loaded_torch()
        self.device = device
        self.on_gpu = device.type == "cuda" and not self.torch.version.hip

    def view(self, array: Any, field: str) -> View:
        dtype = self.keep(array, field).dtype
        if array.is_meta or not self.torch._C._has_storage(array):
            raise InvalidArgument(
                f"{field}: the tensor holds no data of its own; under torch.func, call gpu_topk.topk"
            )
        storage = _dtypes.STORAGE[dtype]
        tensor = array.detach().resolve_neg()
        if not self.on_gpu:
            bits = getattr(self.torch, f"int{storage.itemsize * 8}")
            return HostView(tensor.cpu().view(bits).numpy().view(storage), dtype)
        gpu = _cuda.gpu(self.device.index)
        strides = tuple(stride * storage.itemsize for stride in tensor.stride())
        return DeviceView(gpu, tensor.data_ptr(), tuple(tensor.shape), strides, dtype, self.stream(), tensor)

    def data(self, x: Any) -> View | LibraryView:
        return super().data(x if x.ndim else x.unsqueeze(0))

    def keeps(self, array: Any) -> bool:
        return self.on_gpu and isinstance(array, self.torch.Tensor) and array.device == self.device

    def keep(self, array: Any, field: str) -> LibraryView:
        if array.layout != self.torch.strided or array.is_nested:
            raise InvalidArgument(f"{field}: must be a dense tensor")
        return super().keep(array, field)

    def pack(self, allowed: LibraryView) -> LibraryView:
        torch = self.torch
        bits = torch.nn.functional.pad(allowed.array.to(torch.uint8), (0, -allowed.shape[-1] % 32))
        shifts = torch.arange(8, dtype=torch.uint8, device=bits.device)
        octets = bits.reshape(*bits.shape[:-1], bits.shape[-1] // 8, 8)
        return LibraryView(torch, (octets << shifts).sum(-1, dtype=torch.uint8), "uint8")

    def from_host(self, result: HostView) -> Any:
        bits = self.torch.from_numpy(result.array.view(f"i{result.array.itemsize}"))
        return bits.view(self._dtype(result.dtype)).to(self.device)

    def from_device(self, result: DeviceView, axis: int) -> Any:
        tensor: Any = result.owner
        if not isinstance(tensor, self.torch.Tensor):
            tensor = self.empty(result.shape, result.dtype)
            result.gpu.copy(tensor.data_ptr(), result.address, dense_size(result), self.stream())
        return tensor if axis == len(result.shape) - 1 else tensor.movedim(-1, axis).contiguous()

    def stream(self) -> int:
        return int(self.torch._C._cuda_getCurrentRawStream(self.device.index))

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        return self.torch.empty(shape, dtype=self._dtype(dtype), device=self.device)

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
        self._asarray = getattr(library, "asarray", None)
        self._device = getattr(array, "device", None)
        self._gpu: _cuda.Gpu | None = None
        self._refused = False

    def view(self, array: Any, field: str) -> View:
        try:
            view = _dlpack.view(array, field)
        except Error:
            raise
        except (BufferError, TypeError, ValueError, RuntimeError) as error:
            if not hasattr(array, "__array__"):
                raise InvalidArgument(f"{field}: its library will not export it: {error}") from None
            self._refused = True  # as for an array on several devices, or of packed booleans
            return super().view(array, field)
        self._gpu = view.gpu if isinstance(view, DeviceView) else None
        return view

    def from_host(self, result: HostView) -> Any:
        if self._gpu:
            return self._export(self._copy(self._gpu, result.array.ctypes.data, result))
        if self._refused and self._asarray:
            return self._asarray(super().from_host(result))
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
        if not self._from_dlpack:
            return exported
        array = self._from_dlpack(exported)
        # DLPack knows one CPU, where a library may have several.
        elsewhere = hasattr(array, "to_device") and not self._refused and array.device != self._device
        return array.to_device(self._device) if elsewhere else array


def kind_of(array: Any) -> Kind:
    if isinstance(array, np.ndarray):
        return Kind()
    torch = loaded_torch()
    if torch and isinstance(array, torch.Tensor):
        return TorchKind(array.device)
    return DLPackKind(array) if hasattr(array, "__dlpack__") else Kind()


def host_view(array: Any, field: str) -> HostView:
    """An array of any kind, copied to the host if it lies elsewhere."""
    numbers = _missing.refuse(array, field)
    return kind_of(numbers).view(numbers, field).to_host()
