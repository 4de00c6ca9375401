"""The CUDA IPC route without a GPU: a stand-in driver whose "device memory" is memfds, and a real daemon."""

import ctypes
import itertools

import oracle
import pytest
from daemons import wait_for

import gpu_topk
from gpu_topk import _cuda, _dlpack, _shared, _views


class FakeGpu:
    """Copies take effect only when their stream is synchronised, so a missing wait shows."""

    ordinal = 0

    def __init__(self):
        self.segments, self.buffer_ids, self.exports, self.queued = {}, {}, [], []
        self.new_ids = itertools.count(1)
        self.unexportable = set()
        self.as_cuda_handles = False

    def allocate(self, size):
        segment = _shared.Segment.create(size)
        self.segments[segment.address], self.buffer_ids[segment.address] = segment, next(self.new_ids)
        return segment.address

    def free(self, address):
        del self.segments[address]

    def allocation(self, address):
        for start, segment in self.segments.copy().items():
            if 0 <= address - start < len(segment):
                return _cuda.Allocation(self.buffer_ids[start], start, len(segment))
        return _cuda.Allocation(0, 0, 0)

    def export(self, allocation):
        if allocation.address in self.unexportable:
            return None
        self.exports.append(allocation.address)
        if self.as_cuda_handles:
            return {"kind": "cuda_ipc", "handle": bytes(64), "device": bytes(16)}, None
        return {"kind": "memfd"}, self.segments[allocation.address].fd

    def copy(self, target, source, size, stream):
        self.queued.append((target, source, size))

    def synchronize(self, stream):
        while self.queued:
            ctypes.memmove(*self.queued.pop(0))

    def upload(self, whole, part=lambda x: x):
        """A DLPack producer for `part(whole)`, whose upload is still under way. Returns its buffer too."""
        buffer, x = _cuda.Buffer(self, whole.nbytes), part(whole)
        self.copy(buffer.address, whole.ctypes.data, whole.nbytes, 1)
        address = buffer.address + x.ctypes.data - whole.ctypes.data
        view = _views.DeviceView(self, address, x.shape, x.strides, x.dtype.name, 1, (buffer, whole))
        return _dlpack.Exported(view), buffer.address


@pytest.fixture
def gpu(monkeypatch):
    fake = FakeGpu()
    monkeypatch.setattr(_cuda, "gpu", lambda ordinal: fake)
    return fake


def check(client, producer, x, transport, axis=-1, **options):
    result = client.topk(producer, 3, axis, **options)
    assert result.transport == transport
    assert all(part.__dlpack_device__() == (2, 0) for part in (*result, result.counts))
    oracle.assert_same([_dlpack.view(part, "").to_host().array for part in result], oracle.topk(x, 3, axis))


X = oracle.ties((4, 6, 30))


@pytest.mark.parametrize(
    ("part", "axis", "transport"),
    [
        (lambda x: x, -1, "cuda_ipc"),
        (lambda x: x[1:, 2, 5:20], -1, "cuda_ipc"),
        (lambda x: x.transpose(2, 0, 1), 0, "cuda_ipc"),
        (lambda x: x[::-1, :, ::2], 1, "inline"),
    ],
)
def test_layouts(client, gpu, part, axis, transport):
    check(client, gpu.upload(X, part)[0], part(X), transport, axis)


def test_attachments_are_keyed_by_buffer_id(own_daemon, gpu):
    client = gpu_topk.Client(own_daemon.unix)
    producer, address = gpu.upload(X)
    for _ in range(2):
        check(client, producer, X, "cuda_ipc")
    assert gpu.exports.count(address) == 1
    gpu.buffer_ids[address] = next(gpu.new_ids)  # freed, and allocated again at the same address
    check(client, producer, X, "cuda_ipc")
    assert gpu.exports.count(address) == 2
    assert own_daemon.stat("regions") == 2  # it and the scratch: the stale one has gone


def test_memory_that_cannot_be_exported_is_staged_on_the_device(client, gpu):
    producer, address = gpu.upload(X, lambda x: x[..., 4:])
    gpu.unexportable.add(address)
    check(client, producer, X[..., 4:], "cuda_ipc_copy")


def test_it_goes_by_the_host_where_the_daemon_cannot_reach_the_gpu(daemon, client, gpu):
    check(gpu_topk.Client(daemon.tcp), gpu.upload(X)[0], X, "inline")
    check(client, gpu.upload(X)[0], X, "inline", backend="cpu")
    assert not gpu.exports
    gpu.as_cuda_handles = True  # which a daemon without a GPU refuses
    for _ in range(2):
        check(client, gpu.upload(X)[0], X, "inline")
        assert len(gpu.exports) == 2


def test_device_memory_outlives_an_abandoned_call(own_daemon, gpu):
    client = gpu_topk.Client(own_daemon.unix)
    producer, _ = gpu.upload(X)
    client.topk(producer, 3)
    in_use = set(gpu.segments)
    assert len(in_use) == 2  # the input and the scratch
    with own_daemon.frozen():
        with pytest.raises(gpu_topk.TimedOut):
            client.topk(producer, 3, timeout=0.05)
        del producer
        assert set(gpu.segments) == in_use
    wait_for(lambda: not gpu.segments)
