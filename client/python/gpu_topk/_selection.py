"""The arguments of a call in this process, with the checks that a daemon would have made."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _settings
from ._arguments import Arguments, checked_timeout, is_ragged
from ._errors import InvalidArgument
from ._kinds import Kind
from ._rows import Operand
from ._views import HostView


class Selection(Arguments):
    """Columns that stay on a device go unchecked; the kernels clamp them."""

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
        options = dict(options)
        self._max_k: int | None = options.pop("max_k", None)
        if self._max_k is not None:
            is_integer = type(self._max_k) is int or (kind and kind.is_symbol(self._max_k))
            if not (is_integer or isinstance(self._max_k, np.integer)) or self._max_k < 0:
                raise InvalidArgument(f"max_k: must be an integer, 0 or more, got {self._max_k!r}")
            if getattr(k, "ndim", None) == 0 and not isinstance(k, np.generic):
                k = k[None]  # so that the width is the same whether or not its value can be read
        super().__init__(x, k, axis, largest, sorted, options, kind)
        if self._max_k is not None and ("k" in self.operands or self.k > self._max_k):
            self.k = int(self._max_k) if isinstance(self._max_k, np.integer) else self._max_k
        self.settings = _settings.read(self.scalars)
        checked_timeout(options.get("timeout"), 0)
        if self.plain:
            self._pack_lists()
        if self.operands:
            self._check_columns()

    def greatest_k(self, ks: Operand) -> int:
        if self._max_k is not None:
            return self._max_k
        if isinstance(ks, HostView):
            return super().greatest_k(ks)
        try:
            return max(int(ks.array.max()), 0) if math.prod(ks.shape) else 0
        except (RuntimeError, TypeError) as error:
            raise InvalidArgument(
                "k: its values cannot be read here; pass max_k, the result's width"
            ) from error

    def _pack_lists(self) -> None:
        self.settings = self.settings._replace(packed=False)  # lists have no padding anyway
        if "offsets" in self.operands:
            raise InvalidArgument("offsets: must be left out where x is a list")
        if is_ragged(self.x):
            edges = np.cumsum([0, *map(len, self.x)])
            self.operands["offsets"], self.shape = HostView(edges, "int64"), (int(edges[-1]),)

    def _check_columns(self) -> None:
        columns = {
            name: view.array.reshape(-1)
            for name, view in self.operands.items()
            if name in ("k", "starts", "lengths", "offsets") and isinstance(view, HostView)
        }
        for name, column in columns.items():
            _check_range(name, column, math.inf)
        room: Any = self.shape[-1]
        if (offsets := columns.get("offsets")) is not None:
            if offsets[0] or offsets[-1] != room or (np.diff(offsets) < 0).any():
                raise InvalidArgument(
                    f"offsets: must run from 0 to {room}, the elements in x, and never fall"
                )
            room = np.diff(offsets)
        for name in ("starts", "lengths"):
            if name in columns and not self.kind.is_symbol(room):
                _check_range(name, columns[name], room)
                room = room - columns[name]


def _check_range(name: str, column: NDArray[np.int64], room: Any) -> None:
    if (wrong := (column < 0) | (column > room)).any():
        row = int(wrong.argmax())
        bounds = "0 or more" if column[row] < 0 else f"at most {np.broadcast_to(room, column.shape)[row]}"
        raise InvalidArgument(f"{name}: must be {bounds}, got {column[row]} for row {row}")
