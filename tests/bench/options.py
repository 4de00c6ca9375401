"""Selection options, each stated twice: as fields of a job, and as the elements that it lets win."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from binding import DTYPES, Column, Number, NumberValue
from cases import SHORT_ROW
from inputs import positions


@dataclass
class Option:
    # The job's fields for a call. The function keeps alive the tensors that they point into.
    fields: Callable[[int], dict[str, object]] = field(default=lambda call: {})
    allowed: Tensor | None = None  # shaped as the data
    magnitude: bool = False


def column(values: Tensor) -> Column:
    return Column(values.data_ptr(), DTYPES["int32"])


def mask(data: Tensor, share: float) -> Option:
    """A random mask of its own for each row."""
    calls, rows, n = data.shape
    words = -(-n // 32)
    bits = torch.rand((calls, rows, words * 32), device=data.device) < share
    weights = torch.tensor([1 << bit for bit in range(8)], dtype=torch.uint8, device=data.device)
    packed = (bits.view(calls, rows, -1, 8) * weights).sum(-1, dtype=torch.uint8)
    return Option(lambda call: {"mask": packed[call].data_ptr(), "mask_stride": words}, bits[..., :n])


def windows(data: Tensor) -> Option:
    """90% of each row, from a random start."""
    calls, rows, n = data.shape
    length = n * 9 // 10
    starts = torch.randint(n - length + 1, (calls, rows, 1), dtype=torch.int32, device=data.device)
    lengths = torch.full_like(starts, length)
    allowed = (positions(data) >= starts) & (positions(data) < starts + length)
    return Option(lambda call: {"starts": column(starts[call]), "lengths": column(lengths[call])}, allowed)


def threshold(data: Tensor) -> Option:
    zero = Number(DTYPES["float64"], NumberValue(f64=0))
    return Option(lambda call: {"threshold": zero}, data >= 0)


def ragged_lengths(data: Tensor) -> Option:
    """Two rows, of which the first is cut short by its length."""
    lengths = torch.tensor([[SHORT_ROW], [data.shape[-1]]], dtype=torch.int32, device=data.device)
    return Option(lambda call: {"lengths": column(lengths)}, (positions(data) < lengths).expand_as(data))


def ragged_offsets(data: Tensor) -> Option:
    """The same two rows, packed."""
    packed = torch.cat((data[:, 0, :SHORT_ROW], data[:, 1]), dim=1)
    size = packed.shape[1]
    offsets = torch.tensor([0, SHORT_ROW, size], dtype=torch.int32, device=data.device)
    return Option(
        lambda call: {"data": packed[call].data_ptr(), "offsets": column(offsets), "packed_size": size},
        ragged_lengths(data).allowed,
    )


# Each takes the data, of shape (calls, rows, n).
OPTIONS: dict[str, Callable[[Tensor], Option]] = {
    "plain": lambda data: Option(),
    "mask 1%": lambda data: mask(data, 0.01),
    "mask 50%": lambda data: mask(data, 0.5),
    "mask 99%": lambda data: mask(data, 0.99),
    "windows": windows,
    "threshold": threshold,
    "magnitude": lambda data: Option(lambda call: {"magnitude": 1}, magnitude=True),
    "ragged offsets": ragged_offsets,
    "ragged lengths": ragged_lengths,
}
