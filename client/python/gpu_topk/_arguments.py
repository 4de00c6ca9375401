"""Reads the arguments of `topk`, for the clients and for the call in this process alike.

Only what Python adds to the protocol is checked here. The daemon or `_job` checks the rest.
"""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _dtypes
from ._errors import InvalidArgument
from ._kinds import Kind
from ._options import Options
from ._rows import INT64_MAX, Operand, Rows, checked_integers, given, integers, is_nested, is_row
from ._views import HostView, LibraryView

_KNOWN = frozenset(Options.__annotations__)
_AS_GIVEN = frozenset(
    {"tie_break", "determinism", "output_ordering", "nan", "magnitude", "threshold"}
    | {"indices_only", "value_scale", "pad", "logsumexp", "packed", "backend", "timeout_ms"}
)


class Arguments(Rows):
    """One selection. Its operands are among k, starts, lengths, offsets, mask, mask_rows and ids."""

    def __init__(
        self,
        x: Any,
        k: Any,
        axis: int | None,
        largest: bool,
        sorted: bool,
        options: Mapping[str, Any],
        kind: Kind | None = None,
    ) -> None:
        options = given(options, _KNOWN, "topk")
        self.out = options.get("out")
        self.scalars = read_scalars(largest, sorted, options)
        """The options that are neither arrays nor sizes, under the protocol's names."""
        super().__init__(x, chosen_axis(axis, options), kind)
        if "offsets" in options:
            self._add_offsets(options["offsets"])
        self.k = self._add_k(k)
        """The greatest k."""
        for field in ("starts", "lengths"):
            if field in options:
                self.operands[field] = self._per_row(self._column(options[field], field), field)
        self._add_mask(options)
        if "ids" in options:
            self._add_ids(options["ids"])
        if self.out is not None and (self.plain or not is_pair(self.out)):
            raise InvalidArgument("out: must be a pair (values, indices), and x must be an array")
        if self.out is not None and self.scalars.get("packed"):
            raise InvalidArgument("out: cannot go with packed")

    def _add_offsets(self, offsets: Any) -> None:
        self.operands["offsets"] = edges = self._column(offsets, "offsets")
        if len(self.shape) != 1 or len(edges.shape) != 1 or not edges.shape[0]:
            raise InvalidArgument("offsets: must be a flat array of rows + 1 positions in a flat x")
        self.leading, self.axis = (edges.shape[0] - 1,), 1
        if isinstance(edges, HostView):
            self.n = min(int(np.diff(edges.array).max(initial=0)), self.n)

    def _add_k(self, k: Any) -> int:
        if type(k) is int:
            return min(k, INT64_MAX)
        if self.kind.is_symbol(k):
            return k  # type: ignore[no-any-return]
        ks = self._column(k, "k")
        if isinstance(ks, HostView) and not ks.shape:
            return int(ks.array)
        self.operands["k"] = self._per_row(ks, "k")
        return self.greatest_k(ks)

    def greatest_k(self, ks: Operand) -> int:
        return int(ks.array.max(initial=0))

    def _add_ids(self, ids: Any) -> None:
        if self.plain and is_ragged(self.x):
            self.operands["ids"] = integers(_flattened(ids, self.x), "ids")
            return
        labels = self._operand(ids, "ids")
        if isinstance(labels, LibraryView) and labels.dtype != "uint64":  # only the host can check that one
            labels = checked_integers(labels, "ids")
        elif labels.dtype != "int64":
            labels = integers(ids, "ids")
        self.operands["ids"] = self._per_element(labels, "ids")


def read_scalars(largest: bool, sorted: bool, options: Mapping[str, Any]) -> dict[str, Any]:
    scalars = {name: value for name, value in options.items() if name in _AS_GIVEN}
    for name, flag in (
        ("largest", largest),
        ("sorted", sorted),
        ("smallest", options.get("smallest", False)),
    ):
        if flag not in (True, False):
            raise InvalidArgument(f"{name}: must be True or False, got {flag!r}")
    if not largest or options.get("smallest"):
        scalars["smallest"] = True
    if not sorted:
        scalars.setdefault("output_ordering", "unsorted")
    for name in ("index_dtype", "value_dtype"):
        if name in options:
            scalars[name] = _dtypes.name_of(options[name], name)
    return scalars


def chosen_axis(axis: int | None, options: Mapping[str, Any]) -> int:
    if axis is not None and "dim" in options:
        raise InvalidArgument("axis: give axis or dim, not both")
    chosen = options.get("dim", -1) if axis is None else axis
    try:
        return operator.index(chosen)
    except TypeError:
        raise InvalidArgument(f"axis: must be an integer, got {chosen!r}") from None


def checked_timeout(timeout: float | None, default: float) -> float:
    if timeout is not None and not timeout > 0:
        raise InvalidArgument(f"timeout: must be more than 0 seconds, or None, got {timeout!r}")
    return default if timeout is None else timeout


def is_pair(out: Any) -> bool:
    return isinstance(out, (tuple, list)) and len(out) == 2


def is_ragged(x: Any) -> bool:
    return is_nested(x) and len({len(row) for row in x}) > 1


def _flattened(ids: Any, rows: Any) -> Any:
    """The ids of ragged rows, which come flat or nested as the rows are."""
    if not is_row(ids) or not any(map(is_row, ids)):
        return ids
    if [len(row) if is_row(row) else None for row in ids] != [len(row) for row in rows]:
        raise InvalidArgument("ids: must be flat, or have a list of the same length for each row of x")
    return [label for row in ids for label in row]
