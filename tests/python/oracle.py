"""The expected result, by Python's own stable sort. It shares no code with the client or the daemon."""

import math

import numpy as np


def ties(shape, dtype="float32", seed=0, distinct=9):
    """Few distinct values, so that nearly every boundary is a tie."""
    low = 0 if np.dtype(dtype).kind == "u" else -distinct // 2
    return np.random.default_rng(seed).integers(low, low + distinct, shape).astype(dtype)


def row_winners(row, k, allowed, largest=True, **options):
    def rank(value):  # greater is better
        value = abs(value) if options.get("magnitude") else value
        key = (1, 0) if math.isnan(value) else (0, value)
        return key if largest else (-key[0], -key[1])

    entrants = [i for i, value in enumerate(row) if allowed[i]]
    if options.get("nan") == "omit":
        entrants = [i for i in entrants if not math.isnan(row[i])]
    if "threshold" in options:
        entrants = [i for i in entrants if rank(row[i]) >= rank(options["threshold"])]
    if options.get("tie_break") == "prefer_larger_index":
        entrants.reverse()
    winners = sorted(entrants, key=lambda i: rank(row[i]), reverse=True)[:k]
    ordering = options.get("output_ordering", "stable_sorted")
    if ordering != "ranked":
        winners.sort()
    return winners if ordering == "by_index" else sorted(winners, key=lambda i: rank(row[i]), reverse=True)


def topk(x, k, axis=-1, largest=True, allowed=True, **options):
    """(values, indices), padded with 0 and -1. `allowed` broadcasts to x."""
    rows = np.moveaxis(x, axis, -1)
    allowed = np.moveaxis(np.broadcast_to(allowed, x.shape), axis, -1)
    ks = np.broadcast_to(k, rows.shape[:-1])
    shape = (*rows.shape[:-1], min(int(np.max(k)), rows.shape[-1]))
    values, indices = np.zeros(shape, x.dtype.newbyteorder("=")), np.full(shape, -1)
    for at in np.ndindex(shape[:-1]):
        numbers = rows[at] if x.dtype.kind in "iu" else rows[at].astype("float64")
        winners = row_winners(numbers.tolist(), ks[at], allowed[at].tolist(), largest, **options)
        values[at][: len(winners)], indices[at][: len(winners)] = rows[at][winners], winners
    return np.moveaxis(values, -1, axis), np.moveaxis(indices, -1, axis)


def assert_same(result, expected):
    """Values are compared by their bits."""
    for got, wanted in zip(result, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_array_equal(got.view(f"i{got.itemsize}"), wanted.view(f"i{got.itemsize}"))


def check(client, x, k, axis=-1, largest=True, **options):
    """Asks the daemon, compares, and returns the result. A `mask` must broadcast to x."""
    result = client.topk(x, k, axis, largest, **options)
    assert_same(result, topk(x, k, axis, largest, options.get("mask", True), **options))
    return result


def search(vectors, ids, queries, k, metric, allowed=True, tie_break=None):
    """(scores, ids), for small whole numbers, whose sums are exact in any order."""
    x, q = vectors.astype("f8"), queries.astype("f8")
    scores = ((q[:, None] - x) ** 2).sum(-1) if metric == "l2" else q @ x.T + 0.0
    if metric == "cosine":
        scores /= np.sqrt((q * q).sum(-1)[:, None] * (x * x).sum(-1))
    by_id, allowed = np.argsort(ids), np.broadcast_to(allowed, scores.shape)
    options = {"tie_break": tie_break, "output_ordering": "ranked"}
    scores, places = topk(scores.astype("f4")[:, by_id], k, -1, metric != "l2", allowed[:, by_id], **options)
    scores[places < 0] = np.inf if metric == "l2" else -np.inf
    return scores, np.where(places < 0, -1, ids[by_id][places])
