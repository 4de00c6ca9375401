"""The keyword arguments of `topk`, `sample` and `search`."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict


class _Common(TypedDict, total=False):
    tie_break: Literal["prefer_smaller_index", "prefer_larger_index", "unspecified"] | None
    backend: Literal["auto", "gpu", "cpu"] | None
    timeout_ms: int | None
    """The daemon fails the request if its work has not started by then."""
    timeout: float | None
    """Seconds for this call, in place of the client's."""


class _ForRows(_Common, total=False):
    mask: Any
    """Booleans, True where an element may win: one for each position on the axis, or broadcast to x."""
    mask_bits: Any
    """A mask already packed into 32-bit words, lowest bit first: one row of words, or one for each row."""
    mask_rows: Any
    """Which row of the mask each row uses, or -1 for none. The mask then has any number of rows."""
    logsumexp: bool | None
    """Also return each row's log(sum(exp(x))). A value less this is its log-probability."""
    index_dtype: Any
    """int64 or int32."""


class Options(_ForRows, total=False):
    """What `topk` takes beyond x, k, axis, largest and sorted. None stands for the default."""

    dim: int | None
    """PyTorch's name for `axis`."""
    smallest: bool | None
    """True is the same as `largest=False`."""
    determinism: Literal["gpu_to_gpu", "run_to_run", "not_guaranteed"] | None
    output_ordering: Literal["stable_sorted", "ranked", "sorted", "unsorted", "by_index"] | None
    nan: Literal["greatest", "omit", "raise", "last"] | None
    magnitude: bool | None
    """Rank by absolute value."""
    threshold: float | None
    """Only elements that rank at least as well may win."""
    ids: Any
    """Integer labels, shaped like `mask`. The winners' are returned; an element labelled -1 cannot win."""
    starts: Any
    """Where each row's window starts."""
    lengths: Any
    """The length of each row's window."""
    offsets: Any
    """The rows + 1 edges of rows that are packed into a flat x."""
    indices_only: bool | None
    value_dtype: Any
    """Return the values times `value_scale`, cast to this dtype with saturation."""
    value_scale: float | None
    out: tuple[Any, Any] | None
    """Arrays that receive the values and the indices. Either may be None."""
    pad: Literal["zero", "worst"] | None
    """The values that pad a short row. A softmax gives weight to zeros, and none to the worst."""
    packed: bool | None
    """Return the rows' winners end to end, with no padding. `counts` says where they part."""


class InProcessOptions(Options, total=False):
    """What `gpu_topk.topk` takes. The two timeouts have no effect on it."""

    max_k: int | None
    """Any greater k is cut to this. With a k for each row it is the result's width, so k need not be read."""


class SampleOptions(_ForRows, total=False):
    """What `sample` takes beyond x. Each of these is one number, or one for each row."""

    temperature: Any
    """0 takes the best element. The default is 1."""
    k: Any
    """Keep the best k. 0 and -1 mean no limit."""
    top_p: Any
    """Of those, keep the fewest of the best that hold this share of their weight."""
    min_p: Any
    """Of those, keep the ones that weigh at least this share of the best one."""
    seed: Any
    """With `step`, it gives the random number. Rows with the same seed and step get the same number."""
    step: Any
    """A counter, such as the token's position. The default is 0."""
    uniform: Any
    """The random number itself, from 0 up to but not including 1, in place of `seed` and `step`."""


class SearchOptions(_Common, total=False):
    """What `search` takes beyond the queries and k. For `tie_break`, a vector's index is its id."""

    threshold: float | None
    """Only scores that are at least as good may win."""
    where: Mapping[str, Any] | None
    """For each attribute named: an integer, several of which any will do, or {"min": ..., "max": ...}."""
    allow: Any
    """Only these ids may win."""
    exclude: Any
    """Ids that may not win: one list for all queries, or one for each."""
