"""Turns the arguments of `topk` into the fields of a request, with the chosen axis last.

Only what Python adds to the protocol is checked here. The daemon checks the rest.
"""

import math
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _dtypes
from ._errors import InvalidArgument
from ._kinds import Kind, TorchKind, host_view, kind_of
from ._options import Options
from ._views import DeviceView, HostView, View

_INT64_MAX = 2**63 - 1
_KNOWN = frozenset(Options.__annotations__)
_AS_GIVEN = frozenset(
    {"tie_break", "determinism", "output_ordering", "nan", "magnitude", "threshold"}
    | {"indices_only", "value_scale", "backend", "timeout_ms"}
)


class Request:
    """One selection, ready for any transport and for any number of attempts."""

    def __init__(
        self, x: Any, k: Any, axis: int | None, largest: bool, sorted: bool, options: Mapping[str, Any]
    ) -> None:
        if unknown := options.keys() - _KNOWN:
            raise TypeError(f"topk() got an unexpected keyword argument {min(unknown)!r}")
        options = {name: value for name, value in options.items() if value is not None}
        self.x, self.out = x, options.get("out")
        self.plain = isinstance(x, list | tuple)
        """Whether x is Python numbers, which the daemon takes and returns as they are."""
        self.kind = Kind() if self.plain else kind_of(x)
        self.fields = _selection_fields(largest, sorted, options)
        """What is always sent in the message itself."""
        self.arrays: dict[str, View] = {}
        """The data, mask and ids, which may travel by reference."""
        self.offsets: NDArray[np.int64] | None = None

        shape = self._add_data(_chosen_axis(axis, options))
        self.leading, self.n = shape[:-1], shape[-1]
        """The shape of the rows, and the length of the longest."""
        if "offsets" in options:
            self._add_offsets(options["offsets"], shape)
        elif not self.plain:
            self.fields["shape"] = [math.prod(self.leading), self.n]
        self.result_shape = (*self.leading, max(0, min(self._add_k(k), self.n)))
        for field in ("starts", "lengths"):
            if field in options:
                self.fields[field] = _bytes(self._per_row(_integers(options[field], field), field))
        self._add_mask(shape, options)
        if "ids" in options:
            self._add_ids(options["ids"], shape)
        if self.out is not None and (
            self.plain or not isinstance(self.out, tuple | list) or len(self.out) != 2
        ):
            raise InvalidArgument("out: must be a pair (values, indices), and x must be an array")

    def result_dtypes(self) -> dict[str, str]:
        """The type of each result that the daemon can write in place."""
        dtypes = {"indices": self.fields.get("index_dtype", "int64")}
        if not self.fields.get("indices_only"):
            dtypes["values"] = self.fields.get("value_dtype", self.fields["dtype"])
        return dtypes

    def _add_data(self, axis: int) -> tuple[int, ...]:
        """Returns the shape with the axis last."""
        if self.plain:
            nested = bool(self.x) and all(_is_row(row) for row in self.x)
            shape = (len(self.x), max(map(len, self.x))) if nested else (len(self.x),)
            self.axis = _checked_axis(axis, len(shape))
            if self.axis != len(shape) - 1:
                raise InvalidArgument("axis: lists are ranked along their last axis; pass an array")
            self.fields["data"] = self.x
            return shape
        data = self.kind.view(self.x, "x")
        if data.dtype not in _dtypes.RANKED:
            raise _dtypes.unranked(data.dtype, "x")
        self.axis = _checked_axis(axis, len(data.shape))
        self.arrays["data"] = data = self.kind.compact(data.with_last(self.axis))
        self.fields["dtype"] = data.dtype
        return data.shape

    def _add_offsets(self, offsets: Any, shape: tuple[int, ...]) -> None:
        self.offsets = _integers(offsets, "offsets")
        if len(shape) != 1 or self.offsets.ndim != 1 or not self.offsets.size:
            raise InvalidArgument("offsets: must be a flat array of rows + 1 positions in a flat x")
        self.fields["offsets"] = _bytes(self.offsets)
        self.leading = (self.offsets.size - 1,)
        self.n = min(int(np.diff(self.offsets).max(initial=0)), shape[0])
        self.axis = 1

    def _add_k(self, k: Any) -> int:
        """Returns the greatest k."""
        if type(k) is int:
            self.fields["k"] = min(k, _INT64_MAX)
            return k
        ks = _integers(k, "k")
        if not ks.ndim:
            return self._add_k(int(ks))
        ks = self._per_row(ks, "k")
        self.fields["k"] = _bytes(ks)
        return int(ks.max(initial=0))

    def _per_row(self, numbers: NDArray[np.int64], field: str) -> NDArray[np.int64]:
        if numbers.shape == (math.prod(self.leading),):
            return numbers
        try:
            return np.broadcast_to(numbers, self.leading)
        except ValueError:
            raise InvalidArgument(
                f"{field}: must be one integer or one for each row, shape {self.leading}, got {numbers.shape}"
            ) from None

    def _add_mask(self, shape: tuple[int, ...], options: Mapping[str, Any]) -> None:
        mask = options.get("mask")
        if isinstance(mask, np.ma.MaskedArray):
            mask = mask.filled(False)
        if isinstance(self.x, np.ma.MaskedArray) and np.ma.is_masked(self.x):
            present = HostView(~np.ma.getmaskarray(self.x), "bool").with_last(self.axis % self.x.ndim).array
        else:
            present = None
        if "mask_bits" in options:
            if mask is not None or present is not None:
                raise InvalidArgument("mask_bits: cannot be combined with mask, or with a masked array")
            self.arrays["mask"] = self._words(options["mask_bits"])
        elif mask is not None:
            allowed = self._per_element(self._view(mask, "mask"), shape, "mask")
            if allowed.dtype != "bool":
                raise InvalidArgument(
                    f"mask: must be boolean, got {allowed.dtype}; packed bits go in mask_bits"
                )
            if isinstance(allowed, HostView):
                self.arrays["mask"] = _pack(allowed.array if present is None else allowed.array & present)
            else:
                self.arrays["mask"] = self._pack_on_device(allowed)
        elif present is not None:
            self.arrays["mask"] = _pack(present)

    def _words(self, mask_bits: Any) -> View:
        words = self._view(
            np.frombuffer(mask_bits, np.uint8) if isinstance(mask_bits, bytes) else mask_bits, "mask_bits"
        )
        if not words.shape or not (isinstance(mask_bits, bytes) or words.dtype in ("int32", "uint32")):
            raise InvalidArgument("mask_bits: must be bytes, or an array of int32 or uint32")
        return self.kind.compact(words, force=True)

    def _pack_on_device(self, allowed: DeviceView) -> View:
        assert isinstance(self.kind, TorchKind)
        torch, dense = self.kind.torch, self.kind.compact(allowed, force=True)
        assert isinstance(dense, DeviceView)
        tensor: Any = dense.owner
        bits = torch.nn.functional.pad(tensor.to(torch.uint8), (0, -self.n % 32))
        shifts = torch.arange(8, dtype=torch.uint8, device=bits.device)
        octets = bits.reshape(*bits.shape[:-1], bits.shape[-1] // 8, 8)
        return self.kind.view((octets << shifts).sum(-1, dtype=torch.uint8), "mask")

    def _add_ids(self, ids: Any, shape: tuple[int, ...]) -> None:
        if self.plain and len(shape) == 2 and len({len(row) for row in self.x}) > 1:
            self.arrays["ids"] = HostView(_integers(_flattened(ids, self.x), "ids"), "int64")
            return
        labels = self._view(ids, "ids")
        if labels.dtype != "int64":
            labels = HostView(_integers(ids, "ids"), "int64")
        self.arrays["ids"] = self.kind.compact(self._per_element(labels, shape, "ids"), force=True)

    def _view(self, array: Any, field: str) -> View:
        """A PyTorch tensor on the data's GPU stays there. Anything else comes to the host."""
        kind = kind_of(array)
        if (
            isinstance(kind, TorchKind)
            and isinstance(self.kind, TorchKind)
            and kind.device == self.kind.device
        ):
            return kind.view(array, field)
        return kind.view(array, field).to_host()

    def _per_element(self, view: View, shape: tuple[int, ...], field: str) -> View:
        """One row that serves all rows, or else a view of the data's shape, with the axis last."""
        if view.shape == shape[-1:]:
            return view
        axis = min(self.axis, len(shape) - 1)
        whole = (*shape[:axis], shape[-1], *shape[axis:-1])
        sizes = zip(reversed(view.shape), reversed(whole), strict=False)
        ambiguous = len(view.shape) == 1 and axis != len(shape) - 1
        if ambiguous or len(view.shape) > len(whole) or any(size not in (1, full) for size, full in sizes):
            raise InvalidArgument(
                f"{field}: the shape must be {shape[-1:]} or broadcast to {whole}, got {view.shape}"
            )
        if isinstance(view, HostView):
            view = HostView(np.broadcast_to(view.array, whole), view.dtype).with_last(axis)
        else:
            tensor: Any = view.owner
            view = self.kind.view(tensor.expand(whole), field).with_last(axis)
        return view.first_row() if math.prod(shape) and not any(view.strides[:-1]) else view


def _selection_fields(largest: bool, sorted: bool, options: Mapping[str, Any]) -> dict[str, Any]:
    fields = {name: value for name, value in options.items() if name in _AS_GIVEN}
    for name, flag in (
        ("largest", largest),
        ("sorted", sorted),
        ("smallest", options.get("smallest", False)),
    ):
        if flag not in (True, False):
            raise InvalidArgument(f"{name}: must be True or False, got {flag!r}")
    if not largest or options.get("smallest"):
        fields["smallest"] = True
    if not sorted:
        fields.setdefault("output_ordering", "unsorted")
    for name in ("index_dtype", "value_dtype"):
        if name in options:
            fields[name] = _dtypes.name_of(options[name], name)
    return fields


def _chosen_axis(axis: int | None, options: Mapping[str, Any]) -> int:
    if axis is not None and "dim" in options:
        raise InvalidArgument("axis: give axis or dim, not both")
    chosen = options.get("dim", -1) if axis is None else axis
    try:
        return operator.index(chosen)
    except TypeError:
        raise InvalidArgument(f"axis: must be an integer, got {chosen!r}") from None


def _checked_axis(axis: int, ndim: int) -> int:
    if not ndim:
        raise InvalidArgument("x: must have at least one axis")
    if not -ndim <= axis < ndim:
        raise InvalidArgument(f"axis: must be from {-ndim} to {ndim - 1}, got {axis}")
    return axis % ndim


def _is_row(item: Any) -> bool:
    return isinstance(item, list | tuple) or getattr(item, "ndim", 0) > 0


def _flattened(ids: Any, rows: Any) -> Any:
    """The ids of ragged rows, which come flat or nested as the rows are."""
    if not _is_row(ids) or not any(map(_is_row, ids)):
        return ids
    if [len(row) if _is_row(row) else None for row in ids] != [len(row) for row in rows]:
        raise InvalidArgument("ids: must be flat, or have a list of the same length for each row of x")
    return [label for row in ids for label in row]


def _integers(numbers: Any, field: str) -> NDArray[np.int64]:
    try:
        view = host_view(numbers, field)
    except InvalidArgument:
        raise InvalidArgument(f"{field}: must be 64-bit integers, got {numbers!r:.60}") from None
    if view.array.size and "int" not in view.dtype:
        raise InvalidArgument(f"{field}: must be integers, got {view.dtype}")
    if view.dtype == "uint64" and int(view.array.max(initial=0)) > _INT64_MAX:
        raise InvalidArgument(f"{field}: must fit in int64, got {view.array.max()}")
    return view.array.astype(np.int64, copy=False)


def _bytes(numbers: NDArray[np.int64]) -> memoryview:
    return HostView(numbers, "int64").to_bytes()


def _pack(allowed: NDArray[np.bool_]) -> HostView:
    octets = np.packbits(allowed, axis=-1, bitorder="little")
    words = np.zeros((*octets.shape[:-1], -(-octets.shape[-1] // 4) * 4), np.uint8)
    words[..., : octets.shape[-1]] = octets
    return HostView(words, "uint8")
