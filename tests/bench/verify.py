"""Exact checks of a result, in a few passes over the input and without sorting it.

Winners are the head of a stable sort exactly if they are in strict order of (value, index), and as many
elements of the row reach the last winner as there are winners.
"""

import torch
from torch import Tensor

INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class WrongResultError(Exception):
    pass


def require(holds: Tensor, fault: str) -> None:
    if not holds.all():
        where = holds.reshape(-1, holds.shape[-1]).all(-1).logical_not().nonzero()
        raise WrongResultError(f"{fault}, in {len(where)} rows, first in row {int(where[0])}")


def bits_of(values: Tensor) -> Tensor:
    return values.view(INTEGERS[values.element_size()])


def keys_of(values: Tensor, magnitude: bool = False) -> Tensor:
    """Integers that rank as the values do: the zeros tie, and the NaNs tie above infinity."""
    if not values.is_floating_point():
        return values
    bits = bits_of(values)
    infinity = int(bits_of(torch.tensor(torch.inf, dtype=values.dtype)))
    size = (bits & torch.iinfo(bits.dtype).max).clamp_(max=infinity + 1)
    return size if magnitude else torch.where(values < 0, -size, size)


class Verifier:
    """Checks the largest k along the last axis of `data`, among the elements that are `allowed`."""

    def __init__(self, data: Tensor, allowed: Tensor | None = None, magnitude: bool = False) -> None:
        self._data = data
        self._allowed = allowed
        self._keys = keys_of(data, magnitude)

    def check_strict(self, values: Tensor, indices: Tensor) -> None:
        """The smaller index wins, the order is stable, values keep their bits and short rows are padded."""
        n, k = self._data.shape[-1], indices.shape[-1]
        counts = torch.full_like(indices[..., :1], k, dtype=torch.int64)
        if self._allowed is not None:
            counts = self._allowed.sum(-1, keepdim=True).clamp_(max=k)
        padding = torch.arange(k, device=indices.device) >= counts
        require(
            torch.where(padding, indices == -1, (indices >= 0) & (indices < n)), "an index is out of range"
        )

        places = indices.long().clamp(min=0)
        expected = bits_of(self._data).gather(-1, places).masked_fill_(padding, 0)
        require(bits_of(values) == expected, "a value is not the one at its index")
        if self._allowed is not None:
            require(self._allowed.gather(-1, places) | padding, "an element that may not win has won")

        keys = self._keys.gather(-1, places)
        rising = indices[..., :-1] < indices[..., 1:]
        ordered = (keys[..., :-1] > keys[..., 1:]) | ((keys[..., :-1] == keys[..., 1:]) & rising)
        require(ordered | padding[..., 1:], "the winners are out of order")

        last = (counts - 1).clamp_(min=0)
        last_key, last_index = keys.gather(-1, last), indices.gather(-1, last)
        up_to_last = torch.arange(n, dtype=indices.dtype, device=indices.device) <= last_index
        reaches = (self._keys > last_key) | ((self._keys == last_key) & up_to_last)
        if self._allowed is not None:
            reaches &= self._allowed
        require(reaches.sum(-1, keepdim=True) == counts, "a better element was left out")

    def check_relaxed(self, values: Tensor, indices: Tensor) -> None:
        """Any of the tied elements may win, in any order. For calls without options."""
        require((indices >= 0) & (indices < self._data.shape[-1]), "an index is out of range")
        places = indices.long()
        keys = self._keys.gather(-1, places)
        require(keys_of(values) == keys, "a value is not the one at its index")

        lost = torch.ones_like(self._keys, dtype=torch.bool).scatter_(-1, places, False)
        require(lost.sum(-1, keepdim=True) == lost.shape[-1] - places.shape[-1], "an index is repeated")
        require(~lost | (self._keys <= keys.amin(-1, keepdim=True)), "a better element was left out")
