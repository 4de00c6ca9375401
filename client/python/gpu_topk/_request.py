"""A call of `topk` or `sample` as a message to the daemon, and its result out of the reply."""

import math
from collections.abc import Mapping
from typing import Any

from . import _result, _transport
from ._arguments import Arguments
from ._channel import Channel
from ._draw import Draw, Sample, result_dtypes
from ._regions import Regions
from ._rows import Rows
from ._steps import Steps, Work, copying
from ._transport import Message, Reply, decode
from ._views import DeviceView, HostView, LibraryView, View, row_stride


class TopKRequest(Arguments):
    def __init__(
        self, x: Any, k: Any, axis: int | None, largest: bool, sorted: bool, options: Mapping[str, Any]
    ) -> None:
        super().__init__(x, k, axis, largest, sorted, options)
        self._message = message = _message("topk", self, {**self.scalars, "k": self.k})
        message.result_shape = (*self.leading, max(0, min(self.k, self.n)))
        self._dtypes = {"indices": self.scalars.get("index_dtype", "int64")}
        if self.data is not None and not self.scalars.get("indices_only"):
            self._dtypes["values"] = self.scalars.get("value_dtype", self.data.dtype)
        if not self.scalars.get("packed"):
            message.results = dict(self._dtypes)
        if "ids" in self.operands:
            self._dtypes["ids"] = "int64"

    def run(self, channel: Channel, regions: Regions, inline: bool) -> Steps[_result.TopK]:
        reply = yield from _transport.send(channel, regions, self._message, inline or self.plain)
        backend = reply.fields["backend"]
        if self.plain:
            values, indices, ids, counts, sums = map(reply.fields.get, _result.ARRAYS)
            return _result.assemble(values, indices, ids, counts, backend, "inline", sums)
        size = math.prod(self._message.result_shape) * 8
        arrays = yield from copying(size, lambda: self._collect(reply))
        result = _result.deliver(self, arrays, backend, reply.transport)
        if reply.in_gpu_scratch and isinstance(data := self._message.arrays["data"], DeviceView):
            stream = self.kind.stream()
            yield Work(lambda: data.gpu.synchronize(stream))
        return result

    def _collect(self, reply: Reply) -> dict[str, View]:
        """Copies the result's arrays out of the reply and out of shared memory. Those on a GPU stay there."""
        counts = decode(reply.fields["counts"], "counts", self.leading, self._dtypes["indices"])
        arrays: dict[str, View] = {"counts": counts}
        shape, axis = self._message.result_shape, self.axis
        if self.scalars.get("packed"):
            shape, axis = (int(counts.array.sum()),), -1
        for name, dtype in self._dtypes.items():
            if (view := reply.written.get(name)) is None:
                view = decode(reply.fields.get(name), name, shape, dtype, axis)
            elif isinstance(view, HostView):
                view = HostView(view.with_last_at(axis).array.copy(), dtype)
            arrays[name] = view
        if self.scalars.get("logsumexp"):
            arrays["logsumexp"] = decode(reply.fields.get("logsumexp"), "logsumexp", self.leading, "float32")
        return arrays


class SampleRequest(Draw):
    def __init__(self, x: Any, options: Mapping[str, Any]) -> None:
        super().__init__(x, options)
        self._message = _message("sample", self, {**self.scalars, **self.numbers})
        self._message.result_shape = (*self.leading, min(1, self.n))

    def run(self, channel: Channel, regions: Regions, inline: bool) -> Steps[Sample]:
        reply = yield from _transport.send(channel, regions, self._message, inline)
        dtypes = result_dtypes(self.scalars.get("index_dtype", "int64"), self.scalars.get("logsumexp", False))
        arrays = {
            name: self.kind.from_host(decode(reply.fields.get(name), name, self.leading, dtype))
            for name, dtype in dtypes.items()
        }
        return Sample(**arrays, backend=reply.fields["backend"], transport=reply.transport)


def _message(method: str, rows: Rows, fields: dict[str, Any]) -> Message:
    arrays: dict[str, View] = {}
    if rows.data is None:
        fields["data"] = rows.x
    else:
        arrays["data"] = _data(rows, rows.data)
        fields["dtype"] = rows.data.dtype
        if "offsets" not in rows.operands:
            fields["shape"] = [math.prod(rows.leading), rows.n]
    for name, operand in rows.operands.items():
        if isinstance(operand, LibraryView):
            tensor = operand.array.long() if name == "ids" else operand.array
            arrays[name] = rows.kind.view(tensor.contiguous(), name)
        elif name in ("mask", "ids"):
            arrays[name] = operand
        else:
            fields[name] = operand.to_bytes()
    return Message(method, fields, arrays, rows.kind)


def _data(rows: Rows, data: View | LibraryView) -> View:
    """A CUDA tensor whose rows the protocol cannot describe is copied on its GPU."""
    if not isinstance(data, LibraryView):
        return data
    view = rows.kind.view(data.array, "x")
    return view if row_stride(view) else rows.kind.view(data.array.contiguous(), "x")
