"""Sends one request by the fastest way that its arrays and the connection allow.

    where an array lies                        how it travels
    on a GPU that the daemon has               by CUDA IPC, after a copy on the GPU if it cannot be exported
    on any other GPU                           to the host, and then as below
    in `shared_empty`                          by reference
    elsewhere on the host, large               copied to the connection's shared memory
    small, or with no way to share it          inline

Only `data` goes by CUDA IPC, with its mask and ids: the daemon reads vectors and queries on the host.

Results come back the way the data went, or inline if they are small and bound for the host. The daemon writes
straight into new CUDA tensors, since a copy of ours would cost two more switches between GPU contexts.
"""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import numpy as np

from . import _cuda, _shared
from ._channel import GPU_SPIN_S, Channel
from ._copy import copy_array
from ._dtypes import STORAGE
from ._errors import ProtocolError
from ._kinds import Kind, TorchKind
from ._regions import Regions, Scratch
from ._steps import Steps, Work, copying
from ._views import DeviceView, HostView, View, dense_size, dense_strides, extent, row_stride

_SHARE_FROM_BYTES = 64 << 10
_ALIGNMENT = 256
_ALWAYS_RETURNED = {
    "topk": {"counts", "backend"},
    "sample": {"backend"},
    "search": {"shape", "version", "backend"},
    "upsert": {"count", "version"},
}


@dataclasses.dataclass(slots=True)
class Message:
    """A request that is ready for any transport and for any number of attempts."""

    method: str
    fields: dict[str, Any]
    """What is always sent in the message itself."""
    arrays: dict[str, View]
    """What may travel by reference."""
    kind: Kind
    result_shape: tuple[int, ...] = ()
    results: dict[str, str] = dataclasses.field(default_factory=dict)
    """The dtype of each result of that shape which the daemon can write in place."""


class Reply(NamedTuple):
    fields: dict[str, Any]
    written: dict[str, View]
    """The results that the daemon wrote in place."""
    transport: str
    in_gpu_scratch: bool
    """Whether any of those lie in scratch on a GPU, which the next call will use again."""


def send(channel: Channel, regions: Regions, message: Message, inline: bool) -> Steps[Reply]:
    call = _Call(regions, message)
    data = message.arrays.get("data")
    if isinstance(data, DeviceView) and not inline and call.suits_cuda_ipc(data):
        yield from call.send_by_cuda_ipc(data)
    yield from call.bring_to_host()
    if not inline and regions.reaches(None):
        yield from call.send_by_shared_memory()
    yield from call.send_inline()

    spin_s = GPU_SPIN_S if call.transport.startswith("cuda_ipc") else 0.0
    fields = yield from channel.call(message.method, call.fields, spin_s=spin_s)
    if not isinstance(fields, dict) or not fields.keys() >= _ALWAYS_RETURNED[message.method]:
        raise ProtocolError(f"the reply is not a result of {message.method}: {fields!r:.60}")
    return Reply(fields, call.written, call.transport, call.reads_gpu_scratch)


def decode(data: Any, name: str, shape: tuple[int, ...], dtype: str, axis: int = -1) -> HostView:
    """A copy of an array in a reply, with its last axis moved to `axis`."""
    size = math.prod(shape) * STORAGE[dtype].itemsize
    if not isinstance(data, bytes) or len(data) != size:
        raise ProtocolError(f"{name}: the reply does not hold the {size} bytes that were asked for")
    view = HostView(np.frombuffer(data, STORAGE[dtype]).reshape(shape), dtype)
    return HostView((view if axis == -1 else view.with_last_at(axis)).array.copy(), dtype)


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _span(view: View) -> int:
    return extent(view.shape, view.strides, STORAGE[view.dtype].itemsize)[1]


def _is_readable_in_place(name: str, view: View, address: int) -> bool:
    """Whether the protocol can describe the array as it lies. Only the data's rows may have gaps."""
    stride = row_stride(view)
    alignment = 4 if name == "mask" else STORAGE[view.dtype].itemsize
    return bool(stride) and (name == "data" or stride == view.shape[-1]) and address % alignment == 0


class _Call:
    """One attempt at a request. Each `send_` method turns what it can of `unsent` into `fields`."""

    def __init__(self, regions: Regions, message: Message) -> None:
        self._regions, self._message = regions, message
        self._unsent = dict(message.arrays)
        self.fields = dict(message.fields)
        self.written: dict[str, View] = {}
        self.reads_gpu_scratch = False
        self.transport = "inline"

    def suits_cuda_ipc(self, data: DeviceView) -> bool:
        return (
            self._regions.reaches(data.gpu)
            and str(self.fields.get("backend")).lower() != "cpu"
            and math.prod(self._message.result_shape) > 0
            and _is_readable_in_place("data", data, data.address)
        )

    def send_by_cuda_ipc(self, data: DeviceView) -> Steps[None]:
        gpu, regions = data.gpu, self._regions
        views = {
            name: view
            for name, view in self._unsent.items()
            if isinstance(view, DeviceView) and _is_readable_in_place(name, view, view.address)
        }
        results, tensors = self._message.results, self._new_tensors(data)
        regions.on_gpu += [*views.values(), *tensors.values()]
        places = {}
        for name, view in (views | tensors).items():
            if place := (yield from regions.place_on_gpu(gpu, view.address, _span(view))):
                places[name] = place
        copies = {name: view for name, view in views.items() if name not in places}
        staged = {name: dtype for name, dtype in results.items() if name not in places}
        if sizes := [*map(_span, copies.values()), *map(self._result_size, staged.values())]:
            scratch = yield from regions.scratch(gpu, sum(map(_aligned, sizes)))
            if scratch is None:
                return
            offset = 0
            for name, view in copies.items():
                gpu.copy(scratch.memory.address + offset, view.address, _span(view), data.stream)
                places[name] = scratch.region, offset
                offset += _aligned(_span(view))
            self._receive_in(scratch, offset, staged, gpu)
            self.reads_gpu_scratch = bool(staged)
        for name, view in views.items():
            self._refer(name, view, *places[name])
        for name in results.keys() - staged.keys():
            self._receive(name, tensors[name], *places[name])
        self.transport = "cuda_ipc_copy" if "data" in copies else "cuda_ipc"
        yield Work(lambda: gpu.synchronize(data.stream))

    def _new_tensors(self, data: DeviceView) -> dict[str, DeviceView]:
        kind, shape = self._message.kind, self._message.result_shape
        if not isinstance(kind, TorchKind):
            return {}
        tensors = {}
        for name, dtype in self._message.results.items():
            tensor, strides = kind.empty(shape, dtype), dense_strides(shape, STORAGE[dtype].itemsize)
            tensors[name] = DeviceView(
                data.gpu, tensor.data_ptr(), shape, strides, dtype, data.stream, tensor
            )
        return tensors

    def bring_to_host(self) -> Steps[None]:
        for name, view in self._unsent.items():
            if isinstance(view, DeviceView):
                self._unsent[name] = yield Work(view.to_host)

    def send_by_shared_memory(self) -> Steps[None]:
        copies = {}
        for name, view in self._unsent_on_host().items():
            if (yield from self._send_in_place(name, view)):
                self.transport = "shared" if name == "data" else self.transport
            elif dense_size(view) >= _SHARE_FROM_BYTES:
                copies[name] = view
        results = self._message.results
        if self.written or not results or self._result_size(results["indices"]) < _SHARE_FROM_BYTES:
            results = {}
        sizes = [*map(dense_size, copies.values()), *map(self._result_size, results.values())]
        scratch = (yield from self._regions.scratch(None, sum(map(_aligned, sizes)))) if sizes else None
        if scratch is None:
            return
        offset = 0
        for name, view in copies.items():
            copy = _host_view_in(scratch, offset, view.shape, view.dtype)
            yield from copying(dense_size(view), functools.partial(copy_array, copy.array, view.array))
            self._refer(name, copy, scratch.region, offset)
            offset += _aligned(dense_size(view))
        self._receive_in(scratch, offset, results, None)
        self.transport = "shared_copy" if "data" in copies else self.transport

    def send_inline(self) -> Steps[None]:
        for name, view in self._unsent_on_host().items():
            self.fields[name] = yield from copying(dense_size(view), view.to_bytes)

    def _unsent_on_host(self) -> dict[str, HostView]:
        return {name: view for name, view in self._unsent.items() if isinstance(view, HostView)}

    def _send_in_place(self, name: str, view: HostView) -> Steps[bool]:
        segment = _shared.find(view.array)
        if segment is None or not view.array.size or view.array.dtype != STORAGE[view.dtype]:
            return False
        offset = view.array.ctypes.data - segment.address
        if not _is_readable_in_place(name, view, offset):
            return False
        region = yield from self._regions.segment(segment)
        if region is not None:
            self._refer(name, view, region, offset)
        return region is not None

    def _refer(self, name: str, view: View, region: int, offset: int) -> None:
        del self._unsent[name]
        self.fields[name] = _reference(region, offset, _span(view))
        if (stride := row_stride(view)) != view.shape[-1]:
            self.fields["row_stride"] = stride

    def _result_size(self, dtype: str) -> int:
        return math.prod(self._message.result_shape) * STORAGE[dtype].itemsize

    def _receive(self, name: str, view: View, region: int, offset: int) -> None:
        self.written[name] = view
        self.fields.setdefault("out", {})[name] = _reference(region, offset, dense_size(view))

    def _receive_in(
        self, scratch: Scratch, offset: int, results: dict[str, str], gpu: _cuda.Gpu | None
    ) -> None:
        shape = self._message.result_shape
        for name, dtype in results.items():
            view: View
            if gpu:
                strides = dense_strides(shape, STORAGE[dtype].itemsize)
                view = DeviceView(
                    gpu, scratch.memory.address + offset, shape, strides, dtype, 0, scratch.memory
                )
            else:
                view = _host_view_in(scratch, offset, shape, dtype)
            self._receive(name, view, scratch.region, offset)
            offset += _aligned(self._result_size(dtype))


def _reference(region: int, offset: int, size: int) -> dict[str, Any]:
    return {"region": region, "offset": offset, "size": size}


def _host_view_in(scratch: Scratch, offset: int, shape: tuple[int, ...], dtype: str) -> HostView:
    assert isinstance(scratch.memory, _shared.Segment)
    return HostView(scratch.memory.array(offset, shape, STORAGE[dtype]), dtype)
