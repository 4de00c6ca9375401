"""Reads the arguments of `sample`, for the clients and for the call in this process alike; and its result."""

import dataclasses
import functools
import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _dtypes, _settings
from ._arguments import checked_timeout, read_scalars
from ._errors import InvalidArgument
from ._kinds import Kind, host_view
from ._options import SampleOptions
from ._rows import INT64_MAX, Rows, checked_integers, given, integers
from ._views import HostView

SETTINGS = {
    "temperature": "float32",
    "k": "int64",
    "top_p": "float32",
    "min_p": "float32",
    "seed": "uint64",
    "step": "uint64",
    "uniform": "float64",
}
"""What may differ from row to row, with its type in the protocol."""
REALS = frozenset(name for name, dtype in SETTINGS.items() if "float" in dtype)
LOGITS = ("float16", "bfloat16", "float32", "float64")

_KNOWN = frozenset(SampleOptions.__annotations__)
_DEFAULTS = _settings.Settings()
_RANGES = {
    "temperature": (0, float(np.finfo("float32").max), "finite and 0 or more"),
    "k": (-1, math.inf, "-1 or more"),
    **dict.fromkeys(("top_p", "min_p"), (0, 1, "from 0 to 1")),
    **dict.fromkeys(("seed", "step"), (0, 2**64 - 1, "from 0 to 2^64 - 1")),
    "uniform": (0, math.nextafter(1, 0), "from 0 up to but not including 1"),
}


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Sample:
    """What was drawn. Each array is of the caller's kind, on the caller's device, with an entry for each row.

    A row with nothing to draw has -1, -inf, -inf and 0.
    """

    indices: Any
    """The element that was drawn."""
    values: Any
    """Its logit, as float32."""
    logprobs: Any
    """The log of its share of the weight that was kept."""
    counts: Any
    """How many elements were kept."""
    logsumexp: Any = None
    """If it was asked for. `values - logsumexp` is the log-probability at temperature 1, before any cut."""
    backend: str
    transport: str


Sample.__module__ = "gpu_topk"


class Draw(Rows):
    """A draw from each row. Settings that stay on a device go unchecked; the kernels clamp them."""

    def __init__(self, x: Any, options: Mapping[str, Any], kind: Kind | None = None) -> None:
        options = given(options, _KNOWN, "sample")
        super().__init__(_array_of(x) if isinstance(x, list | tuple) else x, -1, kind)
        if self.data and self.data.dtype not in LOGITS:
            raise InvalidArgument(f"x: the dtype must be one of {', '.join(LOGITS)}, got {self.data.dtype}")
        if "seed" in options and "uniform" in options:
            raise InvalidArgument("uniform: cannot go with seed")
        if "step" in options and "seed" not in options:
            raise InvalidArgument("step: needs seed")
        self.needs_seeds = "seed" not in options and "uniform" not in options
        self.scalars = read_scalars(True, True, options)
        """The options that hold for the whole call, under the protocol's names."""
        self.numbers: dict[str, Any] = {}
        """The settings that are one number. The others are operands."""
        for name, setting in options.items():
            if name in SETTINGS:
                self._add_setting(name, setting)
        self._add_mask(options)
        checked_timeout(options.get("timeout"), 0)

    def settings(self) -> _settings.Settings:
        """The scalars, for the kernels."""
        return _settings.read(self.scalars) if self.scalars else _DEFAULTS

    def seed_afresh(self) -> None:
        """The kernels have no randomness of their own."""
        seeds = np.frombuffer(os.urandom(8 * math.prod(self.leading)), "uint64")
        self.operands["seed"] = HostView(seeds, "uint64")

    def _add_setting(self, name: str, setting: Any) -> None:
        if type(setting) is int or (name in REALS and type(setting) is float):
            self._add_number(name, setting)
        elif self.kind.is_symbol(setting) and name not in REALS:
            self.numbers[name] = setting
        elif name in REALS and self.kind.is_real_symbol(setting):
            self._add_number(name, float(setting))  # which has each new value compiled anew
        elif self.kind.keeps_column(setting):
            kept = self.kind.keep(setting, name)
            if name not in REALS or "float" not in kept.dtype:
                checked_integers(kept, name)
            self.operands[name] = self._per_row(kept, name) if kept.shape else kept
        elif (column := _host_column(name, setting)).shape:
            self.operands[name] = self._per_row(column, name)
        else:
            self.numbers[name] = column.array.item()

    def _add_number(self, name: str, number: float) -> None:
        least, most, bounds = _RANGES[name]
        if not least <= number <= most:
            raise InvalidArgument(f"{name}: must be {bounds}, got {number}")
        number = min(number, INT64_MAX) if name == "k" else number
        self.numbers[name] = float(number) if name in REALS else number


@functools.lru_cache(maxsize=256, typed=True)
def read_simply(*others: str, **scalars: Any) -> tuple[_settings.Settings, dict[str, Any], bool]:
    """A draw's settings, numbers and need of seeds. `others` names the settings that the caller will add."""
    draw = Draw([], dict.fromkeys(others, 0) | scalars)
    numbers = {name: number for name, number in draw.numbers.items() if name not in others}
    return draw.settings(), numbers, draw.needs_seeds


def result_dtypes(index_dtype: str, logsumexp: bool) -> dict[str, str]:
    dtypes = {"indices": index_dtype, "values": "float32", "logprobs": "float32", "counts": index_dtype}
    return dtypes | {"logsumexp": "float32"} if logsumexp else dtypes


def _array_of(rows: Any) -> Any:
    array = Kind().from_host(host_view(rows, "x"))
    return array.astype("float64") if array.dtype.kind in "iu" else array


def _host_column(name: str, setting: Any) -> HostView:
    """Signed seeds and steps count modulo 2^64, as the kernels count those that they read on a device."""
    dtype, (least, most, bounds) = SETTINGS[name], _RANGES[name]
    if dtype == "uint64" and isinstance(setting, list | tuple) and all(type(item) is int for item in setting):
        if wrong := [item for item in setting if not least <= item <= most]:
            raise InvalidArgument(f"{name}: must be {bounds}, got {wrong[0]}")
        setting = np.array(setting, dtype)  # left to itself, NumPy makes floats of [1, 2**63]
    view = integers(setting, name) if name == "k" else host_view(setting, name)
    if name not in REALS or "float" not in view.dtype:
        checked_integers(view, name)
    numbers = view.array
    if view.dtype == "bfloat16":
        numbers = np.asarray(numbers.astype("uint32") << 16).view("float32")
    elif view.dtype not in _dtypes.IN_NUMPY:
        raise InvalidArgument(f"{name}: must have 16 bits or more, got {view.dtype}")
    with np.errstate(over="ignore"):
        numbers = numbers.astype(dtype)
    if (outside := ~((numbers >= least) & (numbers <= most))).any():
        row = int(outside.argmax())
        raise InvalidArgument(f"{name}: must be {bounds}, got {numbers.flat[row]} for row {row}")
    return HostView(numbers, dtype)
