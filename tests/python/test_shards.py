"""A collection in three shards, loaded and searched on a real dask.distributed cluster."""

import numpy as np
import oracle
import pytest

import gpu_topk

pytest.importorskip("distributed")

import dask.array as da
from clusters import cluster
from daemons import Daemon

from gpu_topk.dask import Shards

RANDOM = np.random.default_rng(0)
# Ties abound, the scores need rounding, some ids come twice, and all are multiples of the number of shards.
VECTORS = RANDOM.standard_normal((40, 24), "f4")[RANDOM.integers(40, size=600)]
IDS, YEARS = RANDOM.integers(900, size=600) * 3, RANDOM.integers(5, size=600)
QUERIES = RANDOM.standard_normal((7, 24), "f4")


@pytest.fixture(scope="module")
def addresses():
    with cluster(2) as daemons, Daemon() as third:
        yield [daemon.tcp for daemon in (*daemons, third)]


@pytest.fixture
def shards(addresses, client):
    yield (shards := Shards(addresses))
    shards.drop("docs")
    client.drop("docs")


@pytest.mark.parametrize("metric", ["dot", "cosine", "l2"])
def test_three_shards_give_the_bytes_of_one_daemon(shards, client, metric):
    docs, whole = (
        owner.create("docs", 24, metric, attributes=["year", "shelf"]) for owner in (shards, client)
    )
    lazy = da.from_array(VECTORS, (130, 10))
    docs.upsert(da.from_array(IDS, 77), lazy, {"year": YEARS, "shelf": 1}, chunks_at_once=3)
    whole.upsert(IDS, VECTORS, {"year": YEARS, "shelf": 1})
    assert docs.delete(IDS[:50]) == whole.delete(IDS[:50])["deleted"]
    assert docs.count() == whole.describe()["count"]
    assert all(shard.describe()["count"] > docs.count() / 4 for shard in docs.shards)

    excluded = [IDS[i::7] for i in range(7)]
    for tie_break in ("prefer_smaller_index", "prefer_larger_index"):
        for k, options in [
            (25, {}),
            (0, {}),
            (9999, {"where": {"year": 2}}),
            (25, {"exclude": excluded, "threshold": 40 if metric == "l2" else 0.3}),
        ]:
            found, wanted = (
                each.search(QUERIES, k, tie_break=tie_break, **options) for each in (docs, whole)
            )
            oracle.assert_same((*found, found.counts), (*wanted, wanted.counts))
        found = docs.search(da.from_array(QUERIES, 3), 25, tie_break=tie_break, **options)
        oracle.assert_same(da.compute(*found), wanted)
    oracle.assert_same(docs.search(QUERIES[0].tolist(), 5), whole.search(QUERIES[0], 5))


def test_infinite_scores_come_before_padding(shards, torch):
    docs = shards.create("docs", 1, "dot")
    docs.upsert(range(9), np.full((9, 1), -3e38))
    scores, ids = docs.search(torch.tensor([3e38]), 3, allow=[4, 5])
    assert scores.isneginf().all() and ids.tolist() == [4, 5, -1]


def test_an_ids_shard_never_changes(shards):
    docs = shards.create("docs", 1, "dot")
    docs.upsert([*range(6), 2**63 - 1], np.ones((7, 1)))
    for place, shard in enumerate(docs.shards):
        for number in shard.fetch(limit=7).ids.tolist():
            assert (number * 0x9E3779B97F4A7C15 % 2**64 >> 32) % 3 == place
    assert docs.count() == 7


def test_a_lazy_search_keeps_its_shape_as_the_collection_shrinks(shards):
    docs = shards.create("docs", 1, "l2")
    docs.upsert([1, 2], [[1], [2]])
    lazy = docs.search(da.zeros((1, 1)), 5)
    docs.delete(1)
    assert [part.tolist() for part in da.compute(*lazy)] == [[[4, np.inf]], [[2, -1]]]


def test_the_wrong_daemons_are_an_error(shards, addresses, own_daemon):
    shards.create("docs", 24, "dot").upsert(IDS, VECTORS)
    assert shards.create("docs", 24, "dot").count() == shards.collection("docs").count() == len(set(IDS))
    with pytest.raises(gpu_topk.AlreadyExists):
        shards.create("docs", 24, "l2")
    Shards([own_daemon.tcp] * 3).create("docs", 24, "dot")  # another set, with the same name and size
    for wrong in (
        addresses[::-1],
        addresses[:2],
        [*addresses, addresses[0]],
        [*addresses[:2], own_daemon.tcp],
    ):
        for call in (
            Shards(wrong).collection,
            lambda name, wrong=wrong: Shards(wrong).create(name, 24, "dot"),
        ):
            with pytest.raises(gpu_topk.NotFound, match="docs is not whole"):
                call("docs")
    with pytest.raises(gpu_topk.NotFound, match="none of these"):
        shards.collection("doc")


def test_a_lost_shard_is_an_error(addresses, own_daemon):
    shards = Shards([addresses[0], own_daemon.unix, addresses[1]])
    docs = shards.create("frail", 24, "dot")
    docs.upsert(IDS, VECTORS)
    lazy = docs.search(da.from_array(QUERIES), 3)
    calls = [
        lambda: docs.search(QUERIES, 3),
        lambda: da.compute(*lazy),
        lambda: docs.upsert(IDS[:1], da.from_array(VECTORS[:1])),
        lambda: docs.delete([]),
        docs.count,
    ]
    for change, error in [(own_daemon.kill, gpu_topk.CannotConnect), (own_daemon.start, gpu_topk.NotFound)]:
        change()
        for call in calls:
            with pytest.raises(error, match="shard 1: "):
                call()
    with pytest.raises(gpu_topk.NotFound, match="daemon 1 "):
        shards.create("frail", 24, "dot")
    assert shards.drop("frail") and not shards.drop("frail")


def test_mistakes(shards, addresses):
    docs, lazy = shards.create("docs", 24, "dot"), da.from_array(VECTORS)
    for call, message in [
        (lambda: Shards(addresses[0]), "daemons: "),
        (lambda: shards.create("a" * 41, 2, "dot"), "name: "),
        (lambda: docs.upsert(IDS[:5], lazy), r"ids: the shape must be \(600,\)"),
        (lambda: docs.upsert(7, lazy), "ids: the shape must be"),
        (lambda: docs.upsert(set(range(600)), lazy), "ids: must be"),
        (lambda: docs.upsert(IDS, lazy[:, :12]), "vectors: the shape"),
        (lambda: docs.upsert(IDS, lazy[lazy[:, 0] > 0]), "unknown"),
        (lambda: docs.upsert([5], VECTORS[:1] * np.nan), "row 0 .* this shard's share, from the id 5"),
        (lambda: docs.search(lazy, 1, exclude=[[1]]), "exclude: "),
    ]:
        with pytest.raises(gpu_topk.InvalidArgument, match=message):
            call()


def test_the_manuals_example(addresses, tmp_path):
    stored = RANDOM.standard_normal((30, 768), "f4")
    folder, queries = str(tmp_path), stored[:2]
    da.to_npy_stack(folder, da.from_array(stored, (20, 768)))

    shards = Shards(addresses)  # such as ["tcp:gpu0:7411", "tcp:gpu1:7411", "tcp:gpu2:7411"]
    docs = shards.create("docs", 768, "cosine")  # later: shards.collection("docs")
    vectors = da.from_npy_stack(folder)
    docs.upsert(da.arange(len(vectors)), vectors)  # the workers read, split and send the chunks
    scores, ids = docs.search(queries, 10)  # straight from this process
    nearest = da.compute(*docs.search(vectors[:100_000], 10))  # queries in a Dask array go by the workers

    shards.drop("docs")
    assert nearest[1][:, 0].tolist() == list(range(30))
    oracle.assert_same((scores, ids), (nearest[0][:2], nearest[1][:2]))
