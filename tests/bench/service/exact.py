"""Checks an answer of `search` against the protocol's definition, in PyTorch, wherever the vectors lie.

A float64 matrix product finds every vector that could rank with a query's last winner. Those are then scored
in the protocol's own order of operations, and must be the answer, bit for bit. A vector's id is its row.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from rig import BenchError
from torch import Tensor

LANES = 32
SLACK = 4e-12  # of a score's scale; above what any order of float64 sums can lose in 16384 terms
CHUNK_ELEMENTS = 2**26


def protocol_sum(terms: Tensor) -> Tensor:
    padded = torch.nn.functional.pad(terms, (0, -terms.shape[1] % LANES))
    partial = torch.zeros_like(padded[:, :LANES])
    for group in torch.split(padded, LANES, dim=1):
        partial += group
    while (half := partial.shape[1] // 2) > 0:
        partial = partial[:, :half] + partial[:, half:]
    return partial[:, 0]


def merits(metric: str, q: Tensor, x: Tensor) -> Tensor:
    """The score of each row of `q` with that of `x`, negated where the smallest wins."""
    if metric == "l2":
        return -protocol_sum((q - x) * (q - x)).float()
    dot = protocol_sum(q * x)
    return (dot / (protocol_sum(q * q) * protocol_sum(x * x)).sqrt() if metric == "cosine" else dot).float()


def ceilings(metric: str, q: Tensor, x: Tensor) -> Tensor:
    """For every query and vector, a float32 that their merit does not exceed."""
    products = q @ x.T
    q_norms, x_norms = (q * q).sum(dim=1).sqrt()[:, None], (x * x).sum(dim=1).sqrt()[None]
    if metric == "cosine":
        return (products / q_norms / x_norms + SLACK).float()
    if metric == "l2":
        products = 2 * products - q_norms**2 - x_norms**2
    return (products + SLACK * (q_norms.max() + x_norms.max()) ** 2).float()


def verify(
    metric: str,
    vectors: Tensor,
    queries: Tensor,
    k: int,
    allowed: Tensor | None,
    ids: NDArray[np.int64],
    scores: NDArray[np.float32],
) -> None:
    """Raises BenchError unless `ids` and `scores` are the answer under the default tie-break."""
    if not ids.shape == scores.shape == (len(queries), min(k, len(vectors))):
        raise BenchError(f"WRONG ANSWER: its shape is {ids.shape}")
    sign = np.float32(-1 if metric == "l2" else 1)
    last_id = torch.tensor(ids[:, -1], device=vectors.device)
    last_merit = torch.tensor(sign * scores[:, -1], device=vectors.device)
    q = queries.double()

    def reaches(merit: Tensor, vector: Tensor, query: Tensor) -> Tensor:
        return (merit > last_merit[query]) | ((merit == last_merit[query]) & (vector <= last_id[query]))

    found: list[tuple[Tensor, Tensor, Tensor]] = []
    every_query = torch.arange(len(q), device=q.device)[:, None]
    step = CHUNK_ELEMENTS // max(q.shape)
    for first in range(0, len(vectors), step):
        x = vectors[first : first + step].double()
        rows = torch.arange(first, first + len(x), device=q.device)
        close = reaches(ceilings(metric, q, x), rows[None], every_query)
        if allowed is not None:
            close &= allowed[None, first : first + step]
        for pairs in torch.split(close.nonzero(), CHUNK_ELEMENTS // 4 // q.shape[1]):
            query, vector = pairs[:, 0], pairs[:, 1] + first
            merit = merits(metric, q[query], x[pairs[:, 1]])
            wins = reaches(merit, vector, query)
            found.append((query[wins], vector[wins], merit[wins]))
        if sum(len(part[0]) for part in found) > ids.size:
            raise BenchError("WRONG ANSWER: it leaves out vectors that beat its last winners")

    winners = [torch.cat(column).cpu().numpy() for column in zip(*found, strict=True)]
    order = np.lexsort((winners[1], -winners[2], winners[0]))
    won = np.arange(ids.shape[1]) < np.bincount(winners[0], minlength=len(ids))[:, None]
    right_ids, right_scores = np.full_like(ids, -1), np.full_like(scores, -sign * np.inf)
    if won.sum() != len(order):
        raise BenchError("WRONG ANSWER: it leaves out vectors that beat its last winners")
    right_ids[won], right_scores[won] = winners[1][order], sign * winners[2][order]
    for row, place in np.argwhere((ids != right_ids) | (scores != right_scores))[:1]:
        raise BenchError(
            f"WRONG ANSWER: query {row} has id {ids[row, place]} with {scores[row, place]!r}"
            f" in place {place}, not {right_ids[row, place]} with {right_scores[row, place]!r}"
        )
