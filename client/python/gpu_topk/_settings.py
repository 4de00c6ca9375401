"""The scalar options of a call in this process, held to the rules by which the daemon reads them."""

import functools
import math
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

from ._arguments import chosen_axis, read_scalars
from ._errors import InvalidArgument
from ._kernels import Fields

# Each name's place is its number in gputopk/types.h.
_DTYPES = ["", "float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"]
_DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPE_NUMBERS = {name: number for number, name in enumerate(_DTYPES) if name}
_NAMES = {
    "tie_break": ["", "prefer_smaller_index", "prefer_larger_index", "unspecified"],
    "determinism": ["gpu_to_gpu", "run_to_run", "not_guaranteed"],
    "output_ordering": ["stable_sorted", "ranked", "sorted", "unsorted", "by_index"],
    "nan": ["greatest", "omit", "raise", "last"],
    "pad": ["zero", "worst"],
    "backend": ["auto", "gpu", "cpu"],
}
SIMPLE = frozenset({"dim", "smallest", "magnitude", "tie_break", "determinism", "output_ordering"})
"""The options that only say how to rank."""


class Settings(NamedTuple):
    """Those of `topk`. Of these, `sample` has tie_break, index_dtype and logsumexp."""

    smallest: bool = False
    magnitude: bool = False
    tie_break: str = "prefer_smaller_index"
    output_ordering: str = "stable_sorted"
    nan: str = "greatest"
    threshold: float | None = None
    indices_only: bool = False
    index_dtype: str = "int64"
    value_dtype: str | None = None
    value_scale: float | None = None
    pad: str = "zero"
    logsumexp: bool = False
    packed: bool = False


def read(scalars: Mapping[str, Any]) -> Settings:
    given = {field: _READERS[field](field, value) for field, value in scalars.items() if _is_given(value)}
    relaxed = given.pop("determinism", None) == "not_guaranteed"
    if relaxed and given.setdefault("tie_break", "unspecified") != "unspecified":
        raise InvalidArgument(
            f"tie_break: must be unspecified where determinism is not_guaranteed, got {given['tie_break']}"
        )
    return Settings(**{field: value for field, value in given.items() if field in Settings._fields})


@functools.lru_cache(maxsize=256)
def fields_of(settings: Settings) -> Fields:
    """Those that are not zero. The kernels check how they go together."""
    if settings.index_dtype not in ("int64", "int32"):
        raise InvalidArgument(f"index_dtype: must be int64 or int32, got {settings.index_dtype}")
    fields = {
        "smallest": settings.smallest,
        "magnitude": settings.magnitude,
        "tie_break": settings.tie_break != "prefer_smaller_index"
        and _number_of("tie_break", settings.tie_break),
        "ordering": _number_of("output_ordering", settings.output_ordering),
        "nan": _number_of("nan", settings.nan),
        "index_dtype": settings.index_dtype != "int64" and DTYPE_NUMBERS[settings.index_dtype],
        "value_dtype": settings.value_dtype and DTYPE_NUMBERS.get(settings.value_dtype, len(_DTYPES)),
        "value_scale": settings.value_scale,
        "pad": _number_of("pad", settings.pad),
    }
    fields = {name: value for name, value in fields.items() if value}
    return fields if settings.threshold is None else fields | {"threshold": settings.threshold}


def simple_call(
    axis: Any, largest: Any, sorted: Any, options: Mapping[str, Any], among: frozenset[str] = SIMPLE
) -> tuple[int, Settings] | None:
    """The axis and the settings, if the options are among those. Nothing else then needs reading."""
    if options and not (options.keys() <= among and type(options.get("dim", 0)) is int):
        return None
    if axis is not None and type(axis) is not int:
        return None
    try:
        return _simple_call(axis, largest, sorted, **options)
    except TypeError:  # something that cannot be hashed
        return None


@functools.lru_cache(maxsize=256, typed=True)
def _simple_call(axis: int | None, largest: bool, sorted: bool, **options: Any) -> tuple[int, Settings]:
    options = {name: value for name, value in options.items() if value is not None}
    return chosen_axis(axis, options), read(read_scalars(largest, sorted, options))


def _is_given(value: Any) -> bool:
    return not isinstance(value, str) or value != ""


def _builtin(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _name(field: str, value: Any) -> str:
    names = [name for name in _NAMES[field] if name]
    if not isinstance(value, str) or value.lower() not in names:
        raise InvalidArgument(f"{field}: must be {', '.join(names[:-1])} or {names[-1]}, got {value!r}")
    return value.lower()


def _number_of(field: str, value: str) -> int:
    return _NAMES[field].index(_name(field, value))


def _flag(field: str, value: Any) -> bool:
    if not isinstance(flag := _builtin(value), bool):
        raise InvalidArgument(f"{field}: must be True or False, got {value!r}")
    return flag


def _real(field: str, value: Any) -> float:
    """An integer stays one, so that it is not rounded."""
    number = _builtin(value)
    if hasattr(number, "__index__") and not isinstance(number, bool):
        if -(2**63) <= (integer := operator.index(number)) < 2**64:
            return integer
    elif hasattr(number, "is_integer") and not isinstance(number, bool) and not math.isnan(float(number)):
        return float(number)
    raise InvalidArgument(f"{field}: must be a number of at most 64 bits other than NaN, got {value!r}")


def _natural(field: str, value: Any) -> float:
    if (number := _real(field, value)) < 0 or number % 1:
        raise InvalidArgument(f"{field}: must be an integer, 0 or more, got {value!r}")
    return number


_READERS = {
    **dict.fromkeys(_NAMES, _name),
    **dict.fromkeys(("smallest", "magnitude", "indices_only", "logsumexp", "packed"), _flag),
    **dict.fromkeys(("threshold", "value_scale"), _real),
    **dict.fromkeys(("index_dtype", "value_dtype"), lambda _, name: name),
    "timeout_ms": _natural,
}
