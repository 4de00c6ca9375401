"""What the search benchmark stores and asks: seeded float32 vectors, with queries of the same kind."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from rig import BenchError
from torch import Tensor

QUERIES = 2048
HELD_OUT = 256


@dataclass(frozen=True)
class Data:
    vectors: Tensor
    queries: Tensor

    def __str__(self) -> str:
        return f"{len(self.vectors):,} x {self.vectors.shape[1]}"


def normalize(rows: Tensor) -> Tensor:
    rows /= torch.linalg.vector_norm(rows, dim=1, keepdim=True)
    return rows


def directions(count: int, dimension: int, device: str) -> Tensor:
    return normalize(torch.randn(count, dimension, device=device))


def gaussian(count: int, dimension: int, device: str) -> Data:
    return Data(directions(count, dimension, device), directions(QUERIES, dimension, device))


def drifting(count: int, dimension: int, device: str) -> Data:
    """Clusters that come and go, around a centre that turns through a right angle as the rows go by."""
    clusters, at_once = 256, 32
    ends, offsets = directions(2, dimension, device), directions(clusters + at_once, dimension, device)

    def at(times: Tensor) -> Tensor:
        angles = times * math.pi / 2
        rows = 2 * torch.stack([angles.cos(), angles.sin()], dim=1) @ ends
        rows += offsets[(times * (clusters - 1)).long() + torch.randint(at_once, times.shape, device=device)]
        rows += directions(len(times), dimension, device)
        return normalize(rows)

    return Data(at(torch.linspace(0, 1, count, device=device)), at(torch.rand(QUERIES, device=device)))


def equal(count: int, dimension: int, device: str) -> Data:
    return Data(directions(1, dimension, device).repeat(count, 1), directions(QUERIES, dimension, device))


def near_duplicates(count: int, dimension: int, device: str) -> Data:
    """Copies of four vectors, which differ by far less than a code's step."""
    rows = directions(4, dimension, device)[torch.arange(count, device=device) % 4]
    rows += 1e-5 * directions(count, dimension, device)
    return Data(rows, directions(QUERIES, dimension, device))


def from_file(path: Path, device: str) -> Data:
    """The rows of a .npy file, less some that become the queries."""
    array = np.load(path)
    if array.ndim != 2 or len(array) < 2:
        raise BenchError(f"{path} must have a row for each vector, not the shape {array.shape}")
    rows = torch.from_numpy(array.astype(np.float32)).to(device)
    is_query = torch.randperm(len(rows), device=device) < min(HELD_OUT, len(rows) // 2)
    return Data(rows[~is_query], rows[is_query])
