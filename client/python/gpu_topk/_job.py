"""One run of the kernels: the sizes of its arrays, and its fields once their addresses are known."""

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from . import _draw, _kernels
from ._errors import InvalidArgument
from ._kernels import Fields
from ._settings import DTYPE_NUMBERS, Settings, fields_of

_ANY_ADDRESS = 256
_NAN_ROW_WORDS = (2,)  # an int64 as two int32s, since JAX may have no wider type


class Job:
    """Checks every size, since the kernels cannot. Only shapes are read, so the arrays may be stand-ins.

    The operands are contiguous: columns of 4 or 8 bytes, a mask of packed bits, and ids of 8 bytes each.
    """

    method: str
    columns: ClassVar[dict[str, str]]
    """The operands that have a number for each row, with their fields."""

    def __init__(self, fields: Fields, leading: tuple[int, ...], operands: Mapping[str, Any]) -> None:
        self._fields, self._operands = fields | {"rows": math.prod(leading)}, tuple(operands)
        self.leading = leading
        self.results: dict[str, tuple[tuple[int, ...], str]] = {}
        """The shape and dtype of each array that the kernels write, by its field."""
        for name, operand in operands.items():
            add = self._add_column if name in self.columns else self._add_rows
            add(name, math.prod(operand.shape), operand.itemsize)

    def address_field(self, name: str) -> str:
        return f"{self.columns[name]}.data" if name in self.columns else name

    def fields(self, addresses: Mapping[str, int], row_stride: int = 0) -> Fields:
        """Takes the addresses of the data, the operands and the results."""
        fields = self._fields | {self.address_field(name): address for name, address in addresses.items()}
        if row_stride not in (0, fields["n"]) and "offsets" not in self._operands:
            fields["row_stride"] = row_stride
        return fields

    def scratch_size(self, ordinal: int, row_stride: int = 0) -> int:
        """On that GPU. It depends on which addresses are set, and not on what they are."""
        addresses = dict.fromkeys(["data", *self._operands, *self.results], _ANY_ADDRESS)
        return _kernels.scratch_size(self.method, self.fields(addresses, row_stride), ordinal)

    def _add_column(self, name: str, count: int, itemsize: int) -> None:
        rows, field = self._fields["rows"], self.columns[name]
        if self.method == "sample" and name in _draw.SETTINGS and count == 1:
            self._fields[f"{field}.shared"] = True
        elif not name.endswith("offsets") and count != rows:
            raise InvalidArgument(f"{name}: must have one entry for each row, {rows} in all, got {count}")
        dtype = f"{'float' if name in _draw.REALS else 'int'}{itemsize * 8}"
        self._fields[f"{field}.dtype"] = DTYPE_NUMBERS[dtype]

    def _add_rows(self, name: str, count: int, itemsize: int) -> None:
        """The mask or the ids."""
        rows, n, size = self._fields["rows"], self._fields["n"], count * itemsize
        if "offsets" in self._operands:
            if name == "mask":
                raise InvalidArgument("mask: cannot go with offsets, or with rows of differing length")
            rows, n = 1, self._fields["packed_size"]
        stride, unit = ((n + 31) // 32, 4) if name == "mask" else (n, 8)
        if name == "mask" and "mask_rows" in self._operands:
            if not n or size % (stride * unit):
                raise InvalidArgument(
                    f"mask: must have {stride * unit} bytes for each mask, got {size} in all"
                )
            self._fields["mask_count"] = size // (stride * unit)
        elif size != stride * unit:
            if size != rows * stride * unit:
                raise InvalidArgument(
                    f"{name}: must have {stride * unit} bytes for all rows to share, "
                    f"or {rows * stride * unit} for a row each, got {size}"
                )
            self._fields[f"{name}_stride"] = stride


class TopKJob(Job):
    """`shape` is the data's, with the axis last. With offsets, `longest` is no less than the longest row.

    A packed result takes two jobs. The first has no `total`, and only counts the winners. The second has
    their running sums as the operand out_offsets.
    """

    method = "topk"
    columns: ClassVar = {"k": "ks"} | {
        name: name for name in ("starts", "lengths", "offsets", "mask_rows", "out_offsets")
    }

    def __init__(
        self,
        settings: Settings,
        dtype: str,
        shape: tuple[int, ...],
        k: int,
        longest: int,
        operands: Mapping[str, Any],
        total: int | None = None,
    ) -> None:
        if k < 0:
            raise InvalidArgument(f"k: must be 0 or more, got {k}")
        fields = {**fields_of(settings), "dtype": DTYPE_NUMBERS[dtype]}
        leading, n = shape[:-1], shape[-1]
        if "offsets" in operands:
            fields["packed_size"] = n
            leading, n = (operands["offsets"].shape[0] - 1,), longest
        self.width = k if k <= n else n
        fields |= {"n": n, "k": self.width} | ({} if total is None else {"out_size": total})
        super().__init__(fields, leading, operands)

        result = (*leading, self.width) if total is None else (total,)
        dtypes = {"values": settings.value_dtype or dtype, "winner_ids": "int64", "logsumexp": "float32"}
        for name in ["counts"] if settings.packed and total is None else topk_results(settings, operands):
            size = leading if name in ("counts", "logsumexp") else result
            self.results[name] = size, dtypes.get(name, settings.index_dtype)
        if settings.nan == "raise":
            self.results["nan_row"] = _NAN_ROW_WORDS, "int32"


class SampleJob(Job):
    """`numbers` has the settings that are not operands."""

    method = "sample"
    columns: ClassVar = {name: name for name in (*_draw.SETTINGS, "mask_rows")}

    def __init__(
        self,
        settings: Settings,
        dtype: str,
        shape: tuple[int, ...],
        numbers: Mapping[str, Any],
        operands: Mapping[str, Any],
    ) -> None:
        fields = {**fields_of(settings), **numbers, "dtype": DTYPE_NUMBERS[dtype], "n": shape[-1]}
        super().__init__(fields, shape[:-1], operands)
        for name, result in _draw.result_dtypes(settings.index_dtype, settings.logsumexp).items():
            self.results[name] = self.leading, result


def topk_results(settings: Settings, operands: Mapping[str, Any]) -> list[str]:
    """Their fields, in the order in which the PyTorch operator returns them."""
    present = {
        "values": not settings.indices_only,
        "indices": True,
        "winner_ids": "ids" in operands,
        "counts": settings.packed or may_pad(settings, operands),
        "logsumexp": settings.logsumexp,
    }
    return [name for name, is_present in present.items() if is_present]


def run_topk(
    settings: Settings,
    sizes: tuple[str, tuple[int, ...], int, int],
    operands: Mapping[str, Any],
    launch: Callable[[Job, Mapping[str, Any]], dict[str, Any]],
    library: Any,
) -> dict[str, Any]:
    """For NumPy and CuPy. `sizes` are the job's dtype, shape, k and longest."""
    results = launch(TopKJob(settings, *sizes, operands), operands)
    if not settings.packed:
        return results
    edges = library.pad(results["counts"].ravel().cumsum(dtype="int64"), (1, 0))
    operands = {**operands, "out_offsets": edges}
    return launch(TopKJob(settings, *sizes, operands, int(edges[-1])), operands)


def readable_dtype(name: str, dtype: str) -> str:
    """The dtype in which the kernels read an operand that has this one."""
    if name in _draw.REALS:
        return "float64" if dtype == "float64" else "float32"
    return dtype if name == "mask" or (name != "ids" and dtype == "int32") else "int64"


def may_pad(settings: Settings, operands: Mapping[str, Any]) -> bool:
    """Whether a row can have fewer winners than the result has room for."""
    return bool(operands) or settings.threshold is not None or settings.nan == "omit"


def raise_nan(nan_row: Any) -> None:
    """Waits for that result, and raises what the job found."""
    low, high = nan_row.tolist()
    if high >= 0:
        raise InvalidArgument(f"x: row {high << 32 | low % 2**32} holds a NaN, and nan is raise")
