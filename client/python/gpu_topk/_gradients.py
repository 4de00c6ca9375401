"""Derivatives of PyTorch's values. They are gathered from x again, which serves every mode and order."""

from collections.abc import Mapping
from typing import Any

from ._compiler import loaded_torch


def flow_with(options: Mapping[str, Any]) -> bool:
    """`logsumexp` has no derivative. If the values kept theirs, a log-probability's would be wrong."""
    return not any(map(options.get, ("indices_only", "value_dtype", "packed", "logsumexp")))


def are_wanted(x: Any) -> bool:
    torch = loaded_torch()
    if x.requires_grad and torch.is_grad_enabled():
        return True
    forward = torch.autograd.forward_ad
    return forward._current_level >= 0 and forward.unpack_dual(x).tangent is not None


def attach(x: Any, axis: int, values: Any, indices: Any, offsets: Any, padded: bool = True) -> Any:
    """The same values, as a function of x."""
    if x.itemsize == 1:  # PyTorch cannot gather float8
        return attach(x.half(), axis, values.half(), indices, offsets, padded).to(x.dtype)
    if not padded:
        return x.gather(axis, indices.long())
    won, positions = indices >= 0, indices.long()
    if offsets is None:
        return x.gather(axis, positions * won).where(won, values)
    firsts = offsets[:-1, None].clamp(min=0)  # as the kernels do with offsets that nobody has checked
    return x[(firsts + positions) * won].where(won, values)
