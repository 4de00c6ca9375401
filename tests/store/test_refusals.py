"""Each mistake is named, and changes nothing."""

import numpy as np
import pytest
from mirror import Mirror, Refused

VALID = {
    "create": {"collection": "other", "dimension": 2, "metric": "dot"},
    "drop": {},
    "upsert": {"ids": [1, 9], "vectors": [[0, 1], [1, 1]], "attributes": {"group": [0, 0]}},
    "delete": {"ids": [1]},
    "fetch": {"limit": 1},
    "search": {"queries": [[0, 1], [1, 1]], "k": 1},
}
REGION = {"region": 1, "size": 8}
MISTAKES = [
    ("create", {"collection": "../x"}, 'collection: must be a name of 1 to 64 .*, got "../x"'),
    ("create", {"dimension": 16385}, "dimension: must be an integer from 1 to 16384, got 16385"),
    ("create", {"metric": None}, "metric: is required, and must be dot, cosine or l2"),
    ("create", {"dtype": "float64"}, "dtype: must be float32, float16 or bfloat16"),
    ("create", {"attributes": ["a", "a"]}, "attributes: must name each once, got a twice"),
    ("create", {"attributes": ["a"] * 17}, "attributes: must be a list of up to 16 names"),
    ("create", {"attributes": [0] * 5000}, "params: create takes a few settings"),
    (
        "create",
        {"collection": "docs"},
        "already_exists: .* dimension 2, metric cosine, dtype float32 and other",
    ),
    ("drop", {"collection": ["docs"]}, "collection: must be a single value"),
    ("upsert", {"collection": "Docs"}, "not_found: collection: there is none called Docs"),
    ("upsert", {"ids": [1, -1]}, "ids: item 1 must be 0 or more, got -1"),
    ("upsert", {"ids": [1, 2**63]}, "ids: item 1 must be an integer that fits int64"),
    ("upsert", {"ids": bytes(9)}, "ids: must be a multiple of 8 bytes, got 9"),
    ("upsert", {"vectors": [1, 1]}, "ids: must have one entry for each of the 1 vectors"),
    ("upsert", {"vectors": [[1, 1], [1]]}, "vectors: row 1 must be a list of 2, as the first is"),
    ("upsert", {"vectors": [[1, 1], [1, "x"]]}, "vectors: item 1 of row 1 must be a number"),
    ("upsert", {"vectors": [[1, 1], [1e39, 1]]}, "vectors: row 1 holds, as float32, a NaN, an infinity"),
    ("upsert", {"vectors": [[1, 1], [1e-60, 0]]}, "vectors: row 1 .* only zeros"),
    ("upsert", {"vectors": bytes(16)}, "dtype: is required"),
    ("upsert", {"dtype": "float32"}, "dtype: must be left out where vectors is a list"),
    ("upsert", {"vectors": bytes(12), "dtype": "f32"}, "vectors: must be a multiple of 8 bytes"),
    ("upsert", {"attributes": None}, "attributes: group is required"),
    ("upsert", {"attributes": {"group": [0]}}, "attributes.group: must have one entry for each of the 2 ids"),
    ("upsert", {"attributes": {"year": [0, 0]}}, "attributes: collection docs has no attribute year"),
    ("upsert", {"attributes": {"group": [0, 0], b"group": [1, 1]}}, "attributes: must give group once"),
    ("delete", {"ids": None}, "ids: is required"),
    ("fetch", {"ids": [1]}, "ids, limit: exactly one"),
    ("fetch", {"limit": None, "ids": [1], "after": 0}, "after: goes with limit"),
    ("fetch", {"limit": None, "ids": [1] * 3000}, "too_large: reply: .* fetch fewer"),
    ("search", {"k": -1}, "k: must be 0 or more"),
    ("search", {"queries": [1, 2, 3]}, "queries: a vector must have 2 numbers, the dimension, got 3"),
    ("search", {"queries": [[1, 1], [0, 0]]}, "queries: row 1 .* only zeros"),
    ("search", {"queries": [[1, 1], [0, 0]], "k": 0}, "queries: row 1 .* only zeros"),
    ("search", {"queries": REGION, "dtype": "f32"}, "queries: region 1 is not attached"),
    (
        "search",
        {"queries": bytes(8), "dtype": "int32"},
        "dtype: must be float16, bfloat16, float32 or float64",
    ),
    ("search", {"queries": [[1, 1]] * 3000}, "too_large: reply: .* fewer queries"),
    ("search", {"out": {"ids": REGION}}, "out: must be left out where queries is a list"),
    ("search", {"threshold": np.nan}, "threshold: must be a number other than NaN"),
    ("search", {"where": {"year": 1}}, "where: collection docs has no attribute year"),
    ("search", {"where": {"group": "eightlet"}}, "where.group: must be an integer, a list"),
    ("search", {"where": {"group": None}}, "where.group: is required"),
    ("search", {"where": {"group": 1.5}}, "where.group: must be an integer that fits"),
    ("search", {"where": {"group": {"least": 1}}}, "unknown field; where.group takes min, max"),
    ("search", {"exclude": [[1]] * 3}, "exclude: .* each of the 2 queries, got 3"),
    ("search", {"exclude": [[1], 2]}, "exclude: must be a list of integers"),
]


def test_mistakes(start):
    docs = Mirror(start("cpu", "--max-request-size", "32KiB"), 2, "cosine")
    docs.upsert([1, 2], np.array([[1, 0], [3, 4]], "f4"))
    for method, change, message in MISTAKES:
        with pytest.raises(Refused, match=message):
            docs.connection.call(method, **{"collection": "docs"} | VALID[method] | change)
    docs.audit(np.random.default_rng(1))
    assert len(docs.connection.call("collections")) == 1


def test_a_plain_integer_is_rounded_once(start):
    docs = Mirror(start("cpu"), 1)
    halfway_as_a_double = 2**60 + 2**36 + 1
    docs.connection.call(
        "upsert", collection="docs", ids=[1], vectors=[halfway_as_a_double], attributes={"group": [1]}
    )
    found = docs.connection.call("search", collection="docs", queries=[1], k=1, threshold=halfway_as_a_double)
    assert found["scores"] == [2**60 + 2**37]


def test_a_damaged_file_that_was_taken_away_is_forgotten(start, tmp_path):
    damaged = tmp_path / "docs.collection"
    damaged.write_bytes(b"no database" * 100)
    daemon = start("cpu", "--data-dir", str(tmp_path))
    assert daemon.stat("collections_unloaded") == 1
    damaged.unlink()
    connection = Mirror(daemon).connection
    assert [connection.call("drop", collection="docs") for _ in range(2)] == [True, False]
    assert daemon.stat("collections_unloaded") == 0
