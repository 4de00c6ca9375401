"""What `topk` returns, and how the transforms of PyTorch and JAX take a result apart."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _gradients
from ._arguments import Arguments
from ._compiler import loaded_torch
from ._draw import Sample
from ._errors import InvalidArgument
from ._kinds import TorchKind
from ._views import DeviceView, View

IN_PROCESS = "in_process"
ARRAYS = ("values", "indices", "ids", "counts", "logsumexp")


class TopK(tuple[Any, Any]):
    """The pair (values, indices), with the rest of the result as attributes.

    Each array is of the caller's kind, on the caller's device, and owns its memory. A row with too few
    winners is padded at its end with index -1, id -1 and the value that `pad` chooses.
    """

    ids: Any
    """The winners' labels, or None without `ids`."""
    logsumexp: Any = None
    """A float32 for each row, if it was asked for."""
    backend: str
    """What ran the selection: "gpu" or "cpu"."""
    transport: str
    """Either "in_process", or "inline", "shared", "shared_copy", "cuda_ipc" or "cuda_ipc_copy"."""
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
        if isinstance(self._counts, Deferred):
            self._counts = self._counts.make()
        return self._counts

    def __repr__(self) -> str:
        ids = "" if self.ids is None else f", ids={self.ids!r}"
        return f"TopK(values={self.values!r}, indices={self.indices!r}{ids})"

    def __reduce__(self) -> tuple[Any, ...]:
        return TopK, (tuple(self),), {**vars(self), "_counts": self.counts}


class Deferred:
    """Few callers read the counts, and sending them to a GPU takes as long as the selection."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self.make = make


def deliver(arguments: Arguments, arrays: Mapping[str, View], backend: str, transport: str) -> TopK:
    """Gives the results the caller's kind. Scratch on a GPU is read until the kind's stream is done.

    Host arrays are taken over, and have the axis in its place already.
    """
    kind, axis, x = arguments.kind, arguments.axis, arguments.x

    def convert(view: View | None) -> Any:
        if isinstance(view, DeviceView):
            return kind.from_device(view, axis)
        return view and kind.from_host(view)

    values, indices, ids = (convert(arrays.get(name)) for name in ("values", "indices", "ids"))
    if isinstance(kind, TorchKind):
        if _gradients.flow_with(arguments.scalars) and _gradients.are_wanted(x):
            offsets = arguments.operands.get("offsets")
            edges = offsets and kind.torch.tensor(offsets.array.tolist(), device=x.device)
            values = _gradients.attach(x if x.ndim else x.unsqueeze(0), axis, values, indices, edges)
        if not x.ndim and not arguments.scalars.get("packed"):
            values, indices, ids = without_axis(values, indices, ids)
    if arguments.out is not None:
        values, indices = store(arguments.out, values, indices)
    counts, sums = arrays["counts"], convert(arrays.get("logsumexp"))
    return assemble(values, indices, ids, Deferred(lambda: convert(counts)), backend, transport, sums)


def assemble(
    values: Any, indices: Any, ids: Any, counts: Any, backend: str, transport: str, logsumexp: Any = None
) -> TopK:
    result = TopK((values, indices))
    result.ids, result._counts, result.backend, result.transport = ids, counts, backend, transport
    if logsumexp is not None:
        result.logsumexp = logsumexp
    return result


def flatten(result: TopK | Sample) -> tuple[list[Any], str]:
    """The arrays, and all that `unflatten` needs besides."""
    arrays = {
        name: array for name in (*ARRAYS, "logprobs") if (array := getattr(result, name, None)) is not None
    }
    return list(arrays.values()), " ".join([result.backend, result.transport, *arrays])


def unflatten(arrays: Iterable[Any], description: str) -> TopK:
    backend, transport, *names = description.split()
    values, indices, ids, counts, sums = map(dict(zip(names, arrays, strict=True)).get, ARRAYS)
    return assemble(values, indices, ids, counts, backend, transport, sums)


def unflatten_sample(arrays: Iterable[Any], description: str) -> Sample:
    backend, transport, *names = description.split()
    return Sample(**dict(zip(names, arrays, strict=True)), backend=backend, transport=transport)


def without_axis(*tensors: Any) -> list[Any]:
    """As in PyTorch, a tensor with no axis is a row of one element, and its winner has no axis either."""
    return [None if tensor is None else tensor.squeeze(0) for tensor in tensors]


def store(out: tuple[Any, Any], values: Any, indices: Any) -> tuple[Any, Any]:
    """Copies to whichever of `out` are given, once it is known that both can take their result."""
    results = [("values", out[0], values), ("indices", out[1], indices)]
    for name, target, source in results:
        if target is not None and not _can_take(target, source):
            raise InvalidArgument(f"out: {name} must be {_describe(source)}, got {_describe(target)}")
    for _, target, source in results:
        if target is not None:
            if target.shape != source.shape:
                target.resize_(source.shape)
            target[...] = source
    return values if out[0] is None else out[0], indices if out[1] is None else out[1]


def _can_take(target: Any, source: Any) -> bool:
    """A PyTorch tensor of another shape is resized, as by `torch.topk`."""
    return (
        hasattr(target, "shape")
        and source is not None
        and target.dtype == source.dtype
        and (_is_writable(target) if target.shape == source.shape else _can_resize(target, source))
    )


def _can_resize(target: Any, source: Any) -> bool:
    if not hasattr(target, "resize_") or target.requires_grad:
        return False
    if loaded_torch().compiler.is_compiling():
        return True
    storage, end = target.untyped_storage(), (target.storage_offset() + source.numel()) * target.itemsize
    return bool(storage.resizable() or end <= storage.nbytes())


def _is_writable(array: Any) -> bool:
    immutable = hasattr(array, "at") or not hasattr(array, "__setitem__")  # JAX's are changed through `at`
    return not immutable and getattr(getattr(array, "flags", None), "writeable", True)


def _describe(array: Any) -> str:
    if not hasattr(array, "shape"):
        return f"{array!r:.40}"
    return f"{array.dtype} of shape {tuple(array.shape)}{'' if _is_writable(array) else ', read-only'}"
