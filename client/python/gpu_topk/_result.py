"""What `topk` returns, and how it is made from a reply."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._dtypes import STORAGE
from ._errors import InvalidArgument, ProtocolError
from ._kinds import TorchKind
from ._request import Request
from ._views import DeviceView, HostView, View


class TopK(tuple[Any, Any]):
    """The pair (values, indices), with the rest of the result as attributes.

    Each array is of the caller's kind, on the caller's device, and owns its memory. A row with too few
    winners is padded at its end with index -1, id -1 and value 0.
    """

    ids: Any
    """The winners' labels, or None without `ids`."""
    backend: str
    """What ran the selection: "gpu" or "cpu"."""
    transport: str
    """How the data travelled: "inline", "shared", "shared_copy", "cuda_ipc" or "cuda_ipc_copy"."""
    _counts: Any

    @property
    def values(self) -> Any:
        """The winners, or None with `indices_only`."""
        return self[0]

    @property
    def indices(self) -> Any:
        return self[1]

    @property
    def counts(self) -> Any:
        """The number of winners in each row."""
        if isinstance(self._counts, _Deferred):
            self._counts = self._counts.make()
        return self._counts

    def __repr__(self) -> str:
        ids = "" if self.ids is None else f", ids={self.ids!r}"
        return f"TopK(values={self.values!r}, indices={self.indices!r}{ids})"

    def __reduce__(self) -> tuple[Any, ...]:
        return TopK, (tuple(self),), {**vars(self), "_counts": self.counts}


class _Deferred:
    """Few callers read the counts, and sending them to a GPU takes as long as the selection."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self.make = make


def collect(request: Request, reply: Any, written: Mapping[str, View]) -> dict[str, View]:
    """Copies the result's arrays out of the reply and out of shared memory. Those on a GPU stay there."""
    shape = request.result_shape
    arrays = dict(written)
    dtypes = request.result_dtypes() | ({"ids": "int64"} if "ids" in request.arrays else {})
    for name in dtypes.keys() - written.keys():
        arrays[name] = _decode(reply, name, shape, dtypes[name])
    for name, view in arrays.items():
        if isinstance(view, HostView):
            moved = (
                view.array if request.axis == len(shape) - 1 else np.moveaxis(view.array, -1, request.axis)
            )
            arrays[name] = HostView(moved.copy(), view.dtype)
    counts = _decode(reply, "counts", request.leading, dtypes["indices"])
    return arrays | {"counts": HostView(counts.array.copy(), counts.dtype)}


def deliver(request: Request, arrays: Mapping[str, View], backend: str, transport: str) -> TopK:
    """Gives collected arrays the caller's kind. Those on a GPU are read until the kind's stream is done."""
    kind, axis = request.kind, request.axis

    def convert(view: View | None) -> Any:
        if isinstance(view, DeviceView):
            return kind.from_device(view, axis)
        return view and kind.from_host(view)

    values, indices, ids = (convert(arrays.get(name)) for name in ("values", "indices", "ids"))
    if isinstance(kind, TorchKind) and values is not None and "value_dtype" not in request.fields:
        values = _with_gradient(request, kind.torch, values, indices)
    if request.out is not None:
        values, indices = _store(request.out, values, indices)
    counts = arrays["counts"]
    return _assemble(values, indices, ids, _Deferred(lambda: convert(counts)), backend, transport)


def from_plain(reply: Any) -> TopK:
    values, indices, ids = (reply.get(name) for name in ("values", "indices", "ids"))
    return _assemble(values, indices, ids, reply["counts"], reply["backend"], "inline")


def _assemble(values: Any, indices: Any, ids: Any, counts: Any, backend: str, transport: str) -> TopK:
    result = TopK((values, indices))
    result.ids, result._counts, result.backend, result.transport = ids, counts, backend, transport
    return result


def _decode(reply: Any, name: str, shape: tuple[int, ...], dtype: str) -> HostView:
    data, size = reply.get(name), math.prod(shape) * STORAGE[dtype].itemsize
    if not isinstance(data, bytes) or len(data) != size:
        raise ProtocolError(f"{name}: the reply does not hold the {size} bytes that were asked for")
    return HostView(np.frombuffer(data, STORAGE[dtype]).reshape(shape), dtype)


def _with_gradient(request: Request, torch: Any, values: Any, indices: Any) -> Any:
    """Takes the values from x again if autograd is recording, so that gradients reach the winners."""
    x = request.x
    if not (x.requires_grad and torch.is_grad_enabled() and x.numel()):
        return values
    won, positions = indices >= 0, indices.long()
    if request.offsets is None:
        return torch.where(won, x.gather(request.axis, positions * won), values)
    firsts = torch.tensor(request.offsets[:-1, None], device=x.device)
    return torch.where(won, x[(firsts + positions) * won], values)


def _store(out: tuple[Any, Any], values: Any, indices: Any) -> tuple[Any, Any]:
    pairs = [(out[0], values), (out[1], indices)]
    for name, (target, source) in zip(("values", "indices"), pairs, strict=True):
        if target is not None and _describe(target) != _describe(source):
            raise InvalidArgument(f"out: {name} must be {_describe(source)}, got {_describe(target)}")
    for target, source in pairs:
        if target is not None:
            target[...] = source
    return values if out[0] is None else out[0], indices if out[1] is None else out[1]


def _describe(array: Any) -> str:
    return f"{array.dtype} of shape {tuple(array.shape)}" if hasattr(array, "shape") else f"{array!r:.40}"
