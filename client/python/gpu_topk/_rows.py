"""An array as rows along one axis, with the masks and columns that go with them: for `topk` and `sample`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _dtypes, _missing
from ._errors import InvalidArgument
from ._kinds import Kind, host_view, kind_of
from ._views import DeviceView, HostView, LibraryView

INT64_MAX = 2**63 - 1

Operand = HostView | LibraryView


class Rows:
    """The chosen axis is moved last. `kind` decides which arrays stay off the host."""

    def __init__(self, x: Any, axis: int, kind: Kind | None) -> None:
        self.x = x
        self.plain = isinstance(x, list | tuple)
        """Whether x is Python numbers, whose results are lists."""
        numbers, self._present = (x, None) if self.plain else _missing.split(x)
        self.kind = kind or kind_of(numbers)
        self.data: Operand | DeviceView | None = None
        """None if x is plain."""
        self.operands: dict[str, Operand] = {}
        """The other arrays, under the protocol's names. The mask is packed bits."""
        self.shape = self._add_data(numbers, axis)
        self.leading, self.n = self.shape[:-1], self.shape[-1]
        """The shape of the rows, and the length of the longest; or more, if it could not be read."""

    def _add_data(self, numbers: Any, axis: int) -> tuple[int, ...]:
        """Returns the shape with the axis last."""
        if self.plain:
            shape = (len(self.x), max(map(len, self.x))) if is_nested(self.x) else (len(self.x),)
            self.axis = _checked_axis(axis, len(shape))
            if self.axis != len(shape) - 1:
                raise InvalidArgument("axis: lists are ranked along their last axis; pass an array")
            return shape
        data = self.kind.data(numbers)
        if data.dtype not in _dtypes.RANKED:
            raise _dtypes.unranked(data.dtype, "x")
        self.axis = _checked_axis(axis, len(data.shape))
        self.data = data.with_last(self.axis)
        return self.data.shape

    def _column(self, numbers: Any, field: str) -> Operand:
        if self.kind.keeps_column(numbers):
            return checked_integers(self.kind.keep(numbers, field), field)
        return integers(numbers, field)

    def _per_row(self, column: Operand, field: str) -> Operand:
        if column.shape in (self.leading, (math.prod(self.leading),)):
            return column
        if not _broadcasts(column.shape, self.leading):
            raise InvalidArgument(
                f"{field}: must be one number or one for each row, shape {self.leading}, got {column.shape}"
            )
        return column.broadcast_to(self.leading)

    def _add_mask(self, options: Mapping[str, Any]) -> None:
        present = self._present
        if present is not None:
            present = HostView(present, "bool").with_last(self.axis % present.ndim).array
        if "mask_rows" in options:
            if present is not None or not options.keys() & {"mask", "mask_bits"}:
                raise InvalidArgument("mask_rows: needs mask or mask_bits, and cannot go with a masked array")
            choices = self._column(options["mask_rows"], "mask_rows")
            self.operands["mask_rows"] = self._per_row(choices, "mask_rows")
        if "mask_bits" in options:
            if "mask" in options or present is not None:
                raise InvalidArgument("mask_bits: cannot be combined with mask, or with a masked array")
            self.operands["mask"] = self._words(options["mask_bits"])
        elif "mask" in options:
            self.operands["mask"] = self._bits(options["mask"], present)
        elif present is not None:
            self.operands["mask"] = _pack(present)
        if "mask_rows" in options:
            self._check_mask_rows(self.operands["mask"], self.operands["mask_rows"])

    def _check_mask_rows(self, masks: Operand, choices: Operand) -> None:
        size = math.prod(masks.shape) * _dtypes.STORAGE[masks.dtype].itemsize
        if self.n and isinstance(choices, HostView):
            count = size // ((self.n + 31) // 32 * 4)
            for choice in (int(choices.array.min(initial=-1)), int(choices.array.max(initial=-1))):
                if not -1 <= choice < count:
                    raise InvalidArgument(f"mask_rows: must be from -1 to {count - 1}, got {choice}")
        if not size:  # an empty array has no address by which to tell it from none
            del self.operands["mask"], self.operands["mask_rows"]

    def _bits(self, mask: Any, present: NDArray[np.bool_] | None) -> Operand:
        fitted = self._per_position if "mask_rows" in self.operands else self._per_element
        mask, known = _missing.split(mask)
        allowed = fitted(self._operand(mask, "mask"), "mask")
        if allowed.dtype != "bool":
            raise InvalidArgument(f"mask: must be boolean, got {allowed.dtype}; packed bits go in mask_bits")
        if isinstance(allowed, LibraryView):
            return self.kind.pack(allowed)
        bits = allowed.array
        if known is not None:
            bits = bits & fitted(HostView(known, "bool"), "mask").array
        return _pack(bits if present is None else bits & present)

    def _words(self, mask_bits: Any) -> Operand:
        if isinstance(mask_bits, bytes):
            return HostView(np.frombuffer(mask_bits, np.uint8), "uint8")
        words = self._operand(mask_bits, "mask_bits")
        if not words.shape or words.dtype not in ("int32", "uint32"):
            raise InvalidArgument("mask_bits: must be bytes, or an array of int32 or uint32")
        if "mask_rows" in self.operands and len(words.shape) > 1 and words.shape[-1] != (self.n + 31) // 32:
            raise InvalidArgument(
                f"mask_bits: each mask must have {(self.n + 31) // 32} words, got {words.shape[-1]}"
            )
        return words

    def _operand(self, array: Any, field: str) -> Operand:
        return self.kind.keep(array, field) if self.kind.keeps(array) else host_view(array, field)

    def _per_position(self, view: Operand, field: str) -> Operand:
        """Any number of rows, for the data's rows to choose from."""
        if len(view.shape) not in (1, 2) or view.shape[-1] != self.n:
            raise InvalidArgument(
                f"{field}: with mask_rows, the shape must be (masks, {self.n}), got {view.shape}"
            )
        return view

    def _per_element(self, view: Operand, field: str) -> Operand:
        """One row that serves all rows, or else a view of the data's shape, with the axis last."""
        shape = self.shape
        if len(view.shape) == 1 and view.shape == shape[-1:]:
            return view
        axis = min(self.axis, len(shape) - 1)
        whole = (*shape[:axis], shape[-1], *shape[axis:-1])
        ambiguous = len(view.shape) == 1 and axis != len(shape) - 1
        if ambiguous or not _broadcasts(view.shape, whole):
            raise InvalidArgument(
                f"{field}: the shape must be {shape[-1:]} or broadcast to {whole}, got {view.shape}"
            )
        view = view.broadcast_to(whole).with_last(axis)
        return view.first_row() if not any(view.strides[:-1]) and 0 not in shape else view


def given(options: Mapping[str, Any], known: frozenset[str], function: str) -> dict[str, Any]:
    """The options that are not None."""
    if unknown := options.keys() - known:
        raise TypeError(f"{function}() got an unexpected keyword argument {min(unknown)!r}")
    return {name: value for name, value in options.items() if value is not None}


def is_nested(x: Any) -> bool:
    return bool(x) and all(is_row(row) for row in x)


def _checked_axis(axis: int, ndim: int) -> int:
    if not ndim:
        raise InvalidArgument("x: must have at least one axis")
    if not -ndim <= axis < ndim:
        raise InvalidArgument(f"axis: must be from {-ndim} to {ndim - 1}, got {axis}")
    return axis % ndim


def _broadcasts(shape: tuple[int, ...], whole: tuple[int, ...]) -> bool:
    sizes = zip(reversed(shape), reversed(whole), strict=False)
    return len(shape) <= len(whole) and all(size in (full, 1) for size, full in sizes)


def is_row(item: Any) -> bool:
    return isinstance(item, list | tuple) or getattr(item, "ndim", 0) > 0


def checked_integers(view: Operand, field: str) -> Operand:
    if "int" not in view.dtype and 0 not in view.shape:
        raise InvalidArgument(f"{field}: must be integers, got {view.dtype}")
    return view


def integers(numbers: Any, field: str) -> HostView:
    complete = _missing.refuse(numbers, field)
    try:
        view = host_view(complete, field)
    except InvalidArgument:
        raise InvalidArgument(f"{field}: must be 64-bit integers, got {numbers!r:.60}") from None
    checked_integers(view, field)
    if view.dtype == "uint64" and int(view.array.max(initial=0)) > INT64_MAX:
        raise InvalidArgument(f"{field}: must fit in int64, got {view.array.max()}")
    return HostView(view.array.astype(np.int64, copy=False), "int64")


def _pack(allowed: NDArray[np.bool_]) -> HostView:
    octets = np.packbits(allowed, axis=-1, bitorder="little")
    words = np.zeros((*octets.shape[:-1], -(-octets.shape[-1] // 4) * 4), np.uint8)
    words[..., : octets.shape[-1]] = octets
    return HostView(words, "uint8")
